import { appendFileSync, mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { execa } from 'execa';
import { expect, test } from 'vitest';
import { makeProject, sh, tempDir, TEST_ENV } from '../support/folders';
import { testHome } from '../support/home';
import { begin } from '../workspace/support';
import { medians, record } from './support/measure';
import { sparesMade } from './support/spares';

/** Files of about 1 KB, twenty to a folder. */
function fill(dir: string, files: number) {
  for (let n = 0; n < files; n++) {
    const folder = join(dir, `package${Math.floor(n / 500)}`, `folder${Math.floor(n / 20) % 25}`);
    if (n % 20 === 0) mkdirSync(folder, { recursive: true });
    writeFileSync(join(folder, `file${n}.js`), `export const value = ${n};\n`.repeat(40));
  }
}

function projectOf(files: number, installed: number) {
  const dir = makeProject({ '.gitignore': 'node_modules\n' });
  fill(join(dir, 'src'), files);
  fill(join(dir, 'node_modules'), installed);
  // Git reads every file again that is not older than its index.
  sh(dir, 'git add -A && git -c gc.auto=0 commit -qm files && git repack -adq && sleep 1 && git status');
  return { dir, git: (...args: string[]) => execa('git', args, { cwd: dir, env: TEST_ENV, extendEnv: false }) };
}

// Nothing is deleted between runs: ext4 is slow to reuse inodes that were just freed, which would fall on the next run.
test('5,000 files with 50,000 installed', async () => {
  const { dir, git } = projectOf(5000, 50_000);
  // The user's files, their dependencies, and a checkout.
  const spareCopies = (porch: ReturnType<typeof testHome>) => sparesMade(porch, 3);
  const porches = [testHome(), testHome(), testHome()];
  for (const porch of porches) await porch.client();
  const unused = [...porches];
  const first = await medians(
    {
      ours: { run: () => unused.at(-1)!.start(dir), after: () => spareCopies(unused.pop()!) },
      peer: () => execa('cp', ['-a', dir, tempDir()]),
    },
    { runs: porches.length, warmUps: 0 },
  );
  const size = '5,000 files with 50,000 installed';
  record({ what: `first start, ${size}`, value: first.ours, peer: { name: 'cp -a', value: first.peer }, goal: 0.5 });

  const porch = porches[0]!;
  const session = await porch.start(dir);
  await spareCopies(porch);
  let forks = 0;
  const later = await medians(
    {
      start: { run: () => porch.start(dir), after: () => spareCopies(porch) },
      // A forked terminal gets the same clean sandbox as a proof run.
      clean: {
        run: () => session.call('open_terminal', { name: `fork${++forks}`, fork: true, start_on_attach: true }),
        after: () => spareCopies(porch),
      },
      peer: () => git('worktree', 'add', '-q', '--detach', join(tempDir(), 'tree')),
    },
    { runs: 5, warmUps: 1 },
  );
  const peer = { name: 'git worktree add', value: later.peer };
  record({ what: 'each later start there', value: later.start, peer, goal: 1 });
  record({ what: 'a clean sandbox there', value: later.clean, peer, goal: 1 });
});

test('a checkpoint among 50,000 files', async () => {
  const { dir, git } = projectOf(50_000, 0);
  const { workspace } = await begin(dir);
  const times = await medians({
    peer: () => git('status', '--porcelain'),
    async changed() {
      appendFileSync(join(workspace.copyDir, 'src/package0/folder0/file0.js'), '// more\n');
      expect((await workspace.checkpoint())?.changed).toHaveLength(1);
    },
    unchanged: () => workspace.checkpoint(),
    full: () => workspace.checkpoint({ full: true }),
  });
  const peer = { name: 'git status', value: times.peer };
  record({ what: 'a checkpoint of one change among 50,000 files', value: times.changed, peer, goal: 0.25 });
  record({ what: 'a checkpoint there of nothing', value: times.unchanged, peer });
  record({ what: 'a full rescan there', value: times.full, peer });
});
