import assert from 'node:assert/strict';
import { type Check, type Fixture, newJob, type Session, type Traits } from '../fixture';
import { sleepCommand } from '../shells';

/** Both stop by themselves not far past the limit, should it fail to hold. */
const MEMORY_HOG = 'head -c 419430400 /dev/zero | tail -c 419430400 >/dev/null';
const forker = (command: string): string => `for i in $(seq 120); do ${command} & done; sleep 20`;

const appliesTo = ({ isolated, posix }: Traits): boolean => isolated && posix;

/** Whether the session says that it cannot enforce a limit. It may not say so of one that is known to work. */
async function isWaived(fixture: Fixture, { id }: Session, limit: 'memoryMb' | 'cpus'): Promise<boolean> {
  const { events } = await (await fixture.client()).request('session.events', { session: id });
  const announcement = /cannot limit [^.]*/.exec(JSON.stringify(events))?.[0] ?? '';
  const isAnnounced = announcement.includes(limit === 'cpus' ? 'CPU' : 'memory');
  assert(!(isAnnounced && fixture.setting.enforces?.includes(limit)), `The sandbox ${announcement}.`);
  return isAnnounced;
}

export const limits: Check[] = [
  {
    name: 'A runaway ends alone, and a memory limit holds or the session says that it does not',
    appliesTo,
    async run(fixture: Fixture): Promise<void> {
      const session = await fixture.open({ limits: { memoryMb: 200, processes: 40, cpus: 1 } });
      const [bystander, forked] = [newJob(), newJob()];
      await session.out(fixture.shell.background(bystander));

      const { exitCode, output } = await session.exec(forker(sleepCommand(forked)));
      assert.match(output, /limit of 40 processes/);
      assert.equal(exitCode, 137);
      const hog = (await session.exec(MEMORY_HOG)).exitCode;
      const expected = (await isWaived(fixture, session, 'memoryMb')) ? 0 : 137;
      assert.equal(hog, expected, `400 MB under a limit of 200 MB gave exit status ${hog}.`);

      const left = { forked: await fixture.count(session, forked), bystander: await fixture.count(session, bystander) };
      assert.deepEqual(left, { forked: 0, bystander: 1 });
    },
  },
  {
    name: 'A busy command gets only its share of a processor, or the session says that it does not',
    appliesTo,
    needs: ['bash'],
    async run(fixture: Fixture): Promise<void> {
      const session = await fixture.open({ limits: { cpus: 0.4 } });
      // A busy machine can only lower the share.
      const busy = '{ sh -c "while :; do :; done" & sleep 1; kill $!; wait; } 2>/dev/null';
      const share = parseFloat(await session.out(`TIMEFORMAT=%P; time ${busy}`));
      assert((await isWaived(fixture, session, 'cpus')) || share < 60, `Under a limit of 40% it got ${share}%.`);
    },
  },
];
