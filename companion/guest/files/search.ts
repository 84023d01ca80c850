import { type Dirent, lstatSync } from 'node:fs';
import { readdir } from 'node:fs/promises';
import { basename, join } from 'node:path';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { createContext, Script } from 'node:vm';
import ignore, { type Ignore } from 'ignore';
import { errnoOf, SandporchError } from '../../protocol/errors';
import type { GuestMethods } from '../../protocol/guest';
import { LIMITS } from '../../protocol/limits';
import type { Params, Result } from '../../protocol/link/methods';
import type { GuestContext } from '../context';
import { relativePath, withSlashes } from '../relative-path';
import { decode, encodingOf } from './encoding';
import { readWhole } from './open';
import type { Place, ProjectPaths } from './paths';
import { globMatcher, isGlob, toRegExp } from './query';

const MOST_SKIPPED = 20;
const LONGEST_TEXT = 200;
const SEARCH_MS = 20_000;
/** The longest that a pattern may hold the helper at a time, and how often. */
const STEP_MS = 400;
const MOST_SLOW_STEPS = 3;
const NEVER_ENTERED = new Set(['.git', 'node_modules', '.venv']);

type Found = Result<GuestMethods, 'file.search'>;
type Query = Omit<Params<GuestMethods, 'file.search'>, 'path'> & Pick<GuestContext, 'isTracked'>;
/** One `.gitignore` file's rules. */
type Rules = { folder: string; rules: Ignore };

/** One search through names and contents. It follows no link, and leaves out what git ignores and does not track. */
export class Search {
  private readonly found: Found = { matches: [], truncated: false, skipped: [] };
  private readonly deadline = Date.now() + SEARCH_MS;
  private readonly pattern?: RegExp;
  private readonly glob?: (names: string[]) => boolean;
  private readonly stepScope = createContext({});
  private readonly stepScript = new Script('step()');
  private slowSteps = 0;

  constructor(
    private readonly paths: ProjectPaths,
    private readonly start: Place,
    private readonly query: Query,
    private readonly signal: AbortSignal,
  ) {
    const { pattern, glob, caseSensitive } = query;
    if (glob) this.glob = globMatcher(glob);
    if (pattern && !glob && isGlob(pattern)) this.glob = globMatcher(pattern);
    else if (pattern) this.pattern = toRegExp(pattern, caseSensitive);
  }

  async run(): Promise<Found> {
    const { real, path } = this.start;
    if (lstatSync(real).isDirectory()) {
      const above = path.split('/').map((_, depth, parts) => join(this.paths.root, ...parts.slice(0, depth)));
      const rules = above.flatMap((folder) => this.rulesIn(folder));
      // Someone who names an ignored folder wants what is in it.
      await this.walk(real, path === '' || this.step(() => isIgnored(`${real}/`, rules)) ? [] : rules);
    } else {
      this.searchFile(real);
    }
    if (this.slowSteps > 0 && (this.slowSteps >= MOST_SLOW_STEPS || this.found.matches.length === 0)) {
      throw new SandporchError(
        'refused',
        'That pattern takes too long. Avoid nested repeats such as (a+)+ and a leading .*, or narrow the path.',
      );
    }
    return { ...this.found, matches: this.found.matches.slice(0, LIMITS.searchMatches) };
  }

  private async walk(folder: string, inherited: Rules[]): Promise<void> {
    const rules = [...inherited, ...this.rulesIn(folder)];
    const entries = await readdir(folder, { withFileTypes: true }).catch((): Dirent[] => []);
    for (let from = 0; from < entries.length; from += 1000) {
      const wanted = this.step(() => entries.slice(from, from + 1000).filter((e) => this.wants(folder, e, rules)));
      for (const entry of wanted ?? []) {
        await nextTurn(undefined, { signal: this.signal });
        if (Date.now() > this.deadline) this.found.truncated = true;
        if (this.found.truncated) return;
        if (entry.isDirectory()) await this.walk(join(folder, entry.name), rules);
        else this.searchFile(join(folder, entry.name));
      }
      if (this.found.truncated) return;
    }
  }

  private wants(folder: string, entry: Dirent, rules: Rules[]): boolean {
    const real = join(folder, entry.name);
    const isTracked = this.query.isTracked?.(relativePath(this.paths.root, real)) === true;
    if (entry.isDirectory()) return isTracked || !(NEVER_ENTERED.has(entry.name) || isIgnored(`${real}/`, rules));
    if (!entry.isFile() || (!isTracked && isIgnored(real, rules))) return false;
    return this.glob?.([relativePath(this.start.real, real), relativePath(this.paths.dir, real)]) ?? true;
  }

  private searchFile(real: string): void {
    const { pattern, found } = this;
    const path = relativePath(this.paths.dir, real);
    const text = pattern ? readText(real) : '';
    const matches = pattern ? this.step(() => matchesIn(path, text ?? '', pattern, this.query.context)) : [{ path }];
    if ((text === undefined || !matches) && found.skipped.length < MOST_SKIPPED) found.skipped.push(path);
    if (found.matches.push(...(matches ?? [])) > LIMITS.searchMatches) found.truncated = true;
  }

  private rulesIn(folder: string): Rules[] {
    const text = readText(join(folder, '.gitignore'));
    return text ? [{ folder, rules: ignore({ ignorecase: false, allowRelativePaths: true }).add(text) }] : [];
  }

  /** Only a script's time-out can interrupt a regular expression. Undefined if it did. */
  private step<T>(work: () => T): T | undefined {
    this.stepScope.step = work;
    try {
      return this.stepScript.runInContext(this.stepScope, { timeout: STEP_MS }) as T;
    } catch (error) {
      // The error belongs to the script's realm, so it is no instance of our Error.
      if ((error as NodeJS.ErrnoException).code !== 'ERR_SCRIPT_EXECUTION_TIMEOUT') throw error;
      if (++this.slowSteps >= MOST_SLOW_STEPS) this.found.truncated = true;
      return undefined;
    }
  }
}

function isIgnored(real: string, all: Rules[]): boolean {
  return all.reduce((ignoredSoFar, { folder, rules }) => {
    const { ignored, unignored } = rules.test(withSlashes(real.slice(folder.length + 1)));
    return ignored || (ignoredSoFar && !unignored);
  }, false);
}

/** Empty for what is binary or cannot be read. Undefined for what is too large. */
function readText(real: string): string | undefined {
  try {
    const bytes = readWhole({ real, path: real, name: real }, LIMITS.searchedFileBytes);
    if (!bytes) return undefined;
    const encoding = encodingOf(bytes, bytes.length);
    return encoding === 'binary' ? '' : decode(bytes, encoding).replace(/^\uFEFF/, '');
  } catch (error) {
    if (errnoOf(error) || error instanceof SandporchError) return '';
    throw error;
  }
}

function matchesIn(path: string, text: string, pattern: RegExp, context = 0): Found['matches'] {
  const name = pattern.source.includes('/') ? path : basename(path);
  const matches: Found['matches'] = pattern.test(name) ? [{ path }] : [];
  const lines = text === '' ? [] : text.replace(/\r?\n$/, '').split(/\r?\n/);
  for (const [index, line] of lines.entries()) {
    const at = line.search(pattern);
    if (at < 0) continue;
    const from = line.length > LONGEST_TEXT ? Math.max(0, at - LONGEST_TEXT / 4) : 0;
    if (matches.push({ path, line: index + 1, text: line.slice(from, from + LONGEST_TEXT) }) > LIMITS.searchMatches)
      break;
  }
  return context > 0 ? withContext(matches, lines, context) : matches;
}

function withContext(matches: Found['matches'], lines: string[], context: number): Found['matches'] {
  const between = (start: number, end: number): string[] =>
    lines.slice(start, end).map((line) => line.slice(0, LONGEST_TEXT));
  let shownUpTo = 0;
  return matches.map((match, index) => {
    const { line } = match;
    if (line === undefined) return match;
    const before = between(Math.max(shownUpTo, line - 1 - context), line - 1);
    shownUpTo = Math.min(line + context, (matches[index + 1]?.line ?? Infinity) - 1);
    return { ...match, before, after: between(line, shownUpTo) };
  });
}
