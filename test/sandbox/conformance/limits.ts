import { expect, test } from 'vitest';
import type { Suite } from '.';
import type { LimitName } from '../../../companion/sandbox/types';
import { type Session, sleeper } from './rig';

/** Both stop by themselves not far past the limit, should it fail to hold. */
const MEMORY_HOG = 'head -c 419430400 /dev/zero | tail -c 419430400 >/dev/null';
const FORKER = (command: string) => `for i in $(seq 120); do ${command} & done; sleep 20`;

/** The sentence in which a session says which limits do not hold, if it has one. */
const announcement = async (session: Session) =>
  /cannot limit [^.]*/.exec(JSON.stringify(await session.events()))?.[0] ?? '';

export function limits(suite: Suite, enforces: LimitName[]) {
  test('a runaway ends alone, and a limit that cannot hold is announced', async () => {
    const { rig } = suite;
    const session = await rig.start(rig.project(), { limits: { memoryMb: 200, processes: 40, cpus: 1 } });
    const [bystander, forked] = [sleeper(), sleeper()];
    await session.out(`${bystander.command} &`);

    const forker = await session.exec(FORKER(forked.command));
    expect(forker).toMatchObject({ exitCode: 137, output: expect.stringContaining('limit of 40 processes') });
    const hog = {
      exitCode: (await session.exec(MEMORY_HOG)).exitCode,
      warned: /memory/.test(await announcement(session)),
    };
    const [held, announced] = [
      { exitCode: 137, warned: false },
      { exitCode: 0, warned: true },
    ];
    expect(enforces.includes('memoryMb') ? [held] : [held, announced]).toContainEqual(hog);

    expect([await session.count(forked), await session.count(bystander)]).toEqual([0, 1]);
  });

  test('a busy command gets only its share of a processor, or the session says that it does not', async () => {
    const { rig } = suite;
    const session = await rig.start(rig.project(), { limits: { cpus: 0.4 } });
    // A busy machine can only lower the share.
    const share = await session.out(
      'TIMEFORMAT=%P; time { sh -c "while :; do :; done" & sleep 1; kill $!; wait; } 2>/dev/null',
    );
    const outcome = /CPU/.test(await announcement(session)) ? 'announced' : Number(share) < 60 ? 'held' : `${share}%`;
    expect(enforces.includes('cpus') ? ['held'] : ['held', 'announced']).toContain(outcome);
  });
}
