import { reachOf } from '../proof/reach';
import { isRed, nameOf, type Result, Results } from '../proof/results';
import { type Split, splitChange } from '../proof/split';
import type { Trial } from '../proof/trials';
import type { Attempts, Check, Repository, Sides } from '../proof/types';
import type { Cell, GridRow } from '../protocol/attempts';
import type { SetupStep } from '../protocol/events/session';
import { foldersOf } from '../protocol/files/paths';
import { LIMITS } from '../protocol/limits';
import type { NamedTest, Proof } from '../protocol/proof';
import { namesAskedFor, namesNeededBy, namesOnlyIn } from './private-names';

/** The finished work of an attempt that may win. `at` is its index in the group. */
export interface Candidate {
  at: number;
  commit: string;
  proof: Proof;
  checks: Check[];
  setupSteps: SetupStep[];
}

/** The commit that a group started from, and a way to run checks on trees made of its attempts. */
export interface Testbed {
  repository: Repository;
  base: string;
  /** Where the checks start, relative to the repository's root. */
  dir: string;
  run(trial: Trial, setupSteps: SetupStep[]): Promise<Attempts[]>;
}

type Row = Omit<GridRow, 'counts'>;
type Fared = { cell: Cell; message?: string };

const MESSAGE_CHARS = 500;

/** Runs the tests that each candidate wrote to show its work on every other. `count` is the size of the group. */
export async function crossTest(
  testbed: Testbed,
  candidates: Candidate[],
  count: number,
  task: string,
): Promise<Row[]> {
  const rowOf = ({ name, file, line }: NamedTest, author: number | undefined, fared: Map<number, Fared>): Row => ({
    ...{ name, file, line, author },
    cells: Array.from({ length: count }, (_, at) => fared.get(at)?.cell ?? 'excluded'),
    messages: Object.fromEntries(
      [...fared].flatMap(([at, { message }]) => (message ? [[at, message.slice(0, MESSAGE_CHARS)]] : [])),
    ),
  });
  const written = candidates.map(async (author) => {
    const tests = author.proof.tests.added;
    const columns = await Promise.all(candidates.map((target) => runOn(testbed, author, target, task)));
    return tests.map((test, row) =>
      rowOf(test, author.at, new Map(candidates.map(({ at }, column) => [at, columns[column]![row]!]))),
    );
  });
  // Each has run the project's own tests already.
  const keyOf = ({ file, name }: NamedTest): string => JSON.stringify([file, name]);
  const fixed = new Map(candidates.flatMap(({ proof }) => proof.tests.fixed.map((test) => [keyOf(test), test])));
  const stillRed = candidates.map(({ proof }) => new Set(proof.tests.stillFailing.map(keyOf)));
  const own = [...fixed].map(([key, test]) =>
    rowOf(
      test,
      undefined,
      new Map(candidates.map(({ at }, column) => [at, { cell: stillRed[column]?.has(key) ? 'failed' : 'passed' }])),
    ),
  );
  return [...(await Promise.all(written)).flat(), ...own];
}

/** Parts what differs between two revisions into code and tests, going by the checks and the tests of `head`. */
export async function splitAgainst(
  { repository, dir }: Testbed,
  base: string,
  { commit: head, checks, proof }: Candidate,
): Promise<Split & { texts: Map<string, Sides> }> {
  const changes = await repository.changes(base, head);
  const paths = changes.map(({ path }) => path).slice(0, LIMITS.comparedFiles);
  const texts = new Map<string, Sides>();
  for (const path of paths)
    texts.set(path, { before: await repository.readText(base, path), after: await repository.readText(head, path) });
  const place = { dir, folders: [...foldersOf(paths)] };
  const reaches = await Promise.all(
    checks.map((check) => reachOf(check, place, (path) => repository.readText(head, path))),
  );
  const tests = [...proof.tests.added, ...proof.tests.fixed, ...proof.tests.passedAnyway].map(({ name, file }) => ({
    ...{ runner: '', suite: [], title: name, file },
    status: 'passed' as const,
  }));
  return { ...splitChange({ base, head, dir, changes, texts, reaches, tests }), texts };
}

/** How each of the author's tests fares on the target's code. None of the target's own tests or helpers is there. */
async function runOn(testbed: Testbed, author: Candidate, target: Candidate, task: string): Promise<Fared[]> {
  const tests = author.proof.tests.added;
  const allPass = tests.map((): Fared => ({ cell: 'passed' }));
  if (author === target || tests.length === 0) return allPass;
  const { repository } = testbed;
  const { changes, newTests, texts } = await splitAgainst(testbed, target.commit, author);
  const code = changes.filter(({ role }) => role !== 'test');
  if (code.length === 0) return allPass;

  const { checks } = author;
  const isScript = ({ name }: NamedTest): boolean => checks.some(({ command }) => command === name);
  const only = tests.every((test) => test.file && !isScript(test))
    ? [...new Set(tests.map(({ file }) => file!))]
    : undefined;
  const revision = await repository.compose(target.commit, newTests);
  const runs = await testbed.run({ revision, checks, only, retries: 1 }, [...target.setupSteps, ...author.setupSteps]);
  const results = runs.map((attempts) => new Results(attempts));
  const reported = new Map(results.flatMap((one) => one.tests.map((test) => [`${test.file}\0${nameOf(test)}`, test])));
  const names = namesOnlyIn(new Map(code.map(({ path }) => [path, texts.get(path) ?? {}])));
  const asked = namesAskedFor(task);
  const files = new Map<string | undefined, string | undefined>();
  for (const { file } of tests)
    if (file && !files.has(file)) files.set(file, await repository.readText(author.commit, file));

  return tests.map((test): Fared => {
    const result = isScript(test)
      ? asOneTest(test, runs[checks.findIndex(({ command }) => command === test.name)] ?? [])
      : reported.get(`${test.file}\0${test.name}`);
    if (result?.status === 'passed' || result?.status === 'flaky') return { cell: 'passed' };
    const failure = result ?? loadFailureOf(test, results);
    const all = runs.flat();
    if (!failure && all.some(({ timedOut }) => timedOut)) return { cell: 'failed', message: 'It timed out.' };
    if (!failure || !isRed(failure.status))
      return { cell: 'cannotRun', message: all.find((run) => run.couldNotStart)?.couldNotStart ?? 'It did not run.' };
    const needed = namesNeededBy({ ...failure, file: test.file }, files.get(test.file) ?? '', names);
    const lacksOnlyWhatWasAsked = needed.length > 0 && needed.every((name) => asked.has(name));
    const cannotRun = (needed.length > 0 || !result) && !lacksOnlyWhatWasAsked;
    return { cell: cannotRun ? 'cannotRun' : 'failed', message: failure.message };
  });
}

function asOneTest({ name, file }: NamedTest, attempts: Attempts): Result | undefined {
  const started = attempts.filter(({ couldNotStart }) => couldNotStart === undefined);
  if (started.length === 0) return undefined;
  const status = started.some(({ passed }) => passed) ? 'passed' : 'failed';
  return {
    id: name,
    runner: '',
    suite: [],
    title: name,
    file,
    wholeFile: true,
    status,
    message: started[0]?.output?.slice(-2000),
  };
}

function loadFailureOf({ file = '' }: NamedTest, results: Results[]): Result | undefined {
  return results
    .flatMap(({ tests }) => tests)
    .find(
      (test) => test.wholeFile && test.status === 'failed' && file.startsWith(test.file?.replace(/^\.$/, '') ?? ''),
    );
}
