import { expect, test } from 'vitest';
import type { Suite } from '.';
import { sh } from '../../support/folders';
import { detached, sleeper } from './rig';

export function cleanUp(suite: Suite) {
  const busySession = async () => {
    const session = await suite.rig.start(suite.rig.project());
    const job = sleeper();
    // A sandbox must find a process that has cleared its environment. Host mode cannot.
    const hidden = suite.isolated ? 'env -i PATH="$PATH" ' : '';
    await session.out(
      `echo saved >work.txt; mkdir -p ~/locked/in; chmod 500 ~/locked; ${hidden}${detached(`nohup ${job.command}`)} &>/dev/null &`,
    );
    await expect.poll(() => session.count(job)).toBe(1);
    return { session, job };
  };

  test("a stop saves the work, and leaves no process and no file that is not the user's", async () => {
    const { rig } = suite;
    await suite.session.stop();
    await expect.poll(rig.inventory).toEqual([]);
    const { session, job } = await busySession();
    const { branch } = await session.stop();
    expect(rig.git(session.dir, `show ${branch}:work.txt`)).toBe('saved');
    expect([job.runsOnHost(), await rig.inventory()]).toEqual([false, []]);
    expect(sh('/', `find ${rig.home.home.stateDir} ! -uid ${rig.owner.uid} -o -name locked`)).toBe('');
  });

  test('after a crash, the next companion saves the work and leaves nothing running', async () => {
    const { rig } = suite;
    const { session, job } = await busySession();
    const { pid } = JSON.parse((await rig.cli('companion', 'status', '--json')).stdout);
    process.kill(pid, 'SIGKILL');
    await session.client.closed;
    const { branch } = JSON.parse((await rig.cli('report', session.session, '--json')).stdout);
    expect(rig.git(session.dir, `show ${branch}:work.txt`)).toBe('saved');
    await expect.poll(async () => [job.runsOnHost(), await rig.inventory()]).toEqual([false, []]);
  });
}
