// On exFAT, which ignores case as a Mac's disk does. It has no links and no permissions either.
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { requireEngine } from '../support/engines';
import { cleanUps, sh, tempDir, writeFiles } from '../support/folders';
import { begin, contents, signal } from './support';

const missing =
  (process.getuid?.() !== 0 && 'mounting a disk needs root') ||
  ['/dev/fuse', '/sbin/mount.exfat-fuse', '/sbin/mkfs.exfat']
    .filter((path) => !existsSync(path))
    .map((path) => `no ${path}`)[0];
requireEngine(missing);

const LINES = 'top\n-\n-\n-\nbottom\n';
const shared = cleanUps();
let disk: string;
beforeAll(() => {
  if (missing) return;
  const dir = tempDir(shared.defer);
  disk = join(dir, 'disk');
  const device = sh(
    dir,
    'mkdir disk; truncate -s 64M image; /sbin/mkfs.exfat image >/dev/null; /sbin/losetup -f --show image',
  );
  shared.defer(() => sh(dir, `/sbin/losetup -d ${device}`));
  sh(dir, `/sbin/mount.exfat-fuse ${device} disk`);
  shared.defer(() => sh(dir, 'umount -l disk'));
});
afterAll(shared.cleanUp);

function folderWith(files: Record<string, string>) {
  const dir = sh(disk, 'mktemp -d -p "$PWD"');
  writeFiles(dir, files);
  return dir;
}
async function project(files: Record<string, string>, { isOnDisk = false } = {}) {
  const dir = folderWith(files);
  sh(dir, 'git init -q --template= -b main .; git add -A; git commit -qm first');
  const session = await begin(dir, isOnDisk ? { storageDir: join(folderWith({}), 'workspace') } : {});
  return { dir, ...session, list: () => sh(dir, 'find * -type f | LC_ALL=C sort').split('\n') };
}

test.each([
  ['button.tsx', 'Button.tsx'],
  ['été.txt', 'ÉTÉ.txt'],
])('%s is renamed to %s with both sides’ edits, and back', async (from, to) => {
  const { dir, commit, apply, undo, list } = await project({ [from]: LINES });
  await commit(`mv ${from} ${to}; sed -i s/top/agent/ ${to}`);
  sh(dir, `sed -i s/bottom/user/ ${from}`);
  const before = contents(dir);
  expect(await apply({ files: [from] })).toEqual({ files: [from, to].sort(), conflicts: [], warnings: [] });
  expect([list(), sh(dir, `echo $(cat ${to})`)]).toEqual([[to], 'agent - - - user']);
  expect((await apply()).files).toEqual([]);
  expect((await apply({ again: true })).files).toEqual([]);
  await undo();
  expect(contents(dir)).toBe(before);
});

test('a folder is renamed with all that it holds, and back', async () => {
  const { dir, commit, apply, undo, list } = await project({ 'ui/parts/a': 'a', 'ui/b': 'b', 'ui/gone': '' });
  await commit('mv ui UI; mv UI/parts UI/Parts; echo more >> UI/b; rm UI/gone; touch UI/new');
  sh(dir, 'touch ui/.DS_Store');
  const before = contents(dir);
  expect((await apply()).conflicts).toEqual([]);
  expect(list()).toEqual(['UI/.DS_Store', 'UI/Parts/a', 'UI/b', 'UI/new']);
  await undo();
  expect(contents(dir)).toBe(before);
});

test('a rename that the session takes back is taken back, and one that the user discards is given again', async () => {
  const { dir, commit, apply, list } = await project({ a: 'a' });
  await commit('mv a A');
  await apply();
  sh(dir, 'mv A t; mv t a');
  await apply();
  expect(list()).toEqual(['A']);
  await commit('mv A a');
  await apply();
  expect(list()).toEqual(['a']);
});

test('a file becomes a folder of the other case, and a file that the user renamed gets its change', async () => {
  const { dir, commit, apply, undo, list } = await project({ build: 'x', 'Docs/a': 'y', readme: LINES });
  await commit('rm -r build Docs; mkdir Build; touch Build/in docs; sed -i s/top/agent/ readme');
  sh(dir, 'mv readme t; mv t README');
  const before = contents(dir);
  expect((await apply()).conflicts).toEqual([]);
  expect([list(), sh(dir, 'head -1 README')]).toEqual([['Build/in', 'README', 'docs'], 'agent']);
  await undo();
  expect(contents(dir)).toBe(before);
});

test.each([
  { work: 'echo new > A', conflicts: ['A'] },
  { work: 'echo 1 > b; echo 2 > B', conflicts: ['B', 'b'] },
  { work: 'echo 1 > b; mkdir B; touch B/in', conflicts: ['B/in', 'b'] },
  { work: 'echo new > NOTES', conflicts: ['NOTES'] },
])('names that the disk cannot tell apart conflict: $work', async ({ work, conflicts }) => {
  const { dir, commit, apply } = await project({ a: 'a' });
  await commit(`${work}; touch other`);
  sh(dir, 'echo mine > notes');
  const before = contents(dir);
  expect(await apply()).toMatchObject({ files: [], conflicts });
  expect(contents(dir)).toBe(before);
});

test('deleting one of two names that are one file on the disk leaves the file', async () => {
  const { commit, apply, list } = await project({ a: 'a' });
  await commit('cp a A');
  await apply({ markers: true });
  await commit('rm A');
  await apply();
  expect(list()).toEqual(['a']);
});

test('a working copy on such a disk records a change of case, and a rewind takes it back', async () => {
  const { workspace, step, run } = await project({ a: 'a', 'dir/b': 'b' }, { isOnDisk: true });
  expect(await step('mv a t; mv t A; mv dir t; mv t Dir')).toEqual([
    'added A',
    'added Dir/b',
    'deleted a',
    'deleted dir/b',
  ]);
  await workspace.restore(workspace.startCommit);
  expect(run('find * -type f | sort')).toBe('a\ndir/b');
});

test('a download neither replaces a name of another case nor drops one of two', async () => {
  const { workspace, run } = await project({ a: '' });
  run('mkdir out; echo 1 > out/a; echo 2 > out/A');
  const to = folderWith({ OUT: 'mine' });
  await workspace.saveArtifacts(['out'], signal);
  await expect(workspace.download(to)).rejects.toThrow(/cannot tell out\/a from another/i);
  await workspace.saveArtifacts(['out/a'], signal);
  await workspace.download(to);
  expect(sh(to, 'find . -type f | LC_ALL=C sort; cat OUT')).toMatch(/^\.\/OUT\n\.\/[^\n]*a\nmine$/);
});
