import { appendFileSync, cpSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { makeProject } from '../../support/folders';
import type { testHome } from '../../support/home';

export type Porch = ReturnType<typeof testHome>;

const folderOf = (porch: Porch, session: string) => join(porch.home.stateDir, 'sessions', session);

/**
 * A closed session whose log repeats one real command, of about 800 bytes of output, up to that many events. The last
 * command is `echo end of EVENTS`. It leaves the companion stopped.
 */
export async function sessionWithLog(porch: Porch, dir: string, events: number) {
  const session = await porch.start(dir);
  await session.exec("printf '%080d\\n' {1..10}");
  await session.stop();
  const real = await session.events();
  const [started, finished] = real.filter(({ kind }) => kind.startsWith('verb.'));
  await porch.cli(['companion', 'stop']);

  const lines: string[] = [];
  for (let seq = real.length + 1; seq < events; seq += 2) {
    const args = seq + 2 < events ? started.args : { command: `echo end of ${events}` };
    lines.push(JSON.stringify({ ...started, seq, args }), JSON.stringify({ ...finished, seq: seq + 1, call: seq }));
  }
  appendFileSync(join(folderOf(porch, session.session), 'events.jsonl'), `${lines.join('\n')}\n`);
  rmSync(join(folderOf(porch, session.session), 'status.json'));
  return session;
}

/** Leaves that many closed sessions, and the companion stopped. */
export async function endedSessions(porch: Porch, dir: string, count: number) {
  const session = await porch.start(dir);
  await session.stop();
  await porch.cli(['companion', 'stop']);
  const folder = folderOf(porch, session.session);
  rmSync(join(folder, 'workspace'), { recursive: true });
  for (let n = 1; n < count; n++) cpSync(folder, folderOf(porch, String(n).padStart(8, '0')), { recursive: true });
}

/** A project, its check, and a command that changes that many files. */
export function wideChange(files: number) {
  return {
    dir: makeProject(Object.fromEntries(Array.from({ length: files }, (_, n) => [`src/${n}.js`, `// ${n}\n`]))),
    checks: ['sh -c true'],
    change: "sed -i '$ a module.exports = 1;' src/*.js",
  };
}

/** The same for a suite of that many tests, of which the change fixes one in a hundred. */
export function largeSuite(tests: number) {
  const suite = `const { test } = require('node:test'), assert = require('node:assert'), double = require('./double');
    for (let n = 1; n <= ${tests}; n++) test('doubles ' + n, () => assert.equal(double(n), 2 * n));`;
  return {
    dir: makeProject({ 'double.js': 'module.exports = (n) => (n % 100 ? 2 * n : 0);\n', 'double.test.js': suite }),
    checks: ['node --test --test-reporter=dot'],
    change: "echo 'module.exports = (n) => n + n;' >double.js",
  };
}

/** Makes the change in a new session, has it proven, and closes the session. */
export async function finished(porch: Porch, { dir, checks, change }: ReturnType<typeof wideChange>) {
  const session = await porch.start(dir, { checks });
  await session.exec(change);
  await session.call('finish', { summary: 'Done.' });
  return { ...session, report: await session.stop() };
}
