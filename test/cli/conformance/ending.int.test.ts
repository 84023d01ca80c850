import { expect, test } from 'vitest';
import { requirePrograms } from '../../support/engines';
import { homeWith } from './support';

requirePrograms('bwrap', 'tmux', 'curl');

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
  expect(await leftovers()).toEqual([]);
});

test('what a killed run left is removed by the next, which is interrupted and leaves nothing either', async () => {
  const { runUntil, leftovers } = homeWith();
  await runUntil('Capabilities', 'SIGKILL');
  expect((await leftovers()).join()).toMatch(/conformance-\d+.*sandporch-conformance-.*process \d+/);
  const interrupted = await runUntil('Capabilities', 'SIGINT');
  expect(interrupted).toMatchObject({ exitCode: 1, stderr: expect.stringContaining('Interrupted.') });
  expect(await leftovers()).toEqual([]);
});
