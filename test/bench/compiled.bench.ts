import { cpSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { execa } from 'execa';
import { expect, test } from 'vitest';
import { devDir, requirePrograms } from '../support/engines';
import { makeProject, tempDir, TEST_ENV } from '../support/folders';
import { testHome } from '../support/home';
import { elapsed, median, record } from './support/measure';

requirePrograms('bwrap', 'tmux');

const each = (count: number, line: (n: number) => string) =>
  Array.from({ length: count }, (_, n) => line(n)).join('\n');

/** `change` adds a function and its test. It differs in each round, so that no compiler has seen it. */
const LANGUAGES = {
  Go: {
    check: 'go test ./...',
    files: {
      'go.mod': 'module example.com/sums\n\ngo 1.21\n',
      'sums.go': `package sums\n\nimport "fmt"\n\n${each(300, (n) => `func Sum${n}(a int) string { return fmt.Sprint(a + ${n}) }`)}\n`,
      'sums_test.go': `package sums\n\nimport "testing"\n\n${each(300, (n) => `func TestSum${n}(t *testing.T) { if Sum${n}(0) != "${n}" { t.Fail() } }`)}\n`,
    },
    change: (round: number) => `package=$(grep -hm1 '^package ' *.go | grep -v _test | head -1)
      printf '%s\\nfunc Added() int { return ${round} }\\n' "$package" >added.go
      printf '%s\\nimport "testing"\\nfunc TestAdded(t *testing.T) { if Added() != ${round} { t.Fail() } }\\n' "$package" >added_test.go`,
  },
  Rust: {
    check: 'cargo test',
    files: {
      '.gitignore': 'target\nCargo.lock\n',
      'Cargo.toml': '[package]\nname = "sums"\nversion = "0.1.0"\nedition = "2021"\n',
      'src/lib.rs': `${each(300, (n) => `pub fn sum${n}(a: i32) -> String { (a + ${n}).to_string() }\n#[test] fn adds${n}() { assert_eq!(sum${n}(0), "${n}"); }`)}\n`,
    },
    change: (round: number) => `git checkout -q src/lib.rs; mkdir -p tests
      printf '/// Added.\\npub fn added() -> i32 { ${round} }\\n' >>src/lib.rs
      crate=$(sed -n 's/^name *= *"\\(.*\\)"/\\1/p' Cargo.toml | head -1 | tr - _)
      echo "#[test] fn added() { assert_eq!($crate::added(), ${round}); }" >tests/added.rs`,
  },
};

// BENCH_GO or BENCH_RUST names a checkout of a real project to use instead.
test.each(Object.entries(LANGUAGES))('finish in %s', async (language, { check, files, change }) => {
  const PATH = [...['go', 'rust'].map((name) => join(devDir(name), 'bin')), TEST_ENV.PATH].join(':');
  const porch = testHome({ PATH });
  const real = process.env[`BENCH_${language.toUpperCase()}`];
  const dir = real ?? makeProject(files);
  const onHost = join(tempDir(), 'project');
  cpSync(dir, onHost, { recursive: true });
  const env = { ...TEST_ENV, PATH, GOCACHE: tempDir() };
  const [ours, peer] = [[] as number[], [] as number[]];
  for (let round = 0; round < 6; round++) {
    const session = await porch.start(dir, { checks: [check] });
    await session.exec(change(round));
    // An agent takes longer than the run on the old code does.
    const temporary = join(porch.home.stateDir, 'sessions', session.session, 'tmp');
    const isProving = () => readdirSync(temporary).some((name) => name.startsWith('checkout-'));
    await sleep(500);
    await expect.poll(isProving, { timeout: 600_000 }).toBe(false);
    ours.push(await elapsed(() => session.call('finish', { summary: 'Done.' })));
    expect((await session.stop()).outcome).toBe('verified');
    peer.push(await elapsed(() => execa('bash', ['-c', `${change(round)}\n${check}`], { cwd: onHost, env })));
  }
  record({
    what: `finish in ${real?.split('/').at(-1) ?? `a ${language} project`}`,
    value: median(ours.slice(1)),
    peer: { name: 'the change and its test on the host, warm', value: median(peer.slice(1)) },
    goal: 3,
  });
});
