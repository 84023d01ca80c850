import { existsSync, mkdirSync, readdirSync, renameSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { PROTOCOL_VERSION } from '../../companion/protocol/version';
import { Trash } from '../../companion/system/trash';
import { SpareCopies } from '../../companion/workspace';
import { requirePrograms } from '../support/engines';
import { afterThisTest, makeProject, sh, tempDir, writeFiles } from '../support/folders';
import { testHome } from '../support/home';

requirePrograms('bwrap', 'tmux');

const many = (folder: string) =>
  Object.fromEntries(Array.from({ length: 600 }, (_, n) => [`${folder}/p${n % 20}/lib/${n}.js`, `${n}\n`]));

/** Every name, kind, mode, link and content. */
const contents = (dir: string, top: string) =>
  sh(dir, `find ${top} \\( -type d -printf '%p/\\n' -o -printf '%p %y %m %l\\n' \\) | sort; grep -r '' ${top} | sort`);

function pool(budgetBytes = Infinity) {
  const home = tempDir();
  const spares = new SpareCopies(join(home, 'spares'), new Trash(join(home, 'trash')), {
    budgetBytes,
    settleMs: 30,
    quietMs: 0,
  });
  afterThisTest(() => spares.stop().then(() => spares.trash.emptied()));
  const names = () => (existsSync(spares.dir) ? readdirSync(spares.dir) : []);
  return { spares, names };
}

const EDITS = `
  cp -p p0/lib/0.js ../../time; echo x >p0/lib/0.js; touch -r ../../time p0/lib/0.js
  chmod +x p1/lib/1.js
  rm -r p2 p3/lib/3.js
  mv p4 swap; mv p5 p4; mv swap p5
  rm p6/lib/6.js; mkdir p6/lib/6.js; echo inner >p6/lib/6.js/file
  rm -r p7; echo 'now a file' >p7
  rm -r p8/lib; ln -s ../p9/lib p8/lib
  mkdir -p new/empty; echo new >"$(printf 'new/not utf-8 \\377')"
  echo 'through another name' >../../hard-link`;

describe.each(['folders', 'files'] as const)('a spare copy of %s', (kind) => {
  test('is used, and holds what the source holds at that moment', async () => {
    const [{ spares, names }, from] = [pool(), tempDir()];
    const top = 'app/deps';
    const files = Object.keys(many(top));
    writeFiles(from, many(top));
    sh(from, `ln ${top}/p10/lib/10.js hard-link`);
    const job = kind === 'files' ? { from, files } : { from, folders: [top] };
    const copy = async (copier: SpareCopies) => {
      const to = tempDir();
      await copier.copy({ ...job, to });
      return to;
    };
    const takeAndCompare = async () => {
      await spares.filled();
      const [spare] = names().sort().slice(-1);
      const inode = (dir: string) => sh(dir, `stat -c %i ${top}/p19/lib/19.js`);
      const spareInode = inode(join(spares.dir, spare!, 'files'));
      const [taken, direct] = [await copy(spares), await copy(pool(0).spares)];
      expect(contents(taken, top)).toBe(contents(direct, top));
      return inode(taken) === spareInode;
    };
    await copy(spares);

    sh(join(from, top), EDITS);
    await spares.filled();
    sh(join(from, top), 'echo late >p11/lib/11.js; rm p12/lib/12.js');
    expect(await takeAndCompare()).toBe(true);

    // The other tree is older than the spare, and nothing in it changes as it takes this one's place.
    writeFiles(from, { ...many('other/deps'), 'other/deps/p0/lib/0.js': 'of the other tree' });
    await spares.clear();
    await copy(spares);
    await spares.filled();
    sh(from, 'mv app old; mv other app');
    expect(await takeAndCompare()).toBe(false);
  });
});

test('spares keep to their budget, and those from before a restart of the machine are dropped', async () => {
  const { spares, names } = pool(3 * 1024 ** 2);
  const files = Object.keys(many('src'));
  const copyNew = async () => {
    const from = tempDir();
    writeFiles(from, many('src'));
    await spares.copy({ from, to: tempDir(), files });
    await spares.filled();
    return names();
  };
  const [first, second] = [await copyNew(), await copyNew()];
  expect([first.length, second.length, first[0] === second[0]]).toEqual([1, 1, false]);

  const [key, madeAt, bootedAt, ...rest] = second[0]!.split('-');
  const earlierBoot = [key, madeAt, Number(bootedAt) - 60_000, ...rest].join('-');
  renameSync(join(spares.dir, second[0]!), join(spares.dir, earlierBoot));
  await spares.expire();
  expect(names()).toEqual([]);
});

test("a later session sees the user's files as they are and nothing of an earlier one, and clean frees the spares", async () => {
  const porch = testHome();
  const dir = makeProject({ '.gitignore': 'node_modules\n', ...many('src') });
  writeFiles(dir, many('node_modules'));
  const spares = join(porch.home.stateDir, 'spares');
  const first = await porch.start(dir);
  await first.exec('echo agent | tee node_modules/p0/lib/0.js node_modules/planted src/p0/lib/0.js src/planted');
  await expect.poll(() => existsSync(spares) && readdirSync(spares).length).toBe(6);

  mkdirSync(join(dir, 'node_modules/added'));
  writeFiles(dir, { 'node_modules/added/index.js': 'added', 'src/p1/lib/1.js': 'edited', 'src/p1/new.js': 'new' });
  const second = await porch.start(dir);
  const digest = 'find src node_modules -type f | LC_ALL=C sort | xargs sha1sum | sha1sum';
  expect((await second.exec(`${digest}; git status --short`)).output.trim()).toBe(sh(dir, digest));

  const shown = await porch.json('clean', '--dry-run');
  expect(shown.items[0]).toMatchObject({ name: 'spare copies', freed: true });
  expect(shown.freedBytes).toBeGreaterThan(600 * 4096);
  expect((await porch.cli(['clean'])).stdout).toMatch(/packed history .* kept\. In use/);
  expect(readdirSync(spares)).toEqual([]);

  await Promise.all([first.stop(), second.stop()]);
  await porch.cli(['clean']);
  expect((await porch.json('clean')).freedBytes).toBeLessThan(20_000);
  await porch.cli(['resume', first.name]);
  expect((await first.exec('git log --format=%s | tail -1; ls node_modules/added')).output).toBe('first\nindex.js\n');
});

test('a spare that was half made when the companion was killed is deleted, and never used', async () => {
  const porch = testHome();
  const dir = makeProject({ '.gitignore': 'node_modules\n' });
  writeFiles(dir, many('node_modules'));
  const { pid } = await (await porch.client()).request('hello', { protocol: PROTOCOL_VERSION });
  await porch.start(dir);
  const trash = join(porch.home.stateDir, 'trash');
  const halfMade = () => (existsSync(trash) ? readdirSync(trash) : []);

  await expect
    .poll(() => halfMade().some((name) => existsSync(join(trash, name, 'files'))), { interval: 1 })
    .toBe(true);
  process.kill(pid, 'SIGKILL');
  const left = halfMade();

  const digest = 'find node_modules -type f | LC_ALL=C sort | xargs sha1sum | sha1sum';
  expect((await (await porch.start(dir)).exec(digest)).output.trim()).toBe(sh(dir, digest));
  await expect.poll(() => halfMade().filter((name) => left.includes(name))).toEqual([]);
});
