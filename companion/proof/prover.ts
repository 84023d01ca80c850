import pLimit from 'p-limit';
import type { Proof } from '../protocol/proof';
import { EvidenceCollector, type ProofRequest, type ProverParts } from './collector';
import { type MutationRequest, type MutationResult, testMutants } from './mutation';
import { isGreen, RETRIES, runTrial, type Trial } from './trials';
import type { Attempts, Check, Evidence } from './types';

/** Gathers the evidence on one repository's changes. It remembers how each tree fared, for when that is a base. */
export class Prover {
  private readonly results = new Map<string, Promise<Attempts>>();
  private readonly running = new Set<Promise<unknown>>();
  private readonly queue = pLimit(1);
  private lastMutation?: { key: string; result: MutationResult };

  constructor(private readonly parts: ProverParts) {}

  /** How the checks fare on the old code. Each runs there once, unless it could not start. */
  baseline(revision: string, checks: Check[]): Promise<Attempts[]> {
    const missing = checks.filter((check) => !this.results.has(keyOf(revision, check)));
    if (missing.length > 0) this.remember(revision, missing, this.runOnOldCode(revision, missing));
    return Promise.all(checks.map((check) => this.results.get(keyOf(revision, check)) as Promise<Attempts>));
  }

  /** How a check fared on a tree, if it has been run there. */
  async known(revision: string, check: Check): Promise<Attempts | undefined> {
    return this.results.get(keyOf(revision, check));
  }

  async gather(request: ProofRequest): Promise<Evidence> {
    const stop = new AbortController();
    const abort = (): void => stop.abort(request.signal.reason);
    request.signal.throwIfAborted();
    request.signal.addEventListener('abort', abort);
    const stopped = new Promise<never>((_, reject) =>
      stop.signal.addEventListener('abort', () => reject(stop.signal.reason)),
    );
    const own: Promise<unknown>[] = [];
    const run = (trial: Trial): Promise<Attempts[]> => {
      const done = this.trial(trial, stop.signal);
      own.push(done.catch(() => undefined));
      return done;
    };
    try {
      const baseline = (): Promise<Attempts[]> => this.baseline(request.base, request.checks);
      const evidence = await Promise.race([
        new EvidenceCollector(baseline, this.parts, request, run).evidence(),
        stopped,
      ]);
      // A follow-up starts from here.
      const green = evidence.checks.filter(({ head }) => head.every(isGreen));
      this.remember(
        request.head,
        green.map(({ check }) => check),
        Promise.resolve(green.map(({ head }) => head)),
      );
      return evidence;
    } finally {
      request.signal.removeEventListener('abort', abort);
      stop.abort();
      await Promise.all(own);
    }
  }

  /** Adds to a proof the mutants that no test notices, if the options ask for any. They do not change its level. */
  async withSurvivors(request: MutationRequest): Promise<Proof> {
    const { head, evidence, proof, options } = request;
    if (!options.mutants) return proof;
    const key = JSON.stringify([evidence.base, head, proof.level, evidence.checks.map(({ check }) => check)]);
    // An agent that is shown the survivors may finish again with the same files.
    if (this.lastMutation?.key !== key) {
      const result = await testMutants(this.parts, (trial, signal) => this.trial(trial, signal), request);
      this.lastMutation = { key, result };
    }
    return { ...proof, ...this.lastMutation.result };
  }

  /** Resolves once every sandbox that it opened is gone. */
  async drain(): Promise<void> {
    await Promise.allSettled(this.running);
  }

  /** A shared run that could not start is no answer, since this prover's sandboxes may have been allowed more. */
  private async runOnOldCode(revision: string, checks: Check[]): Promise<Attempts[]> {
    const { shared } = this.parts;
    const results = shared?.base === revision ? await shared.baseline(checks).catch(() => undefined) : undefined;
    const haveRun = results?.every(([first]) => first?.couldNotStart === undefined);
    return results && haveRun ? results : this.trial({ revision, checks, retries: RETRIES });
  }

  private remember(revision: string, checks: Check[], results: Promise<Attempts[]>): void {
    checks.forEach((check, at) => {
      const key = keyOf(revision, check);
      const attempts = results.then((all) => all[at] ?? []);
      this.results.set(key, attempts);
      // What kept it from starting, such as a host that was refused, may be mended by the next time.
      const forget = (): void => void this.results.delete(key);
      attempts.then(([first]) => first?.couldNotStart !== undefined && forget(), forget);
    });
  }

  private trial(trial: Trial, signal = this.parts.signal): Promise<Attempts[]> {
    if (trial.checks.length === 0) return Promise.resolve([]);
    const start = async (): Promise<Attempts[]> => (signal.throwIfAborted(), runTrial(this.parts.open, trial, signal));
    const done = this.parts.sequential ? this.queue(start) : start();
    const settled = done.catch(() => undefined).finally(() => this.running.delete(settled));
    this.running.add(settled);
    return done;
  }
}

function keyOf(revision: string, { command, expected }: Check): string {
  return JSON.stringify([revision, command, expected]);
}
