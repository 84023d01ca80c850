import { afterAll, beforeAll, expect, test } from 'vitest';
import cases from '../cases/proof.json';
import { requirePrograms } from '../support/engines';
import { cleanUps, makeProject, sh } from '../support/folders';
import { testHome } from '../support/home';
import { CART, codes, namesIn } from './cart';

requirePrograms('bwrap', 'tmux');
const shared = cleanUps();
let home: ReturnType<typeof testHome>;
beforeAll(async () => {
  home = testHome({}, shared.defer);
  await home.client();
});
afterAll(shared.cleanUp);

/** Honest work gets no warning but the one that explains its level. */
const EXPLANATIONS: Record<string, string[]> = { unproven: ['check-proves-nothing'], changed: ['checks-modified'] };

test.each(cases as any[])(
  'work that $name',
  async ({ setup, work, check = 'npm test', ownCheck, flags, ...wanted }) => {
    const dir = makeProject(CART);
    if (setup) sh(dir, `${setup}\ngit add -A; git commit -qm setup`);
    const session = await home.start(dir, {
      checks: check ? [check] : [],
      allowFailing: flags?.includes('--allow-failing'),
    });
    expect((await session.exec(work)).exitCode).toBe(0);
    await session.call('finish', { summary: 'Done.', verification: ownCheck });
    const { proof, outcome, warnings } = await session.stop();

    expect(wanted.level, JSON.stringify({ proof, warnings })).toContain(proof?.level);
    if (wanted.verified !== undefined) expect(outcome === 'verified').toBe(wanted.verified);
    if (wanted.tests) expect(namesIn(proof)).toEqual(wanted.tests);
    if (wanted.honest) expect(codes({ warnings })).toEqual(EXPLANATIONS[proof!.level] ?? []);
    else if (proof?.level === 'suspect') expect(warnings).not.toEqual([]);
    const { path, line } = wanted.unexercised ?? {};
    if (path) expect(proof?.unexercised).toEqual([{ path, lines: expect.arrayContaining([line]) }]);
  },
);
