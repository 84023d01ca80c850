// Chooses which small changes to try on the lines that the work changed.
import { createHash } from 'node:crypto';
import { setImmediate as yieldToEvents } from 'node:timers/promises';
import type { Proof, Survivor } from '../../protocol/proof';
import { changedLines } from '../changed-lines';
import { isJavaScript } from '../javascript-syntax';
import type { Evidence, Sides } from '../types';
import { javaScriptSites } from './javascript';
import { goSites, pythonSites } from './lezer';
import { type Site, SITE_KINDS, type SiteFinder } from './sites';

export interface Mutant extends Survivor {
  /** The whole file with the change made. */
  apply(): string;
}

/** A mutant and its place in the order of its line's mutants. */
type Ranked = Mutant & { rank: number };

/** A longer line is minified or generated. */
const LONGEST_LINE = 1000;
const SHOWN_CHARS = 60;
const NOT_WRITTEN_BY_HAND = /(^|\/)(vendor|node_modules|third_party)\/|\.min\.js$|\.pb\.go$|_pb2\.py$/;
const GENERATED_MARK = /^\W*(Code generated .* DO NOT EDIT|@generated\b)/m;

/**
 * Every mutant of the changed code, in the order in which to try them. Each line gets one before any gets a second,
 * and lines that no test ran come last, since they are reported already. The order is the same every time.
 */
export async function findMutants(
  { changes, texts }: Pick<Evidence, 'changes' | 'texts'>,
  unexercised: Proof['unexercised'],
  signal: AbortSignal,
): Promise<Mutant[]> {
  const keyed: { mutant: Mutant; key: number }[] = [];
  for (const { path, role } of changes) {
    if (role !== 'code' || signal.aborted) continue;
    const neverRan = new Set(unexercised.find((file) => file.path === path)?.lines);
    for (const { rank, ...mutant } of await mutantsOf(path, texts.get(path) ?? {})) {
      // A hash spreads a small number of mutants over all the files and lines.
      const shuffle = createHash('sha256').update(`${path}:${mutant.line}`).digest().readUInt32BE() / 2 ** 32;
      keyed.push({ mutant, key: (neverRan.has(mutant.line) ? LONGEST_LINE : 0) + rank + shuffle });
    }
    await yieldToEvents();
  }
  return keyed.sort((a, b) => a.key - b.key).map(({ mutant }) => mutant);
}

function finderFor(path: string): SiteFinder | undefined {
  if (NOT_WRITTEN_BY_HAND.test(path)) return undefined;
  if (isJavaScript(path)) return javaScriptSites;
  return path.endsWith('.py') ? pythonSites : path.endsWith('.go') ? goSites : undefined;
}

async function mutantsOf(path: string, sides: Sides): Promise<Ranked[]> {
  const source = sides.after;
  // A file that is not UTF-8 could not be written back as it was.
  if (!source || source.includes('\ufffd') || GENERATED_MARK.test(source.slice(0, 1000))) return [];
  const sites = await finderFor(path)?.(path, source);
  if (!sites) return [];
  const changed = changedLines(sides);
  const unplaced = sites.filter(({ replacements }) => replacements.length > 0).sort((a, b) => b.from - a.from);
  let end = 0;
  return source.split('\n').flatMap((text, index) => {
    end += text.length + 1;
    const onLine: Site[] = [];
    while ((unplaced.at(-1)?.from ?? end) < end) onLine.push(unplaced.pop()!);
    if (!changed.has(index + 1) || text.length > LONGEST_LINE) return [];
    return inOrder(onLine).map(([site, replacement], rank) => ({
      path,
      line: index + 1,
      change: describeChange(source, site, replacement),
      apply: () => source.slice(0, site.from) + spaced(source, site, replacement) + source.slice(site.to),
      rank,
    }));
  });
}

function inOrder(onLine: Site[]): [Site, string][] {
  const specific = onLine.filter(({ kind }) => kind !== 'value');
  const sites = (specific.length > 0 ? specific : onLine).toSorted(
    (a, b) => SITE_KINDS.indexOf(a.kind) - SITE_KINDS.indexOf(b.kind),
  );
  return [0, 1].flatMap((round) =>
    sites.flatMap((site): [Site, string][] =>
      round < site.replacements.length ? [[site, site.replacements[round]!]] : [],
    ),
  );
}

/** Keeps a replacement from merging with its neighbours, as `a+-b` would become `a--b`, and `return-1` `return1`. */
function spaced(source: string, { from, to }: Site, replacement: string): string {
  const merges = (left = '', right = ''): boolean => /^(\w\w|[-+*/<>=!&|]{2})$/.test(left + right);
  if (replacement === '') return merges(source[from - 1], source[to]) ? ' ' : '';
  const before = merges(source[from - 1], replacement[0]) ? ' ' : '';
  return before + replacement + (merges(replacement.at(-1), source[to]) ? ' ' : '');
}

/** Such as "age >= 18 → age > 18". */
function describeChange(source: string, site: Site, replacement: string): string {
  const oneLine = (text: string): string => text.replace(/\s+/g, ' ').trim();
  const cut = (text: string): string => (text.length > SHOWN_CHARS ? `${text.slice(0, SHOWN_CHARS - 1)}…` : text);
  const original = cut(oneLine(source.slice(site.from, site.to)));
  if (site.kind === 'statement') return `removed ${original}`;
  const { from, to } = site.context ?? site;
  const half = SHOWN_CHARS / 2;
  const before =
    site.from - from > half ? `…${source.slice(site.from - half, site.from)}` : source.slice(from, site.from);
  const after = to - site.to > half ? `${source.slice(site.to, site.to + half)}…` : source.slice(site.to, to);
  return `${oneLine(before + original + after)} → ${oneLine(before + cut(oneLine(replacement)) + after)}`;
}
