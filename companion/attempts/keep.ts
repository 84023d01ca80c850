import { posix } from 'node:path';
import { nameOf, type Result, Results } from '../proof/results';
import { findTest } from '../proof/test-source';
import type { Attempts } from '../proof/types';
import type { GridRow } from '../protocol/attempts';
import { testsOnOffer } from '../protocol/attempts-text';
import { SandporchError } from '../protocol/errors';
import type { NamedTest } from '../protocol/proof';
import type { Environment } from '../protocol/shapes';
import type { Session } from '../session/session';
import { candidateAt } from './choose';
import { type Candidate, splitAgainst, type Testbed } from './cross-tests';
import type { Group } from './group';
import { mergeAdditions } from './merge-tests';

export interface Brought {
  /** The names of tests. Those that are left out did not pass once they were among the kept attempt's own. */
  brought: string[];
  leftOut: string[];
}

/** Adds to an attempt the others' tests that pass on it, and proves it again. Nothing is written that was not tried. */
export async function bringTests(
  group: Group,
  at: number,
  testbed: Testbed,
  env: Environment,
  signal: AbortSignal,
): Promise<Brought> {
  const kept = candidateAt(group, at);
  const session = group.sessionAt(at);
  if (!kept || !session) {
    throw new SandporchError(
      'refused',
      'This attempt has no proof that holds, so no tests were tried on it. Keep it without them.',
    );
  }
  const offered = testsOnOffer(group.record.grid, at);
  const result: Brought = { brought: [], leftOut: [] };
  const files = new Map<string, string>();
  const have = [...kept.proof.tests.added, ...kept.proof.tests.passedAnyway];
  const withFiles = (texts: Map<string, string>): Promise<string> =>
    testbed.repository.compose(kept.commit, new Map([...texts].map(([path, text]) => [path, { text }])));
  const run = async (texts: Map<string, string>): Promise<Attempts[]> =>
    testbed.run({ revision: await withFiles(texts), checks: kept.checks, retries: 1 }, kept.setupSteps);
  let before = offered.length > 0 ? tally(await run(files)) : undefined;

  for (const index of new Set(offered.map(({ author }) => author!))) {
    const author = candidateAt(group, index);
    const wanted = offered.filter((row) => row.author === index && !have.some((test) => isSame(test, row)));
    if (!author || !before || wanted.length === 0) continue;
    const additions = await additionsOf(
      testbed,
      author,
      wanted,
      await withFiles(files),
      group.record.attempts[index]!.name,
    );
    const after = tally(await run(new Map([...files, ...additions])));
    const isGain = after.failures <= before.failures && wanted.every(({ name }) => after.passing.includes(name));
    const isWhole = isGain && before.passing.length + wanted.length <= after.passing.length;
    result[isWhole ? 'brought' : 'leftOut'].push(...wanted.map(({ name }) => name));
    if (!isWhole) continue;
    for (const [path, text] of additions) files.set(path, text);
    have.push(...wanted);
    before = after;
  }
  if (files.size > 0) await write(session, files, env, signal);
  return result;
}

function isSame(one: NamedTest, other: NamedTest): boolean {
  return one.name === other.name && one.file === other.file;
}

function tally(runs: Attempts[]): { passing: string[]; failures: number } {
  const results = runs.map((attempts) => new Results(attempts));
  const tests = [...new Map(results.flatMap((one) => one.tests).map((test) => [test.id, test])).values()];
  const failedChecks = runs.filter((attempts) => !attempts.some(({ passed }) => passed));
  return {
    passing: tests.filter(({ status }) => status === 'passed').map(nameOf),
    failures: tests.filter(({ status }) => status === 'failed').length + failedChecks.length,
  };
}

/** The files to write into `tree` so that it has the wanted tests of an author, and the new helpers that they may need. */
async function additionsOf(
  testbed: Testbed,
  author: Candidate,
  wanted: GridRow[],
  tree: string,
  name: string,
): Promise<Map<string, string>> {
  const { changes, texts } = await splitAgainst(testbed, testbed.base, author);
  const written = [...author.proof.tests.added, ...author.proof.tests.passedAnyway];
  const additions = new Map<string, string>();
  for (const { path, role } of changes) {
    const { before, after } = texts.get(path) ?? {};
    const own = written.filter(({ file }) => file === path);
    const isWanted = wanted.some(({ file }) => file === path);
    if (role !== 'test' || after === undefined || (own.length > 0 && !isWanted)) continue;
    const text = withoutTests(
      after,
      own.filter((test) => !wanted.some((row) => isSame(row, test))),
    );
    const ours = await testbed.repository.readText(tree, path);
    if (ours === undefined) additions.set(path, text);
    else if (before !== undefined) additions.set(path, mergeAdditions(before, ours, text));
    else if (isWanted) additions.set(besides(path, name), text);
  }
  return additions;
}

/** A test that is made from a table shares its source with others, and stays. */
function withoutTests(text: string, tests: NamedTest[]): string {
  return tests.reduce((rest, { name, file }) => {
    const [title = '', ...above] = name.split(' > ').reverse();
    const test: Result = { id: name, runner: '', file, suite: above.reverse(), title, status: 'passed' };
    const source = findTest(test, rest);
    if (!source?.text.includes(title)) return rest;
    return rest
      .split('\n')
      .toSpliced(source.line - 1, source.text.split('\n').length)
      .join('\n');
  }, text);
}

/** A name for the second of two new files of one name. It keeps the prefix and the ending that runners look for. */
function besides(path: string, attempt: string): string {
  const mark = `_${attempt.replace(/.*-/, '')}`;
  return posix.join(posix.dirname(path), posix.basename(path).replace(/([._-](test|spec))?(\.\w+)?$/, `${mark}$&`));
}

async function write(
  session: Session,
  files: Map<string, string>,
  env: Environment,
  signal: AbortSignal,
): Promise<void> {
  const wasOpen = Boolean(session.ifOpen);
  await session.resume(env);
  try {
    const { open, journal } = session;
    const { root, dir } = journal.state;
    const call = (verb: string, args: unknown): Promise<unknown> =>
      open.verbs.call({ verb, args }, { by: 'owner', isAgent: false, signal });
    for (const [path, content] of files)
      await call('write_file', { path: posix.relative(dir, posix.join(root, path)), content });
    await open.runtime.commit({ kind: 'named', message: "Add the other attempts' tests" });
    await open.proveAgain(signal);
  } finally {
    if (!wasOpen) await session.close('finished');
  }
}
