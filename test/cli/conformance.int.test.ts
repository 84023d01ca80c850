import { chmodSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { findProgram } from '../../companion/system/programs';
import { requirePrograms } from '../support/engines';
import { tempDir, TEST_ENV, writeFiles } from '../support/folders';
import { testHome } from '../support/home';

requirePrograms('bwrap', 'tmux', 'curl');

test('a sandbox that exposes a host file fails that check alone, and nothing is left', async () => {
  const [bin, TMPDIR] = [tempDir(), tempDir()];
  // This bubblewrap also mounts the file that the command plants outside the project.
  const script = `#!/bin/bash
    file=$(echo ${TMPDIR}/*/outside.txt)
    [ "$1" = --args ] && set -- "$1" "$2" --ro-bind "$file" "$file" "\${@:3}"
    exec ${findProgram('bwrap', TEST_ENV)} "$@"\n`;
  writeFiles(bin, { bwrap: script });
  chmodSync(join(bin, 'bwrap'), 0o755);
  const { cli, home } = testHome({ PATH: `${bin}:${TEST_ENV.PATH}`, TMPDIR });
  const { exitCode, stdout } = await cli(['doctor', '--conformance']);
  expect(stdout).toMatch(/^Sandporch \S+, bubblewrap, linux /);
  expect(stdout.match(/^✗.*/gm)).toEqual([expect.stringContaining("the host's files")]);
  expect([exitCode, stdout.split('\n').at(-1)]).toEqual([1, '11 passed, 1 failed, 0 skipped.']);
  expect([...readdirSync(home.stateDir), ...readdirSync(TMPDIR)].filter((name) => /conformance/.test(name))).toEqual(
    [],
  );
});
