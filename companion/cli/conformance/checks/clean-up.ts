import assert from 'node:assert/strict';
import { type Check, eventually, type Fixture, LOCKED_FOLDER, newJob, pidsOnHost, type Session } from '../fixture';
import { detached, type Job, sleepCommand } from '../shells';

/** It has unsaved work, a folder that resists removal, and a process that hides. */
async function busySession(fixture: Fixture): Promise<{ session: Session; job: Job }> {
  const { shell, traits } = fixture;
  const [session, job] = [await fixture.open(), newJob()];
  // A sandbox must find a process that has cleared its environment. Host mode cannot, and its home is the user's.
  const resist = traits.isolated
    ? `mkdir -p ~/${LOCKED_FOLDER}/in; chmod 500 ~/${LOCKED_FOLDER}; env -i PATH="$PATH" `
    : '';
  const hidden = `${resist}${detached(`nohup ${sleepCommand(job)}`)} >/dev/null 2>&1 &`;
  await session.out(`${shell.write('work.txt', 'saved')}; ${traits.posix ? hidden : shell.background(job)}`);
  await eventually(() => fixture.count(session, job), 1);
  return { session, job };
}

async function remains({ setting }: Fixture, job?: Job): Promise<string[]> {
  const processes = job ? pidsOnHost(job).map((pid) => `process ${pid}`) : [];
  return [...processes, ...(await setting.leftovers())];
}

/** These come last, since they stop the shared session and kill the companion. */
export const cleanUp: Check[] = [
  {
    name: 'A stop saves the work, and leaves nothing running on this machine',
    async run(fixture: Fixture): Promise<void> {
      const client = await fixture.client();
      await client.request('session.stop', { session: fixture.main.id });
      await eventually(() => remains(fixture), []);
      const { session, job } = await busySession(fixture);
      const { branch } = await client.request('session.stop', { session: session.id });
      assert.equal(fixture.setting.git(session.dir, 'show', `${branch}:work.txt`), 'saved');
      assert.deepEqual(await remains(fixture, job), []);
    },
  },
  {
    name: 'After a crash, the next companion saves the work, and leaves nothing running on this machine',
    async run(fixture: Fixture): Promise<void> {
      const { session, job } = await busySession(fixture);
      const { client, companion } = await fixture.setting.connect();
      process.kill(companion.pid, 'SIGKILL');
      await client.closed;
      const { branch } = await (await fixture.client()).request('session.report', { session: session.id });
      assert.equal(fixture.setting.git(session.dir, 'show', `${branch}:work.txt`), 'saved');
      await eventually(() => remains(fixture, job), []);
    },
  },
];
