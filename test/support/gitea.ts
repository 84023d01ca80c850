import { chmodSync, chownSync, copyFileSync, existsSync } from 'node:fs';
import { join } from 'node:path';
import { execa } from 'execa';
import { vi } from 'vitest';
import { devDir } from './engines';
import { type Defer, tempDir, writeFiles } from './folders';
import { AS_ORDINARY_USER, freePort } from './servers';

const PROGRAM = join(devDir('gitea'), 'bin/gitea');
export const GITEA_MISSING = !existsSync(PROGRAM) && 'Gitea is not installed (npm test installs it)';

/** A real Gitea on loopback, with one user. Its pages hold two items, so that short lists need paging. */
export async function startGitea(defer: Defer) {
  const dir = tempDir(defer);
  const port = await freePort();
  const url = `http://127.0.0.1:${port}`;
  const settings = {
    server: {
      HTTP_ADDR: '127.0.0.1',
      HTTP_PORT: port,
      ROOT_URL: url,
      OFFLINE_MODE: true,
      DISABLE_SSH: true,
      LFS_START_SERVER: true,
    },
    database: { DB_TYPE: 'sqlite3', PATH: `${dir}/gitea.db`, SQLITE_JOURNAL_MODE: 'WAL' },
    security: { INSTALL_LOCK: true, PASSWORD_HASH_ALGO: 'pbkdf2_v1' },
    api: { MAX_RESPONSE_ITEMS: 2 },
    attachment: { ALLOWED_TYPES: '.png' },
    'repository.release': { ALLOWED_TYPES: '.txt,.html,.js,.zip,.bin' },
    'cron.update_checker': { ENABLED: false },
    queue: { TYPE: 'channel' },
    log: { MODE: 'file' },
  };
  const sections = Object.entries(settings).flatMap(([name, values]) => [
    `[${name}]`,
    ...Object.entries(values).map((pair) => pair.join(' = ')),
  ]);
  writeFiles(dir, { 'app.ini': `${sections.join('\n')}\n` });
  // It refuses to run as root, and root's cache folder is closed to others.
  const program = AS_ORDINARY_USER ? join(dir, 'gitea') : PROGRAM;
  if (AS_ORDINARY_USER) {
    copyFileSync(PROGRAM, program);
    chmodSync(program, 0o755);
    for (const path of [dir, join(dir, 'app.ini')]) chownSync(path, AS_ORDINARY_USER.uid, AS_ORDINARY_USER.gid);
  }
  const env = { HOME: dir, USER: 'gitea', GITEA_WORK_DIR: dir, TMPDIR: dir, PATH: '/usr/local/bin:/usr/bin:/bin' };
  const gitea = (line: string) =>
    execa(program, ['-c', join(dir, 'app.ini'), ...line.split(' ')], {
      ...AS_ORDINARY_USER,
      cwd: dir,
      env,
      extendEnv: false,
      killSignal: 'SIGKILL',
    });

  const password = 'a-long-password';
  await gitea('migrate');
  await gitea(
    `admin user create --admin --username owner --password ${password} --email owner@example.com --must-change-password=false`,
  );
  const { stdout: token } = await gitea('admin user generate-access-token --username owner --scopes all --raw');
  const server = gitea('web');
  const ended = server.catch(() => undefined);
  defer(() => server.kill() && ended);
  await vi.waitFor(() => fetch(`${url}/api/healthz`), { timeout: 90_000, interval: 100 });

  const clientFor = (secret: string) => {
    const headers = { authorization: `token ${secret}`, 'content-type': 'application/json' };
    const api = async (path: string, content?: object, method = content ? 'POST' : 'GET'): Promise<any> => {
      const form = content instanceof FormData && { body: content, headers: { authorization: headers.authorization } };
      const response = await fetch(`${url}/api/v1/${path}`, {
        method,
        headers,
        body: JSON.stringify(content),
        ...form,
      });
      const text = await response.text();
      if (!response.ok) throw new Error(`${method} ${path}: ${response.status} ${text}`);
      return text && JSON.parse(text);
    };
    const download = async (address: string) => Buffer.from(await (await fetch(address, { headers })).arrayBuffer());
    return { token: secret, api, download };
  };
  const owner = clientFor(token);

  async function addUser(username: string) {
    await owner.api('admin/users', {
      username,
      password,
      email: `${username}@example.com`,
      must_change_password: false,
    });
    const response = await fetch(`${url}/api/v1/users/${username}/tokens`, {
      method: 'POST',
      headers: { authorization: `Basic ${btoa(`${username}:${password}`)}`, 'content-type': 'application/json' },
      body: JSON.stringify({ name: 'tests', scopes: ['all'] }),
    });
    return clientFor(((await response.json()) as { sha1: string }).sha1);
  }

  /** Takes a repository's next CI job, as Gitea's runner does, and fails it with this log. */
  async function failJob(repository: string, log: string[]) {
    const registration = await owner.api(`${repository}/actions/runners/registration-token`, {});
    const call = async (method: string, content: object, runner?: any): Promise<any> => {
      const login = runner && { 'x-runner-uuid': runner.uuid, 'x-runner-token': runner.token };
      const request = {
        method: 'POST',
        headers: { 'content-type': 'application/json', ...login },
        body: JSON.stringify(content),
      };
      return (await fetch(`${url}/api/actions/runner.v1.RunnerService/${method}`, request)).json();
    };
    const { runner } = await call('Register', { name: 'runner', token: registration.token, labels: ['any'] });
    const { id } = await vi.waitUntil(async () => (await call('FetchTask', {}, runner)).task, {
      timeout: 60_000,
      interval: 200,
    });
    const time = new Date().toISOString();
    await call('UpdateLog', { taskId: id, rows: log.map((content) => ({ time, content })), noMore: true }, runner);
    await call('UpdateTask', { state: { id, result: 'RESULT_FAILURE', stoppedAt: time } }, runner);
  }

  return { url, password, ...owner, addUser, failJob };
}
