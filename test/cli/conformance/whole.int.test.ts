import { expect, test } from 'vitest';
import { requirePrograms } from '../../support/engines';
import { homeWith } from './support';

requirePrograms('bwrap', 'tmux', 'curl');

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
  expect([exitCode, stdout.split('\n').at(-1)]).toEqual([
    1,
    expect.stringMatching(/^\d\d passed, 2 failed, 0 skipped/),
  ]);
  expect(await leftovers()).toEqual([]);
}, 240_000);

test.for(['Terminals', 'Limits', 'Clean-up'])('Ctrl-C among the checks of %s leaves nothing', async (group) => {
  const { runUntil, leftovers } = homeWith();
  expect(await runUntil(group, 'SIGINT')).toMatchObject({ exitCode: 1, stdout: '' });
  expect(await leftovers()).toEqual([]);
});
