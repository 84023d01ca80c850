// Mutation testing: makes small changes to the lines that the work changed, and finds those that no test notices.
import { availableParallelism } from 'node:os';
import pLimit from 'p-limit';
import { LIMITS } from '../../protocol/limits';
import type { Options } from '../../protocol/options';
import type { Proof } from '../../protocol/proof';
import { countOf } from '../../protocol/proof-text';
import type { ProofRequest, ProverParts } from '../collector';
import { Results } from '../results';
import type { Trial } from '../trials';
import type { Attempts, CheckEvidence, CheckRun, Evidence } from '../types';
import { findMutants, type Mutant } from './mutants';

export interface MutationRequest extends Omit<ProofRequest, 'base' | 'checks'> {
  evidence: Evidence;
  proof: Proof;
  options: Pick<Options, 'mutants' | 'mutantSeconds'>;
}

export type MutationResult = Required<Pick<Proof, 'survivors' | 'mutants'>>;

/** An `invalid` mutant failed something other than a test, such as the build or a linter. */
type Fate = 'killed' | 'timedOut' | 'survived' | 'invalid';
type RunTrial = (trial: Trial, signal: AbortSignal) => Promise<Attempts[]>;

const MOST_AT_ONCE = 4;
/** A mutant whose check takes this much longer than on the real code is in an endless loop. */
const TIMEOUT_FACTOR = 3;
const TIMEOUT_MARGIN_SECONDS = 5;

/**
 * Each mutant gets a clean sandbox and the project's set-up, like any other tree. Editing files in one sandbox would
 * be faster, but would test stale builds and caches, and whatever an earlier mutant damaged.
 */
export async function testMutants(
  { repository, sequential }: Pick<ProverParts, 'repository' | 'sequential'>,
  run: RunTrial,
  { head, evidence, proof, options, onProgress, signal }: MutationRequest,
): Promise<MutationResult> {
  const skipped = reasonToSkip(evidence, proof);
  if (skipped) return resultOf(new Map(), 0, skipped);
  const { mutants: limit = 0, mutantSeconds = LIMITS.mutantDefaultSeconds } = options;
  const stop = new AbortController();
  const abort = (): void => stop.abort();
  const timer = setTimeout(abort, mutantSeconds * 1000);
  signal.addEventListener('abort', abort);
  try {
    signal.throwIfAborted();
    const all = await findMutants(evidence, proof.unexercised, stop.signal);
    const chosen = all.slice(0, limit);
    if (chosen.length > 0) onProgress(`Trying whether the tests notice ${countOf(chosen.length, 'small change')}.`);
    const checks = evidence.checks.map(({ check }) => check);
    const timeoutSeconds = evidence.checks.map(
      ({ head: runs }) => TIMEOUT_MARGIN_SECONDS + TIMEOUT_FACTOR * Math.max(...runs.map(({ seconds = 0 }) => seconds)),
    );
    const fates = new Map<Mutant, Fate>();
    const queue = pLimit(sequential ? 1 : Math.min(MOST_AT_ONCE, Math.ceil(availableParallelism() / 2) + 1));
    const fateOfText = async (path: string, text: string): Promise<Fate> => {
      stop.signal.throwIfAborted();
      const revision = await repository.compose(head, new Map([[path, { text }]]));
      const results = await run({ revision, checks, timeoutSeconds }, stop.signal);
      stop.signal.throwIfAborted();
      return fateOf(evidence.checks, results);
    };
    const unlessOutOfTime = (error: unknown): undefined => {
      if (!stop.signal.aborted) throw error;
    };
    const runs = chosen.map((mutant) =>
      queue(async () => void fates.set(mutant, await fateOfText(mutant.path, mutant.apply()))),
    );
    await Promise.allSettled(runs);
    await Promise.all(runs).catch(unlessOutOfTime);

    // With no survivor, nothing shows that the checks can pass in these runs at all. The real code must.
    const [first] = chosen;
    const isInDoubt = first && ![...fates.values()].includes('survived');
    const control =
      isInDoubt && (await fateOfText(first.path, evidence.texts.get(first.path)!.after!).catch(unlessOutOfTime));
    signal.throwIfAborted();
    if (control && control !== 'survived')
      return resultOf(new Map(), all.length, 'They show nothing, because the checks then failed on the real code too.');
    return resultOf(fates, all.length, noteOn(fates, chosen.length, stop.signal.aborted && mutantSeconds));
  } finally {
    clearTimeout(timer);
    signal.removeEventListener('abort', abort);
  }
}

function reasonToSkip({ checks }: Evidence, { level, passing }: Proof): string | undefined {
  if (level === 'failed' || level === 'suspect') return `None was tried, because the proof is ${level}.`;
  const runsCode = passing > 0 && checks.some(({ kind }) => kind !== 'inspection');
  return runsCode ? undefined : 'None was tried, because no passing check runs the code.';
}

function noteOn(fates: Map<Mutant, Fate>, chosen: number, spentSeconds: number | false): string | undefined {
  if (spentSeconds && (fates.size < chosen || chosen === 0))
    return `The budget of ${spentSeconds} s ran out after ${fates.size} of ${chosen}. Raise it with --mutant-seconds.`;
  if (chosen === 0) return 'No changed line of JavaScript, TypeScript, Python or Go has anything to mutate.';
  const noneRan = [...fates.values()].every((fate) => fate === 'invalid');
  return noneRan ? 'Each failed the build, the set-up or a linter, so they say nothing about the tests.' : undefined;
}

function resultOf(fates: Map<Mutant, Fate>, possible: number, note: string | undefined): MutationResult {
  const withFate = (wanted: Fate): Mutant[] => [...fates].flatMap(([mutant, fate]) => (fate === wanted ? mutant : []));
  const survivors = withFate('survived').map(({ path, line, change }) => ({ path, line, change }));
  survivors.sort((a, b) => a.path.localeCompare(b.path) || a.line - b.line || a.change.localeCompare(b.change));
  const count = (fate: Fate): number => withFate(fate).length;
  const counts = { killed: count('killed'), timedOut: count('timedOut'), invalid: count('invalid') };
  return { survivors, mutants: { ...counts, untried: possible - fates.size, note } };
}

/** A check that only reads the files' text has no say. */
function fateOf(checks: CheckEvidence[], results: Attempts[]): Fate {
  const fates = checks.flatMap(({ kind, head }, at) => (kind === 'inspection' ? [] : fateIn(head, results[at]![0]!)));
  return (['killed', 'timedOut', 'invalid'] as const).find((fate) => fates.includes(fate)) ?? 'survived';
}

/** Compares one check's run on a mutant with its runs on the real code. What was red or flaky there does not count. */
export function fateIn(onRealCode: Attempts, run: CheckRun): Fate {
  if (run.couldNotStart !== undefined) return 'invalid';
  if (run.timedOut) return 'timedOut';
  const [real, mutated] = [new Results(onRealCode), new Results([run])];
  const red = mutated.tests.filter(({ status }) => status === 'failed');
  const newlyRed = red.filter((test) => (real.statusOf(test) ?? 'passed') === 'passed');
  // A file that fails as a whole, and had tests of its own before, did not compile or load.
  if (newlyRed.some(({ wholeFile, id }) => !wholeFile || real.get(id))) return 'killed';
  if (newlyRed.length > 0) return 'invalid';
  if (run.passed || red.length > 0) return 'survived';
  // The check failed, but no test did. A plain script is its own test.
  if (real.tests.length === 0) return real.own === 'passed' ? 'killed' : 'survived';
  // Otherwise another step failed, such as a compiler or a linter, which may fail on the real code too.
  return real.own === 'failed' && mutated.tests.length > 0 ? 'survived' : 'invalid';
}
