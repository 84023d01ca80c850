// Applying and downloading through the CLI, with a companion that is stopped or killed.
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { requirePrograms } from '../support/engines';
import { makeProject, sh, tempDir, writeFiles } from '../support/folders';
import { testHome } from '../support/home';

requirePrograms('bwrap', 'tmux');
const FILES = 300;

async function interrupt(home: ReturnType<typeof testHome>, how: string, args: string[], hasBegun: () => boolean) {
  const { pid } = JSON.parse((await home.cli(['companion', 'status', '--json'])).stdout);
  let isOver = false;
  const command = home.cli(args).finally(() => (isOver = true));
  while (!isOver && !hasBegun()) await nextTurn();
  process.kill(pid, how);
  await command;
  await home.cli(['list']);
}

test('an apply and a download end whole or undone, and leave nothing else', async () => {
  const home = testHome();
  const dir = makeProject(Object.fromEntries(Array.from({ length: FILES }, (_, at) => [`d/${100 + at}`, 'old\n'])));
  const session = await home.start(dir, { checks: ['true'] });
  await session.exec('sed -i s/old/new/ d/*');
  await session.call('finish', { summary: 'Done.', artifacts: ['d'] });
  await session.stop();
  const status = () => sh(dir, 'git status --porcelain --ignored -uall').split('\n').filter(Boolean);
  for (const how of ['SIGKILL', 'SIGTERM']) {
    await interrupt(home, how, ['apply', session.session], () => readFileSync(join(dir, 'd/100'), 'utf8') === 'new\n');
    expect(how === 'SIGKILL' ? [0, FILES] : [FILES]).toContain(status().length);
    expect(status().filter((line) => !line.startsWith(' M'))).toEqual([]);
    sh(dir, 'git checkout -q .');
  }

  const to = tempDir();
  await interrupt(home, 'SIGKILL', ['download', session.session, '--to', to], () => readdirSync(to).length > 0);
  expect(['0', String(FILES + 1)]).toContain(sh(to, 'find . -mindepth 1 | wc -l'));
  expect(readdirSync(to).filter((name) => name !== 'd')).toEqual([]);
});

test('says what a second apply and an undo leave alone, and keeps the only copy of undone work', async () => {
  const home = testHome();
  const dir = tempDir();
  writeFiles(dir, { a: 'old\n', b: 'old\n' });
  const { session, client, exec, stop } = await home.start(dir);
  await exec('echo new | tee a b');
  await stop();
  const { seq } = await home.json('apply', session);
  writeFiles(dir, { b: 'old\n' });
  const takenOut = await home.cli(['apply', session]);
  expect(takenOut).toMatchObject({ exitCode: 1, stderr: expect.stringMatching(/nothing new.* to b\..*--again/s) });
  expect((await home.json('apply', session, '--again')).files).toEqual(['b']);
  await expect(client.request('work.undoApply', { session, seq })).rejects.toThrow(/a later one/);

  writeFiles(dir, { b: 'mine\n' });
  expect((await home.json('apply', session, '--undo')).error).toMatchObject({ code: 'conflict' });
  writeFiles(dir, { b: 'new\n' });
  expect((await home.cli(['apply', session, '--undo'])).stdout).toBe(`Put back 1 file in ${dir}:\n  b`);
  await client.request('work.undoApply', { session, seq });
  expect(sh(dir, 'cat *')).toBe('old\nold');
  expect((await home.json('remove', session)).error).toMatchObject({ code: 'refused' });
});
