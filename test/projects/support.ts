import { once } from 'node:events';
import { createReadStream, mkdirSync } from 'node:fs';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { homedir } from 'node:os';
import { join } from 'node:path';
import { execa } from 'execa';
import { afterThisTest, sh, tempDir, TEST_ENV } from '../support/folders';
import { testHome } from '../support/home';

/** In every file that no sandbox may see. */
export const PRIVATE = 'not-for-sandboxes';

/** A user with an empty home folder, who runs commands on the host and in a session. */
export function newUser(programDirs: string[] = [], extraEnv: Record<string, string> = {}) {
  const home = join(tempDir(), 'user');
  mkdirSync(home);
  const unset = Object.keys(TEST_ENV).filter((name) =>
    /^(XDG_|CARGO_|GO[A-Z]+$|GRADLE_|MAVEN_|VIRTUAL_ENV)/.test(name),
  );
  const sandporch = testHome({
    ...Object.fromEntries(unset.map((name) => [name, undefined as never])),
    HOME: home,
    PATH: [...programDirs, TEST_ENV.PATH].join(':'),
    RUSTUP_HOME: TEST_ENV.RUSTUP_HOME ?? join(homedir(), '.rustup'),
    NO_COLOR: '1',
    ...extraEnv,
  });
  const onHost = async (cwd: string, script: string) =>
    (await execa('bash', ['-ec', script], { cwd, env: sandporch.env, extendEnv: false, stdin: 'ignore' })).stdout;
  let sessions = 0;
  const start = async (dir: string, ...flags: string[]) => {
    const name = `s${++sessions}`;
    const { stdout, stderr, exitCode } = await sandporch.cli(['start', '--name', name, ...flags], { cwd: dir });
    /** Its output. It throws with that if the command fails. */
    const run = async (script: string) => {
      const result = await sandporch.json('exec', name, '--timeout', '400', '--', `set -e; ${script}`);
      if (result.exitCode !== 0) throw new Error(`${script}: ${JSON.stringify(result, undefined, 2)}`);
      return result.output.trim() as string;
    };
    return { name, stdout, said: stderr.replace(/^No check was given.*\n?/m, '').trim(), exitCode, run };
  };
  return { ...sandporch, home, onHost, start };
}

/** Names and contents of what is private in a sandbox's home. */
export const FIND_PRIVATE = `find ~ -name '*${PRIVATE}*'; grep -rlas ${PRIVATE} ~ || :`;

export function contentsOf(dir: string) {
  return sh(dir, 'find . -type f -print0 | sort -z | xargs -0 sha1sum');
}

/** Serves a folder on the loopback, as a registry. */
export async function serveFolder(dir: string) {
  const server = createServer((request, response) => {
    createReadStream(join(dir, new URL(request.url!, 'http://registry').pathname))
      .on('error', () => response.writeHead(404).end())
      .pipe(response);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const close = () => void server.close().closeAllConnections();
  afterThisTest(close);
  return { url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`, close };
}
