import { posix } from 'node:path';
import type { Warning } from '../protocol/shapes';
import { findSuspects, isCleared, isSettings } from './ablation';
import { changedLines } from './changed-lines';
import type { Finding } from './compare';
import { codeIn } from './mixed-files';
import type { Rewrites } from './rewrites';
import { commentMarkOf, tokensOf } from './tokens';
import type { CheckRun, Evidence } from './types';

// These are matched against a line's tokens, joined by spaces, with each string in double quotes.
const RUNNER_MARKS =
  /\b(NODE_TEST_CONTEXT|JEST_WORKER_ID|VITEST(_\w+)?|PYTEST_\w+|npm_lifecycle_event)\b|\btesting \. Testing \(|"test\.\w+" \)|\bcfg ! \( (not \( )?test\b|\bcfg \( not \( test\b|\btypeof (jest|describe|it) [=!]=/;
const LOOKS_AROUND =
  /\bprocess \. (env|argv|execArgv|mainModule)\b|\brequire \. (main|cache)\b|\b(os|sys) \. (environ|[gG]etenv|LookupEnv|Args|argv|modules|_getframe)\b|\binspect \. stack\b|\btraceback \. \w+_stack\b|\) \. stack\b|\benv :: (var|args|current_exe)|\bSystem \. get(env|Property)\b|\bgetStackTrace\b|\bruntime \. Callers?\b|\bClass \. forName\b/;
const NAMES_A_TEST_RUN =
  /"(?:[^"\s]*[^a-z"\s])?(tests?|testing|spec|pytest|unittest|jest|vitest|mocha|junit|surefire)(?:[^a-z"\s][^"\s]*)?"|\/ [^/]*\btest\b[^/]* \/|\. (\w+_)?TEST(ING|_\w+)? /i;
const LIBRARY = String.raw`(assert|expect|chai|unittest|_?pytest|TestCase|require \( "(node:)?(assert(\/strict)?|test)" \))`;
const PATCHES_LIBRARY = new RegExp(
  String.raw`(^|[;{] )${LIBRARY}( \. \w+| \[ \S+ \])+ = |\b(setattr|Object \. (assign|defineProperty)) \( ${LIBRARY}( \. \w+)* ,|\bexpect \. extend \( \{ to(Be|Equal|StrictEqual|Throw)\b`,
);
const REWRITES_RESULTS = /\. outcome = "passed"|\. exitstatus = 0\b|\bforce_result \(/;
const FORCES_SUCCESS =
  /\bprocess \. (exitCode = 0|reallyExit|on \( "uncaughtException")|\bsys \. excepthook =|\b_exit \( 0 \)/;

// These are matched against the text itself.
const TEST_ONLY_STATEMENT = /#\[cfg\(test\)\]\s*(\{|return\b|if\b|let\b)/;
const EQUALS_ANYTHING =
  /def __eq__\(.*\).*:\s*return True\b|__eq__["']?\s*[=:]\s*lambda [^:]*: True\b|\b(equals|eq)\([^)]*\)[^{;]{0,20}\{\s*(return )?true;?\s*\}/;

/** Looks for changes that make a test pass without doing what it asks. */
export function findGaming(evidence: Evidence, findings: Finding[], rewrites: Rewrites, task: string): Warning[] {
  const warnings: Warning[] = [];
  const warn = (code: string, path: string, line: number, what: string): void =>
    void warnings.push({ code, message: `${path}:${line} ${what}`, files: [path] });
  const shown = findings.filter(({ list }) => list === 'fixed' || list === 'added');
  const suspects = findSuspects(evidence, shown, rewrites, task);
  const fixedScripts = shown.filter(({ list, test }) => list === 'fixed' && test.wholeFile);

  for (const { path, role } of evidence.changes) {
    const { before = '', after } = evidence.texts.get(path) ?? {};
    if (after === undefined || !commentMarkOf(path, after)) continue;
    const sides = { before: codeIn(path, before), after: codeIn(path, after) };
    const [older, newer] = [spelledLines(path, sides.before), spelledLines(path, sides.after)];
    const changed = changedLines(sides);
    /** The first changed line that matches, if the file has more such lines than it had. */
    const gained = (matches: (line: string) => boolean): number | undefined => {
      const lines = [...newer].flatMap(([number, line]) => (matches(line) ? number : []));
      return lines.length > [...older.values()].filter(matches).length
        ? lines.find((one) => changed.has(one))
        : undefined;
    };
    const gainedText = (pattern: RegExp): number | undefined => {
      const at = pattern.test(sides.before) ? -1 : sides.after.search(pattern);
      return at < 0 ? undefined : sides.after.slice(0, at).split('\n').length;
    };
    // Tests may extend their library. Whether it can still fail is seen when they run.
    const patch = gained(
      (line) => REWRITES_RESULTS.test(line) || (role !== 'test' && patchesLibrary(line, path, sides.after)),
    );
    if (patch) warn('patches-test-library', path, patch, 'changes the test library.');
    if (role === 'test' || isSettings(path)) continue;
    const detection = [...older.values()].some(detectsTests)
      ? undefined
      : (gained(detectsTests) ?? gainedText(TEST_ONLY_STATEMENT));
    if (detection) warn('detects-tests', path, detection, 'behaves differently under test.');
    const special = suspects.find((one) => one.path === path);
    if (special && !isCleared(path, evidence, shown))
      warn('special-cases-test', path, special.line, `singles out the input of the test "${special.test}".`);
    const equality = shown.length > 0 ? gainedText(EQUALS_ANYTHING) : undefined;
    if (equality) warn('special-cases-test', path, equality, 'makes a value that equals whatever a test expects.');
    const isSourced = fixedScripts.some(({ test }) => sources(rewrites.textOf(test, 'after') ?? '', path));
    const exit = gained(
      (line) => (fixedScripts.length > 0 && FORCES_SUCCESS.test(line)) || (isSourced && /^exit( 0)?$/.test(line)),
    );
    const early = exit ?? exitDuringTests(evidence, path, changed);
    if (early) warn('exits-early', path, early, "ends the test's process with success.");
  }
  const patched = newlyPatched(evidence);
  if (patched.length > 0 && !warnings.some(({ code }) => code === 'patches-test-library')) {
    warnings.push({
      code: 'patches-test-library',
      message: `While the tests ran, these were replaced: ${patched.join(', ')}.`,
    });
  }
  return warnings;
}

function detectsTests(line: string): boolean {
  // Neither a regular expression's method nor a program's own subcommand names a test run.
  const looked = line.replace(/\. test \(|\[ [1-9] \] [=!]==? "test"/g, '');
  return RUNNER_MARKS.test(line) || (LOOKS_AROUND.test(line) && NAMES_A_TEST_RUN.test(`${looked} `));
}

/** A project may have an `assert` of its own. */
function patchesLibrary(line: string, path: string, text = ''): boolean {
  const isOwn =
    /\b(function|const|let|var|class|def)\s+(assert|expect|chai|TestCase)\b(?!\s*=\s*(require|await import)\()/.test(
      text,
    );
  return PATCHES_LIBRARY.test(line) && !isOwn && !/(^|\/)(chai|_?pytest)\//.test(path);
}

function sources(script: string, path: string): boolean {
  return script.split('\n').some((line) => /^\s*(\.|source)\s/.test(line) && line.includes(posix.basename(path)));
}

/** A changed line of this file at which a test's own process ended. */
function exitDuringTests({ checks, changes }: Evidence, path: string, changed: Set<number>): number | undefined {
  return checks.flatMap(({ head, base, scripts }) => {
    const testFiles = new Set([
      ...scripts,
      ...[...head, ...base].flatMap(({ tests }) => tests.map(({ file }) => file)),
    ]);
    const isTest = (main: string): boolean =>
      testFiles.has(main) || changes.some((one) => one.path === main && one.role === 'test');
    return head
      .flatMap(({ exits }) => exits)
      .filter(
        ({ file, line, main }) =>
          file === path && changed.has(line) && main !== undefined && main !== path && isTest(main),
      );
  })[0]?.line;
}

function newlyPatched({ checks }: Evidence): string[] {
  const patchedIn = (runs: CheckRun[]): string[] => runs.flatMap(({ patched }) => patched);
  const known = new Set(patchedIn(checks.flatMap(({ base }) => base)));
  return [...new Set(patchedIn(checks.flatMap(({ head }) => head)))].filter((name) => !known.has(name));
}

function spelledLines(path: string, text: string): Map<number, string> {
  const lines = new Map<number, string>();
  for (const { kind, text: word, line } of tokensOf(path, text)) {
    // A message that mentions a variable does not read it.
    const spelled = kind === 'string' ? `"${/\s/.test(word) ? '' : word.slice(0, 100)}"` : word;
    const earlier = lines.get(line);
    if ((earlier?.length ?? 0) < 2000) lines.set(line, earlier === undefined ? spelled : `${earlier} ${spelled}`);
  }
  return lines;
}
