import { randomBytes } from 'node:crypto';
import { execa } from 'execa';
import { expect, test } from 'vitest';
import { CHECK, PROJECT, workers } from '../attempts/support';
import { requirePrograms } from '../support/engines';
import { makeProject, sh, tempDir, writeFiles } from '../support/folders';
import { testHome } from '../support/home';
import { elapsed, median, record } from './support/measure';

requirePrograms('bwrap', 'tmux', 'npm');

const ROUNDS = Number(process.env.BENCH_ROUNDS ?? 5);

/** A project whose setup installs one package of 3,000 files and 24 MB, from a tarball so that no network is timed. */
function projectWithPackage() {
  const files = Array.from({ length: 3000 }, (_, at) => [
    `package/lib/${at % 50}/${at}.js`,
    `// ${randomBytes(8).toString('hex').repeat(500)}`,
  ]);
  const packing = tempDir();
  writeFiles(packing, {
    ...Object.fromEntries(files),
    'package/package.json': '{ "name": "large", "version": "1.0.0" }',
  });
  const own = { name: 'project', dependencies: { large: '1.0.0' } };
  const packages = { '': own, 'node_modules/large': { version: '1.0.0', resolved: 'file:large.tgz' } };
  const dir = makeProject({
    ...PROJECT,
    '.gitignore': 'node_modules\n',
    'package.json': JSON.stringify(own),
    'package-lock.json': JSON.stringify({ lockfileVersion: 3, packages }),
  });
  sh(dir, `tar -czf large.tgz -C ${packing} package && git add -A && git commit -qm package`);
  return dir;
}

/** Starts one session or a group in a new home, so with nothing cached, and gives ways to wait for it. */
async function start(dir: string, count: number, baseUrl: string) {
  const porch = testHome();
  const client = await porch.client();
  const model = (name: string) => ({ id: `openai/${name}`, baseUrl });
  const options = { setup: 'npm ci --offline --no-audit', checks: [CHECK], model: model('whole') };
  const request = { dir, task: 'Fix slug', options, env: porch.env };
  const begin = () =>
    count === 1
      ? client.request('session.start', request)
      : client.request('attempts.start', { ...request, count, workers: [{}, { model: model('partial') }] });
  const until = (check: () => Promise<boolean>) => expect.poll(check, { timeout: 600_000, interval: 10 }).toBe(true);
  const all = (...states: string[]) =>
    until(
      async () =>
        (await client.request('session.list', {})).filter(({ state }) => states.includes(state)).length === count,
    );
  const isChosen = async () => (await client.request('attempts.list', {})).every(({ state }) => state === 'done');
  return {
    porch,
    client,
    begin,
    ready: () => all('working', 'paused'),
    done: () => all('ended').then(() => until(isChosen)),
  };
}

test('four attempts against one session: the set-up', async () => {
  const dir = projectWithPackage();
  const { baseUrl } = await workers(() => ({ cut: 'hang' }));
  const times = { 1: [] as number[], 4: [] as number[] };
  for (let round = 0; round < ROUNDS; round++) {
    for (const count of [1, 4] as const) {
      const { client, begin, ready } = await start(dir, count, baseUrl);
      times[count].push(await elapsed(() => begin().then(ready)));
      expect((await client.request('session.list', {})).flatMap(({ setupFailure }) => setupFailure ?? [])).toEqual([]);
      await client.request('companion.stop', {});
      await client.closed;
    }
  }
  record({
    what: 'four attempts set up',
    value: median(times[4]),
    peer: { name: 'one session', value: median(times[1]) },
    goal: 1.5,
  });
});

test('four attempts against one session: the disk', async () => {
  const dir = projectWithPackage();
  const { baseUrl } = await workers();
  const measure = async (count: number) => {
    const { porch, begin, done } = await start(dir, count, baseUrl);
    // Files come and go while it reads, which it complains of, and at times gives up over.
    const megabytes = async () =>
      parseInt((await execa('du', ['-sk', porch.env.SANDPORCH_HOME], { reject: false })).stdout) / 1024;
    let [isDone, peak] = [false, 0];
    const running = begin()
      .then(done)
      .finally(() => (isDone = true));
    while (!isDone) peak = Math.max(peak, (await megabytes()) || 0);
    await running;
    return { 'at the peak': peak, afterwards: await megabytes() };
  };
  const [one, four] = [await measure(1), await measure(4)];
  for (const when of ['at the peak', 'afterwards'] as const)
    record({
      what: `disk of four attempts, ${when}`,
      unit: 'MB',
      value: four[when],
      peer: { name: 'one session', value: one[when] },
      goal: 2,
    });
});
