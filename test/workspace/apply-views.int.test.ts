// Where the user's git and their disk differ on purpose.
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { devDir, requireEngine } from '../support/engines';
import { sh, TEST_ENV, writeFiles } from '../support/folders';
import { begin, codes, contents, projectFrom } from './support';

const TEXT = String.raw`printf 'one\ntwo\nthree\nfour\nfive\n'`;
const COMMIT = 'git add -A; git commit -qm files';
const CHECK_OUT = 'rm f; git checkout -q f';
const filter = (clean: string, smudge = 'cat') =>
  `echo 'f filter=x' > .gitattributes; git config filter.x.clean "${clean}"; git config filter.x.smudge "${smudge}"`;

test.each([
  {
    name: 'autocrlf, with CRLF on the disk',
    setup: `git config core.autocrlf true; ${TEXT} > f; ${COMMIT}; ${CHECK_OUT}`,
  },
  { name: 'autocrlf, with LF on the disk', setup: `git config core.autocrlf true; ${TEXT} > f; ${COMMIT}` },
  {
    name: 'text=auto, with CRLF on the disk',
    setup: `echo '* text=auto' > .gitattributes; ${TEXT} | sed 's/$/\\r/' > f; ${COMMIT}`,
  },
  { name: 'mixed line ends', setup: `echo '* text' > .gitattributes; ${TEXT} | sed '2,3s/$/\\r/' > f; ${COMMIT}` },
  {
    name: 'line ends that a later attribute changed',
    setup: `${TEXT} > f; ${COMMIT}`,
    later: `echo '* eol=crlf' > .gitattributes; ${CHECK_OUT}`,
  },
  { name: 'a filter that strips the next line', setup: `${filter('sed /two/d')}; ${TEXT} > f; ${COMMIT}` },
  {
    name: 'a filter that blanks part of the same line',
    setup: `${filter('sed s/=.*/=/')}; ${TEXT} | sed 1s/$/=secret/ > f; ${COMMIT}`,
  },
  {
    name: 'a filter that never stores a file the same way',
    setup: `${filter('date +%N; base64', 'tail -n +2 | base64 -d')}; ${TEXT} > f; ${COMMIT}`,
  },
  { name: 'a filter that cannot check out', setup: `${filter('base64', 'false')}; ${TEXT} > f; ${COMMIT}` },
  {
    name: 'skip-worktree',
    setup: `${TEXT} > f; ${COMMIT}; git update-index --skip-worktree f; sed -i s/two/secret/ f`,
  },
  {
    name: 'assume-unchanged',
    setup: `${TEXT} > f; ${COMMIT}; git update-index --assume-unchanged f; sed -i s/two/secret/ f`,
  },
  {
    name: 'permissions that git overlooks',
    setup: `git config core.fileMode false; ${TEXT} > f; ${COMMIT}; chmod +x f`,
  },
])('a one-word edit changes one word with $name', async ({ setup, later = ':' }) => {
  const dir = projectFrom(`git init -q .; ${setup}`);
  const { commit, apply, undo } = await begin(dir);
  await commit('sed -i s/one/ONE/ f');
  sh(dir, later);
  const state = () => [sh(dir, 'stat -c %a f'), readFileSync(join(dir, 'f'), 'utf8')];
  const [mode, text] = state();
  expect(await apply()).toEqual({ files: ['f'], conflicts: [], warnings: [] });
  expect(state()).toEqual([mode, text!.replace('one', 'ONE')]);
  expect(await apply()).toEqual({ files: [], conflicts: [], warnings: [] });
  await undo();
  expect(state()).toEqual([mode, text]);
});

test('both sides’ edits merge in a file with an id, and in one in UTF-16', async () => {
  const dir = projectFrom(`git init -q .; printf 'f ident\\nw working-tree-encoding=UTF-16LE\\n' > .gitattributes
    (echo '$Id$'; ${TEXT}) > f; ${TEXT} | iconv -t UTF-16LE > w; ${COMMIT}; ${CHECK_OUT}`);
  const edit = (script: string) =>
    `sed -i ${script} f; iconv -f UTF-16LE w | sed ${script} | iconv -t UTF-16LE > t; mv t w`;
  const { commit, apply } = await begin(dir);
  await commit(edit('s/one/ONE/'));
  sh(dir, edit('s/five/FIVE/'));
  expect((await apply()).conflicts).toEqual([]);
  expect(sh(dir, 'echo $(cat f; iconv -f UTF-16LE w)')).toMatch(/^\$Id: \w+ \$( ONE two three four FIVE){2}$/);
});

describe('a notebook whose outputs a filter strips', () => {
  const cell = (source: string, output?: string) => ({
    cell_type: 'code',
    execution_count: output ? 1 : null,
    outputs: output ? [{ output_type: 'stream', text: [output] }] : [],
    source: [source],
  });
  const notebook = (...cells: object[]) => `${JSON.stringify({ cells }, null, 1)}\n`;
  const [first, second] = [cell('x = 1', 'took an hour'), cell('y = 1', 'took a day')];

  async function edited(...cells: object[]) {
    const dir = projectFrom(`git init -q .; ${filter('node strip.cjs')}`);
    const strip = `const { cells } = JSON.parse(require('fs').readFileSync(0));
      console.log(JSON.stringify({ cells: cells.map((cell) => ({ ...cell, execution_count: null, outputs: [] })) }, null, 1));`;
    writeFiles(dir, { 'strip.cjs': strip, f: notebook(first, second) });
    sh(dir, COMMIT);
    const session = await begin(dir);
    writeFiles(session.workspace.copyDir, { f: notebook(...cells) });
    await session.commit();
    return { ...session, dir, read: () => readFileSync(join(dir, 'f'), 'utf8') };
  }

  test('keeps each with its cell when a cell is added before them', async () => {
    const { apply, read } = await edited(cell('import os'), first, second);
    await apply();
    expect(read()).toBe(notebook(cell('import os'), first, second));
  });

  test('keeps those that the user has computed since, and their edit', async () => {
    const { dir, apply, read } = await edited(first, cell('y = 2', 'took a day'));
    writeFiles(dir, { f: notebook(cell('x = 5', 'fresh'), cell('y = 1', 'fresh too')) });
    expect(await apply()).toEqual({ files: ['f'], conflicts: [], warnings: [] });
    expect(read()).toBe(notebook(cell('x = 5', 'fresh'), cell('y = 2', 'fresh too')));
  });

  test('keeps them although the session cleared its own', async () => {
    const { apply, read } = await edited(cell('x = 1'), cell('y = 2'));
    await apply();
    expect(read()).toBe(notebook(first, cell('y = 2', 'took a day')));
  });

  test('loses those of a cell that the session deleted, and says so', async () => {
    const { apply, read } = await edited(second);
    expect(codes(await apply())).toEqual(['hidden-content-replaced']);
    expect(read()).toBe(notebook(second));
  });

  test.each([':', 'rm f'])('does not lose newer ones with what the session deleted (%s)', async (more) => {
    const { dir, apply, commit } = await edited(first);
    await commit(more);
    writeFiles(dir, { f: notebook(first, cell('y = 1', 'fresh')) });
    const before = contents(dir);
    expect(await apply()).toMatchObject({
      conflicts: ['f'],
      warnings: [{ message: expect.stringContaining('git does not show') }],
    });
    expect(contents(dir)).toBe(before);
  });
});

test('a file outside a sparse checkout is not one that the user deleted', async () => {
  const dir = projectFrom(`git init -q .; mkdir in out; ${TEXT} | tee in/f out/f out/g; ${COMMIT}`);
  const { commit, apply } = await begin(dir);
  await commit('sed -i s/one/ONE/ in/f out/f; rm out/g');
  sh(dir, 'git sparse-checkout set in');
  expect(await apply()).toEqual({ files: ['in/f', 'out/f'], conflicts: [], warnings: [] });
  expect(sh(dir, 'head -1 out/f')).toBe('ONE');
});

test('a link stays a plain file where git was told that the disk has no links', async () => {
  const dir = projectFrom(`git init -q .; ln -s old f; ${COMMIT}; git config core.symlinks false; ${CHECK_OUT}`);
  const { commit, apply } = await begin(dir);
  await commit('ln -sf new f');
  expect((await apply()).conflicts).toEqual([]);
  expect(sh(dir, 'test ! -L f; cat f')).toBe('new');
});

describe('Git LFS', () => {
  const bin = join(devDir('git-lfs'), 'bin');
  requireEngine(!existsSync(join(bin, 'git-lfs')) && 'git-lfs is not installed');

  test('gives content and no pointer, merges text, and replaces a pointer that was never fetched', async () => {
    const env = { ...TEST_ENV, PATH: `${TEST_ENV.PATH}:${bin}` };
    const dir = projectFrom(`PATH=$PATH:${bin}; git init -q .; git lfs install --local --skip-repo; git lfs track f g
      ${TEXT} | tee f g; ${COMMIT}; rm g; GIT_LFS_SKIP_SMUDGE=1 git checkout -q g`);
    const { commit, apply } = await begin(dir, { env });
    await commit('sed -i s/one/ONE/ f; echo replaced > g');
    sh(dir, 'sed -i s/five/FIVE/ f');
    expect(await apply()).toEqual({ files: ['f', 'g'], conflicts: [], warnings: [] });
    expect(sh(dir, 'echo $(cat f g)')).toBe('ONE two three four FIVE replaced');
  });
});
