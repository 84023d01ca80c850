import { chownSync } from 'node:fs';
import { execa } from 'execa';
import { describe, expect, test, vi } from 'vitest';
import { requireEngine, requirePrograms } from '../support/engines';
import { afterThisTest, makeProject, tempDir } from '../support/folders';
import { testHome } from '../support/home';
import { scriptedModel } from '../support/model';
import { POSTGRES_BIN as BIN } from '../support/postgres';
import { AS_ORDINARY_USER, freePort } from '../support/servers';

const QUICK = '--no-sync --auth=trust --username=app --no-locale';

/** Its test fails until the schema forbids two users with one name. */
const projectWith = (settings: object, port: number) =>
  makeProject({
    'schema.sql': 'CREATE TEMPORARY TABLE users (name text);\n',
    'test/users.sql': "INSERT INTO users VALUES ('a'), ('a') ON CONFLICT DO NOTHING;\nSELECT count(*) FROM users;\n",
    '.sandporch.jsonc': JSON.stringify({
      env: { PGHOST: '127.0.0.1', PGPORT: port, PGUSER: 'app', PGDATABASE: 'postgres' },
      checks: [`count=$(${BIN}/psql -qAt -f schema.sql -f test/users.sql) && test "$count" = 1`],
      ...settings,
    }),
  });

/** The agent mends the schema, and looks at the database as it goes. */
async function runTask(home: ReturnType<typeof testHome>, dir: string) {
  const { baseUrl, requests } = await scriptedModel([
    { calls: [['plan_tasks', { tasks: ['Make names unique'] }]] },
    { calls: [['run', { command: `${BIN}/psql -Atc "SELECT 'answer ' || 6 * 7"` }]] },
    { calls: [['edit_file', { path: 'schema.sql', old: 'name text', new: 'name text UNIQUE' }]] },
    { calls: [['update_task', { id: 1, status: 'done' }]] },
    { calls: [['finish', { summary: 'Names are unique.' }]] },
  ]);
  const report = await home.json(
    'run',
    'Make names unique',
    '--dir',
    dir,
    '--model',
    'openai/x',
    '--base-url',
    baseUrl,
  );
  expect(report).toMatchObject({ outcome: 'verified', files: ['schema.sql'], warnings: [] });
  expect(report.checks).toMatchObject([{ source: 'user', passed: true, passedBefore: false }]);
  expect(JSON.stringify(requests.at(-1)?.messages)).toContain('answer 42');
}

describe('a project whose tests need PostgreSQL is verified', { timeout: 180_000 }, () => {
  requirePrograms('bwrap', 'tmux');
  requireEngine(!BIN && 'PostgreSQL is not installed');

  test('with the server as a service in every sandbox', async () => {
    const command = `${BIN}/initdb ${QUICK} ~/db && ${BIN}/postgres -D ~/db -k /tmp -F`;
    await runTask(testHome(), projectWith({ services: [{ command, ready: `${BIN}/pg_isready` }] }, 5432));
  });

  test('with the server on a port of the host, once that is approved', async () => {
    const data = tempDir();
    if (AS_ORDINARY_USER) chownSync(data, AS_ORDINARY_USER.uid, AS_ORDINARY_USER.gid);
    const port = await freePort();
    const asOwner = { ...AS_ORDINARY_USER, cwd: data };
    await execa(`${BIN}/initdb`, [...QUICK.split(' '), data], asOwner);
    const server = execa(`${BIN}/postgres`, ['-D', data, '-k', data, '-F', '-p', `${port}`], {
      ...asOwner,
      reject: false,
    });
    afterThisTest(() => server.kill('SIGINT') && server);
    const isReady = `${BIN}/pg_isready -h 127.0.0.1 -p ${port}`;
    await vi.waitFor(() => execa('sh', ['-c', isReady]), { timeout: 60_000, interval: 100 });

    const home = testHome();
    const dir = projectWith({ hostPorts: [port] }, port);
    const { session } = await home.json('start', '--dir', dir);
    expect(await home.json('exec', session, '--', isReady)).toMatchObject({
      output: expect.stringContaining('no response'),
    });
    expect((await home.json('approve', '--yes', '--dir', dir)).approved).toContain(
      `Let the sandbox reach port ${port} of this machine`,
    );
    await runTask(home, dir);
  });
});
