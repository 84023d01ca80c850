import { join } from 'node:path';
import { expect, test } from 'vitest';
import { devDir, hasProgram, requirePrograms } from '../support/engines';
import { makeProject, sh, TEST_ENV } from '../support/folders';
import { testHome } from '../support/home';
import { requireRunners } from '../support/recorder';

requirePrograms('tmux');
requireRunners(...(hasProgram('cargo') ? [] : ['rust']));

test("a check starts with Cargo's work on the old code, and still tests the new", async () => {
  const porch = testHome({ PATH: `${join(devDir('rust'), 'bin')}:${TEST_ENV.PATH}` });
  const dir = makeProject({
    '.gitignore': 'target\n',
    'Cargo.toml': '[package]\nname = "sum"\nversion = "0.1.0"\nedition = "2021"\n',
    'src/main.rs': 'fn main() { print!("{}", 3 - 2) }\n',
  });
  const check = 'ls target/debug; find target -type f -newer /bin/sh; [ "$(cargo run -q)" = 5 ]';
  const verify = () => porch.json('verify', '--dir', dir, '--check', check);
  sh(dir, "sed -i 's/3 - 2/3 * 2/' src/main.rs");
  expect(await verify()).toMatchObject({ outcome: 'unverified' });

  sh(dir, "sed -i 's/3 \\* 2/3 + 2/' src/main.rs");
  const { outcome, checks } = await verify();
  expect(outcome).toBe('verified');
  expect(checks[0].output.trim().split(/\s+/)).toEqual(['build', 'deps', 'incremental']);
});
