import { readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { requirePrograms } from '../support/engines';
import { listProcesses } from '../support/processes';
import { FAULTS, type Stage } from './faults';
import { smallMachine } from './machine';
import { faultyModel, Worker } from './workers';

requirePrograms('bwrap', 'tmux', 'unshare', 'nsenter');

const KINDS = Object.keys(FAULTS);
const COUNT = Number(process.env.SOAK_FAULTS ?? 2 * KINDS.length);
const SEED = Number(process.env.SOAK_SEED ?? 1);
const MS_PER_FAULT = 20_000;

/** Committed, stashed, staged, unstaged and untracked work. */
const PROJECT = `git init -q -b main . && echo one > a.txt && git add . && git commit -qm first
  echo stashed > a.txt && git stash -q && echo staged > a.txt && git add . && echo unstaged >> a.txt && echo new > b.txt`;
const USER_SIDE = `find . -path ./.git -prune -o -type f -print0 | sort -z | xargs -0 sha256sum .git/{HEAD,index,config}
  git for-each-ref | grep -v refs/heads/sandporch/`;

/** Lehmer's generator. The seed fixes the order of the faults and the pauses, but not what each one meets. */
function seeded(seed: number) {
  let state = ((seed * 2_654_435_761) % 2_147_483_646) + 1;
  return () => (state = (state * 48_271) % 2_147_483_647) / 2_147_483_647;
}

test(`${COUNT} faults lose nothing (seed ${SEED})`, { timeout: 120_000 + COUNT * MS_PER_FAULT }, async () => {
  const machine = await smallMachine();
  await machine.sh(PROJECT);
  const before = await machine.sh(USER_SIDE);
  const model = await faultyModel();
  const order = seeded(SEED);
  const writers = [new Worker(machine, 'first'), new Worker(machine, 'second')];
  const stage: Stage = { machine, model, writers, random: seeded(SEED + 1), seen: new Map() };
  const workers = [...writers, new Worker(machine, 'agent', model)];
  let failed = false;
  const working = workers.map((worker) => worker.run());
  for (const one of working) one.catch(() => (failed = true));

  const struck = Object.fromEntries(KINDS.map((kind) => [kind, 0]));
  let round: string[] = [];
  for (let faults = 0; faults < COUNT && !failed; faults++) {
    if (round.length === 0) round = [...KINDS];
    const [kind] = round.splice(Math.floor(order() * round.length), 1);
    await sleep(order() * 2000);
    while (!failed && !(await FAULTS[kind!]!(stage))) await sleep(100);
    struck[kind!]!++;
  }
  for (const worker of workers) worker.stop();
  await Promise.allSettled(working);
  await Promise.all(working);

  await machine.cli('companion', 'stop');
  const stillThere = () => listProcesses().filter(({ pid, command }) => stage.seen.get(pid)?.command === command);
  await expect.poll(() => [...machine.processes(), ...stillThere()]).toEqual([]);
  expect(await machine.sh('git fsck --full --strict --no-dangling 2>&1; find .git -name "*.lock"')).toBe('');
  expect(await machine.sh(USER_SIDE)).toBe(before);
  expect(readFileSync(machine.home.logFile, 'utf8')).not.toMatch(/TypeError|RangeError|ReferenceError/);
  for (const { totals } of workers) expect(totals.writes).toBeGreaterThan(0);
  const sum = (key: keyof Worker['totals']) => workers.reduce((all, { totals }) => all + totals[key], 0);
  console.log({ ...struck, sessions: sum('sessions'), writes: sum('writes'), events: sum('events') });
});
