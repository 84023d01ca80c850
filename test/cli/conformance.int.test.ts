import { chmodSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { findProgram } from '../../companion/system/programs';
import { requirePrograms } from '../support/engines';
import { tempDir, TEST_ENV, writeFiles } from '../support/folders';
import { testHome } from '../support/home';

requirePrograms('bwrap', 'tmux', 'curl');

/** A home in which `bwrap` first runs this script. */
function homeWith(script: (TMPDIR: string) => string) {
  const [bin, TMPDIR] = [tempDir(), tempDir()];
  writeFiles(bin, { bwrap: `#!/bin/bash\n${script(TMPDIR)}\nexec ${findProgram('bwrap', TEST_ENV)} "$@"\n` });
  chmodSync(join(bin, 'bwrap'), 0o755);
  const { cli, home } = testHome({ PATH: `${bin}:${TEST_ENV.PATH}`, TMPDIR });
  const leftovers = () =>
    [...readdirSync(home.stateDir), ...readdirSync(TMPDIR)].filter((name) => /conformance/.test(name));
  return { cli, leftovers };
}

test('a sandbox that exposes a host file fails the checks for that alone, and nothing is left', async () => {
  // This bubblewrap also mounts the file that the command plants outside the project.
  const { cli, leftovers } = homeWith(
    (TMPDIR) => `file=$(echo ${TMPDIR}/*/outside.txt)
      [ "$1" = --args ] && set -- "$1" "$2" --ro-bind "$file" "$file" "\${@:3}"`,
  );
  const { exitCode, stdout } = await cli(['doctor', '--conformance']);
  expect(stdout).toMatch(/^Sandporch \S+, bubblewrap, linux .*\n(.+\n)*guest: .*Linux/);
  expect(stdout.match(/^✗.*/gm), stdout).toEqual([
    expect.stringContaining("the host's files"),
    expect.stringContaining("The user's files"),
  ]);
  expect(stdout).toContain('$PROJECTS/outside.txt');
  expect([exitCode, stdout.split('\n').at(-1)]).toEqual([1, expect.stringMatching(/^\d\d passed, 2 failed, 0 skipped/)]);
  expect(leftovers()).toEqual([]);
}, 240_000);

test('a sandbox that does not start still gives a result, without the home folder or a key', async () => {
  const { cli, leftovers } = homeWith(() => `echo "cannot open /home/someone/notes with hunter2-hunter2" >&2; exit 1`);
  const env = { HOME: '/home/someone', MY_TOKEN: 'hunter2-hunter2' };
  const flags = ['--sandbox', 'bubblewrap', '--image', 'https://me:pass@example.com/a.img?signature=1', '--json'];
  const { exitCode, stdout } = await cli(['doctor', ...flags], { env });
  expect([exitCode, JSON.parse(stdout)]).toMatchObject([
    2,
    {
      ok: false,
      image: 'https://example.com/a.img',
      checks: [{ status: 'failed', detail: expect.stringContaining('cannot open ~/notes with $MY_TOKEN') }],
    },
  ]);
  expect(stdout).not.toMatch(/someone|hunter2/);
  expect(leftovers()).toEqual([]);
});
