import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { createChildWorkspace, importWorkspace, openWorkspace } from '../../companion/workspace';
import type { BundleSource, Workspace } from '../../companion/workspace/types';
import { afterThisTest, makeProject, sh, tempDir, TEST_ENV, writeFiles } from '../support/folders';
import { attach, begin, BRANCH, create, fingerprint, paths, projectFrom, signal, specFor } from './support';

/** Gives the user a filter that leaves a trace when it runs. */
function armFilter(dir: string) {
  const traces = tempDir();
  sh(dir, `for step in clean smudge; do git config filter.users.$step "touch ${traces}/$step; cat"; done`);
  return () => readdirSync(traces);
}

describe('a child', () => {
  async function childOf(parent: Workspace, dir: string) {
    const child = await createChildWorkspace(await specFor(dir, { branch: 'sandporch/child' }), parent);
    afterThisTest(() => child.release());
    return attach(child);
  }

  test.each(['git init -q . && git add a && git commit -qm first', ':'])(
    'starts from the parent’s files and merges back, after `%s`',
    async (setup) => {
      const dir = projectFrom(
        `printf '1\\n-\\n-\\n2\\n' > a; mkdir node_modules; echo real > node_modules/x; ${setup}`,
      );
      const parent = await begin(dir);
      await parent.step('touch draft .env; echo fake > node_modules/x');
      const child = await childOf(parent.workspace, dir);
      expect(child.run('git status --porcelain; echo $(ls -A) $(cat node_modules/x)')).toBe(
        '.git a draft node_modules real',
      );
      expect((await parent.workspace.summary()).commits).toEqual([]);

      const merge = () => parent.workspace.merge(child.workspace, { markers: false });
      expect(paths((await child.commit('sed -i s/2/child/ a; rm draft; touch new')).files)).toEqual([
        'a',
        'draft',
        'new',
      ]);
      await parent.step('sed -i s/1/parent/ a');
      expect(await merge()).toMatchObject({ files: ['a', 'draft', 'new'], conflicts: [] });
      expect(await parent.step(':')).toEqual(['modified a', 'deleted draft', 'added new']);
      await child.commit('sed -i s/child/again/ a');
      expect(await merge()).toMatchObject({ files: ['a'], conflicts: [] });
      expect(parent.run('cat a')).toBe('parent\n-\n-\nagain');
    },
  );

  test('that conflicts changes nothing without markers, and the parent’s attributes run no filter', async () => {
    const dir = makeProject();
    const traces = armFilter(dir);
    const parent = await begin(dir);
    await parent.step("echo '* filter=users' > .gitattributes");
    const child = await childOf(parent.workspace, dir);
    await child.checkout((await child.commit('echo child > a.txt; mkdir d; touch d/in f clean')).head);
    await parent.step('echo parent > a.txt; mkdir f; touch d f/in');
    const conflicts = ['a.txt', 'd/in', 'f'];
    expect(await parent.workspace.merge(child.workspace, { markers: false })).toMatchObject({ files: [], conflicts });
    expect(await parent.step(':')).toEqual([]);
    expect(await parent.workspace.merge(child.workspace, { markers: true })).toMatchObject({ conflicts });
    expect(await parent.step('grep -q "^>>>>>>> sandporch/child" a.txt')).toEqual(['modified a.txt', 'added clean']);
    expect(traces()).toEqual([]);
  });
});

describe('a bundle', () => {
  async function takeIn(dir: string, source: BundleSource) {
    const spec = await specFor(dir);
    await importWorkspace(spec, source);
    const workspace = await openWorkspace(spec.storageDir, TEST_ENV);
    afterThisTest(() => workspace.release());
    await workspace.prepare(signal);
    return attach(workspace);
  }

  test('carries the branch alone, into a clone, an unrelated repository or an empty folder', async () => {
    const dir = makeProject({ 'a.txt': 'one\n', 'kept.txt': '' });
    const clone = projectFrom(`git clone -q ${dir} . && mkdir node_modules && touch node_modules/x`);
    const stash = sh(
      dir,
      "echo stashed > a.txt; git stash -q; echo '* filter=users' > .gitattributes; git rev-parse stash",
    );
    const { workspace, commit } = await begin(dir);
    await commit('echo two > a.txt; echo K=1 > .env');
    const bundleFile = join(tempDir(), 'work.bundle');
    const source = { bundleFile, ...(await workspace.bundle(bundleFile)) };

    for (const target of [clone, makeProject({ other: '' }), tempDir()]) {
      const isPlain = readdirSync(target).length === 0;
      const traces = isPlain ? () => [] : armFilter(target);
      const before = fingerprint(target);
      const taken = await takeIn(target, source);
      expect(taken.run('git status --porcelain; echo $(ls -A)')).toBe(
        `.git .gitattributes a.txt kept.txt${target === clone ? ' node_modules' : ''}`,
      );
      const { commits, files } = await taken.commit('touch more');
      expect([commits[0], paths(files)]).toEqual([source.head, ['a.txt', 'more']]);
      expect(sh(await taken.checkout(source.startCommit), 'cat a.txt')).toBe('one');
      taken.git('fsck --strict');
      expect(() => taken.git(`cat-file -e ${stash}`)).toThrow();
      expect([traces(), fingerprint(target)]).toEqual([[], before]);
      if (target === clone) expect((await taken.apply()).files).toEqual(['a.txt', 'more']);
      if (isPlain) expect((await taken.apply()).files).toEqual(['.gitattributes', 'a.txt', 'kept.txt', 'more']);
    }
  });

  test('that is damaged, unsafe or not what it claims leaves nothing in the repository', async () => {
    const from = makeProject();
    const startCommit = sh(from, 'git rev-parse HEAD');
    const bundleOf = (tree: string, refs = 'b', parent = '-p main') => {
      const bundleFile = join(tempDir(), 'bundle');
      const head = sh(
        from,
        `git branch -f b $(git commit-tree -m b ${parent} $(${tree})); git bundle create -q ${bundleFile} ${refs}; git rev-parse b`,
      );
      return { bundleFile, head, startCommit };
    };
    const same = 'git rev-parse main^{tree}';
    const cut = bundleOf(same);
    writeFileSync(cut.bundleFile, readFileSync(cut.bundleFile).subarray(0, -30));
    const bomb = `t=$(${same}); for n in $(seq 12); do t=$(for f in $(seq 10); do printf "040000 tree $t\\t$f\\n"; done | git mktree); done; echo $t`;
    const target = makeProject({ other: '' });
    const before = sh(target, 'find .git -type f | sort');
    for (const [source, why] of [
      [cut, /damaged/],
      [bundleOf(`printf "040000 tree $(${same})\\t.git\\n" | git mktree`), /unsafe/],
      [bundleOf(`printf "040000 tree $(${same})\\t..\\n" | git mktree`), /unsafe/],
      [bundleOf(bomb), /projects of up to/],
      [bundleOf(same, 'b main'), /one branch/],
      [bundleOf(same, 'main..b'), /one branch/],
      [bundleOf(same, 'b', ''), /do not follow/],
      [{ ...bundleOf(same), startCommit: '--all' }, /not those/],
    ] as const) {
      await expect(takeIn(target, source)).rejects.toThrow(why);
    }
    expect(sh(target, 'find .git -type f | sort')).toBe(before);
  });
});

test('discarding deletes the branch only if nothing was committed to it', async () => {
  const dir = makeProject();
  writeFiles(dir, { uncommitted: '' });
  await (await create(dir)).workspace.discard();
  const { workspace, commit, git } = await begin(dir);
  const { head } = await commit('touch work');
  await workspace.discard();
  expect(git(`rev-parse ${BRANCH}`)).toBe(head);
});
