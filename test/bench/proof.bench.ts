import { expect, test } from 'vitest';
import { CART, FIX, HEADER } from '../proof/cart';
import { requirePrograms } from '../support/engines';
import { makeProject, sh } from '../support/folders';
import { testHome } from '../support/home';
import { elapsed, median, record } from './support/measure';

requirePrograms('bwrap', 'tmux');

const ADD_TEST = `cat >> test/cart.test.js <<'END'
test('multiplies by the count', () => assert.equal(cart.total([{ price: 5, count: 3 }]), 15));
END`;
const busyTests = (file: number) =>
  `${HEADER}for (let n = 0; n < 20; n++) test('sums ${file}.' + n, () => {
     assert.equal(cart.total(Array(200_000).fill({ price: n, count: 1 })), 200_000 * n);
   });`;

test.each([2, 20])('from finish to the verdict, with %i test files', async (files) => {
  const more = Array.from({ length: files - 2 }, (_, at) => [`test/sum${at}.test.js`, busyTests(at)]);
  const project = { ...CART, ...Object.fromEntries(more) };
  const porch = testHome();
  const onHost = makeProject(project);
  sh(onHost, `${FIX}\n${ADD_TEST}`);
  const [ours, peer] = [[] as number[], [] as number[]];
  for (let round = 0; round < 7; round++) {
    const session = await porch.start(makeProject(project), { checks: ['npm test'] });
    await session.exec(`${FIX}\n${ADD_TEST}`);
    // An agent takes longer than the run on the old code does.
    const hasBaseline = async () => (await session.events()).some(({ kind }) => kind === 'baseline.failed');
    await expect.poll(hasBaseline, { timeout: 120_000 }).toBe(true);
    ours.push(await elapsed(() => session.call('finish', { summary: 'Done.' })));
    expect((await session.stop()).proof?.level).toBe('proven');
    peer.push(await elapsed(() => sh(onHost, 'npm test; npm test -- test/cart.test.js')));
  }
  record({
    what: `finish to the verdict, ${files} test files`,
    value: median(ours),
    peer: { name: 'the check and the changed tests, on the host', value: median(peer) },
    goal: 1.5,
  });
});
