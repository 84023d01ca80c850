// Things that happen between two of a transaction's writes.
import { closeSync, openSync, writeSync } from 'node:fs';
import { join } from 'node:path';
import { afterEach, expect, test, vi } from 'vitest';
import { openWorkspace } from '../../companion/workspace';
import { Writer } from '../../companion/workspace/apply/writer';
import { makeProject, sh, tempDir, TEST_ENV } from '../support/folders';
import { begin, contents } from './support';

const LINES = 'top\n-\n-\n-\nbottom\n';
afterEach(() => void vi.restoreAllMocks());

/** Calls `act` just before each file is checked and replaced. */
function beforeEachWrite(act: (path: string, count: number) => void) {
  const writer = Writer.prototype as any;
  const { requireUnchanged } = writer;
  let count = 0;
  vi.spyOn(writer, 'requireUnchanged').mockImplementation(function (this: unknown, step: any, path: any) {
    act(path, count++);
    return requireUnchanged.call(this, step, path);
  });
}

async function ready() {
  const dir = makeProject({ a: LINES, b: LINES, 'old/gone': 'x', swap: 'file' });
  const session = await begin(dir);
  await session.commit(
    'sed -i s/top/agent/ a b; rm -r old swap; mkdir swap; echo agent | tee swap/in new; ln -s a link',
  );
  return { dir, ...session };
}

test.each([
  { name: 'in place', save: 'echo mine >> b' },
  { name: 'by a rename', save: '(cat b; echo mine) > t; mv t b' },
])('a file that is saved $name is merged', async ({ save }) => {
  const { dir, apply, undo } = await ready();
  beforeEachWrite((_, count) => count === 1 && sh(dir, save));
  expect((await apply()).conflicts).toEqual([]);
  expect(sh(dir, 'echo $(cat b; ls -A)')).toBe('agent - - - bottom mine .git a b link new swap');
  await undo();
  expect(sh(dir, 'git status --porcelain; echo $(cat b)')).toBe(' M b\ntop - - - bottom mine');
});

test.each([
  ['b', 'sed -i s/top/mine/ b'],
  ['new', 'echo mine > new'],
  ['swap', 'echo mine >> swap'],
])('a save of %s that conflicts takes the other files back', async (file, save) => {
  const { dir, apply } = await ready();
  let saves = 0;
  beforeEachWrite((path) => path === file && saves++ === 0 && sh(dir, save));
  expect(await apply()).toMatchObject({ files: [], conflicts: expect.arrayContaining([file]) });
  expect(sh(dir, `git status --porcelain | cut -c4-; grep -c mine ${file}`)).toBe(`${file}\n1`);
});

test('what is written through a handle that was opened before the file was replaced is kept', async () => {
  const { dir, apply } = await ready();
  const handle = openSync(join(dir, 'old/gone'), 'a');
  beforeEachWrite((_, count) => count === 1 && writeSync(handle, 'mine'));
  expect((await apply()).conflicts).toEqual(['old/gone']);
  closeSync(handle);
  expect(sh(dir, 'cat old/gone')).toBe('xmine');
});

test('a file that never holds still changes nothing, and loses no line', async () => {
  const { dir, apply } = await ready();
  let saves = 0;
  beforeEachWrite((path) => path === 'b' && sh(dir, `echo ${++saves} >> b`));
  await expect(apply()).rejects.toThrow('Nothing was changed. b keeps changing');
  expect(sh(dir, 'git status --porcelain; grep -c [0-9] b')).toBe(` M b\n${saves}`);
});

test('a folder that becomes a link is not written through', async () => {
  const [dir, outside] = [makeProject({ gone: '', 'sub/a': LINES }), tempDir()];
  const { commit, apply } = await begin(dir);
  await commit('rm gone; echo more >> sub/a');
  beforeEachWrite((_, count) => count === 0 && sh(dir, `mv sub ${outside}; ln -s ${outside}/sub sub`));
  expect((await apply()).conflicts).toEqual(['sub/a']);
  expect(sh(outside, 'ls -A sub; tail -1 sub/a')).toBe('a\nbottom');
});

test.each(['apply', 'undo'] as const)(
  'a crash before any write of an %s is taken back, and later edits stay',
  async (action) => {
    const { dir, storageDir, workspace, ...session } = await ready();
    if (action === 'undo') await session.apply();
    const saved = tempDir();
    const before = contents(dir);
    let crashes = 0;
    // The disk as a kill would leave it.
    beforeEachWrite(() => sh(saved, `mkdir ${crashes}; cp -a ${dir} ${storageDir} ${crashes++}`));
    await session[action]();
    vi.restoreAllMocks();
    await workspace.release();
    expect(crashes).toBe(7);
    for (let crash = 0; crash < crashes; crash++) {
      sh(saved, `rm -rf ${dir} ${storageDir}; mv ${crash}/project ${dir}; mv ${crash}/workspace ${storageDir}`);
      sh(dir, '(cat a; echo mine) > t; mv t a');
      const reopened = await openWorkspace(storageDir, TEST_ENV);
      expect(await reopened.recoverApply()).toMatch(/has been taken back\.$/);
      expect(await reopened.recoverApply()).toBeUndefined();
      expect(sh(dir, "tail -1 a; sed -i '$d' a")).toBe('mine');
      expect(contents(dir)).toBe(before);
      const request = { markers: false, dryRun: true, env: TEST_ENV };
      expect((await (action === 'undo' ? reopened.undoApply(request) : reopened.apply(request))).files).toHaveLength(7);
      await reopened.release();
    }
  },
);
