import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { Trash } from '../../companion/system/trash';
import { SpareCopies } from '../../companion/workspace';
import type { Workspace } from '../../companion/workspace/types';
import { afterThisTest, makeProject, sh, tempDir, writeFiles } from '../support/folders';
import { create, signal } from './support';

const FOLDERS = 10;
const many = (top: string) =>
  Object.fromEntries(Array.from({ length: 560 }, (_, n) => [`${top}/d${n % FOLDERS}/f${n}`, `${n}\n`]));

/** Each runs in `src` or `node_modules`, on a file `$f` in the folder `$d`. `$other` is another folder. */
const EDITS = {
  'same size and time': 'cp -p $f ../.git/old; tr 0-9 1-90 <../.git/old >$f; touch -r ../.git/old $f',
  'through a hard link': 'ln -f $f ../.git/linked; echo more >>../.git/linked',
  deleted: 'rm $f',
  renamed: 'mv $f $other/moved',
  mode: 'chmod +x $f',
  added: 'echo new >$f.new',
  'file to link': 'ln -sf ../elsewhere $f',
  'file to folder': 'rm $f; mkdir $f; echo inner >$f/file',
  'folders swapped': 'mv $d swap; mv $other $d; mv swap $other',
  'folder to link': 'mv $d $d.real; ln -s $d.real $d',
  ignored: 'echo "/src/$f" >>../.gitignore; git rm -q --cached --ignore-unmatch ../src/$f',
  'no longer ignored': 'echo node_modules >../.gitignore',
  committed: 'git add -A ..; git commit -qm more',
  stashed: 'git stash -q',
};
const edit = fc.record({
  kind: fc.constantFrom(...(Object.keys(EDITS) as (keyof typeof EDITS)[])),
  top: fc.constantFrom('src', 'node_modules'),
  file: fc.nat(99),
});
const edits = fc.array(edit, { minLength: 2, maxLength: 6 });
const round = fc.record({ whileMade: edits, whileReady: edits, duringStart: edits, waitMs: fc.nat(60) });
type Edits = typeof edits extends fc.Arbitrary<infer T> ? T : never;

/** An edit that no longer fits the tree does what it can. */
function apply(dir: string, list: Edits) {
  const scripts = list.map(({ kind, top, file }) => {
    const [d, other] = [file % FOLDERS, (file + 1) % FOLDERS];
    return `(cd ${top}; d=d${d} other=d${other} f=d${d}/f${file}; ${EDITS[kind]}) || :`;
  });
  sh(dir, scripts.join('\n'));
}

/** Each file and link, with its mode and its content or target. */
function filesOf(dir: string, isWanted: (path: string) => boolean = () => true) {
  const found = sh(dir, `find . -name .git -prune -o ! -type d -printf '%P %m %l\\n' | sort`).split('\n');
  return found.flatMap((line) => {
    const [path = '', mode, target] = line.split(' ');
    return isWanted(path) ? `${path} ${mode} ${target || readFileSync(join(dir, path), 'utf8')}` : [];
  });
}

const isInstalled = (path: string) => path.startsWith('node_modules/');

function usersFiles(dir: string) {
  const seenByGit = new Set(sh(dir, 'git ls-files --cached --others --exclude-standard').split('\n'));
  return filesOf(dir, (path) => seenByGit.has(path) || isInstalled(path));
}

function setUp() {
  const [home, dir] = [tempDir(), makeProject({ '.gitignore': 'node_modules\n', ...many('src') })];
  writeFiles(dir, many('node_modules'));
  const settings = { budgetBytes: Infinity, settleMs: 30, quietMs: 0 };
  const spares = new SpareCopies(join(home, 'spares'), new Trash(join(home, 'trash')), settings);
  afterThisTest(() => spares.stop().then(() => spares.trash.emptied()));
  let count = 0;
  const start = async () => (await create(dir, { spares, cacheDir: home, branch: `sandporch/${++count}` })).workspace;
  /** The inodes of the ready spares' files, which tell whether a copy came from one. */
  const inodesOfSpares = () => new Set(sh(spares.dir, 'find . -type f -printf "%i\\n"').split('\n'));
  return { dir, spares, start, inodesOfSpares };
}

const checkOut = async (workspace: Workspace) =>
  (await workspace.checkout({ revision: workspace.startCommit, into: join(tempDir(), 'clean'), signal })).copyDir;

const reused = (copy: string, inodes: Set<string>) =>
  sh(copy, 'find . -type f -printf "%i\\n"')
    .split('\n')
    .filter((inode) => inodes.has(inode)).length;

test("whenever the user edits, a copy and a checkout have the user's files, and nothing of an earlier session", async () => {
  const { dir, spares, start, inodesOfSpares } = setUp();
  const [seed, numRuns] = [Number(process.env.SEED ?? 1), Number(process.env.ROUNDS ?? 4)];
  await start();
  for (const { whileMade, whileReady, duringStart, waitMs } of fc.sample(round, { seed, numRuns })) {
    await sleep(waitMs * 3);
    apply(dir, whileMade);
    await spares.filled();
    apply(dir, whileReady);
    // Git itself overlooks an edit of the same size and time within a second of its own look.
    sh(dir, 'git ls-files --stage | git update-index --index-info; git status');

    const [wanted, inodes] = [usersFiles(dir), inodesOfSpares()];
    const [first, second] = await Promise.all([start(), start()]);
    const copies = [first.copyDir, second.copyDir, await checkOut(first)];
    for (const copy of copies) {
      expect(filesOf(copy)).toEqual(wanted);
      expect(reused(copy, inodes)).toBeGreaterThan(0);
      sh(
        copy,
        'find src node_modules -type f -name "f1*" | xargs tee <<<agent; touch src/planted node_modules/planted',
      );
    }

    // The copy may have such an edit or not, but the checks must run on what it has.
    const starting = start();
    await sleep(waitMs);
    apply(dir, duringStart);
    const third = await starting;
    const isSource = (path: string) => !isInstalled(path);
    expect(filesOf(await checkOut(third), isSource)).toEqual(filesOf(third.copyDir, isSource));
  }
}, 600_000);

test.each([
  ['a setting', 'git config core.autocrlf true'],
  ['committed attributes', 'echo "* eol=crlf" >src/.gitattributes'],
  ["the repository's own attributes", 'echo "* eol=crlf" >.git/info/attributes'],
  ['a filter', `git config filter.cr.smudge "sed 's/$/\\r/'"; echo "f* filter=cr" >.gitattributes`],
])('a spare checkout is not used once %s would change its bytes', async (_name, change) => {
  const { dir, spares, start } = setUp();
  sh(dir, 'rm -r node_modules');
  await start();
  await spares.filled();
  expect(readdirSync(spares.dir)).toHaveLength(4);
  sh(dir, change);
  expect(readFileSync(join(await checkOut(await start()), 'src/d1/f1'), 'utf8')).toBe('1\r\n');
});
