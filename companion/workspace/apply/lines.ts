import { diffArrays } from 'diff';
import type { Sides } from '../git/merge';

/** Comparing takes time by the square of this. */
const MOST_EDITS = 2000;

/** Replaces the base's lines from `start` up to `end`. */
interface Hunk {
  start: number;
  end: number;
  lines: string[];
}

/**
 * A three-way merge in which changes to neighbouring lines do not conflict, as they do in git's. Undefined if both sides
 * changed one line, unless `theirsWin`.
 */
export function mergeLines(sides: Sides<Buffer>, { theirsWin = false } = {}): Buffer | undefined {
  if (Object.values(sides).some(isBinary)) return undefined;
  const base = linesOf(sides.base);
  const [yours, theirs] = [hunksBetween(base, linesOf(sides.yours)), hunksBetween(base, linesOf(sides.theirs))];
  if (!yours || !theirs) return undefined;
  const hunks = [...theirs];
  for (const hunk of yours) {
    const rival = theirs.find((other) => overlap(hunk, other));
    if (!rival) hunks.push(hunk);
    else if (!theirsWin && JSON.stringify(rival) !== JSON.stringify(hunk)) return undefined;
  }
  const parts: string[][] = [];
  let at = 0;
  for (const { start, end, lines } of hunks.sort((a, b) => a.start - b.start || a.end - b.end)) {
    parts.push(base.slice(at, start), lines);
    at = end;
  }
  const merged = [...parts, base.slice(at)].flat();
  // A last line that had no end would swallow the next.
  return merged.slice(0, -1).every((line) => line.endsWith('\n')) ? asBytes(merged) : undefined;
}

/** Gives `text` the line ends of `model`. A line that both have keeps its own, and a new one takes the usual one. */
export function withLineEndsOf(model: Buffer, text: Buffer): Buffer {
  if (isBinary(model) || isBinary(text) || !model.includes('\n')) return text;
  const [modelLines, lines] = [linesOf(model), linesOf(text).map(withLf)];
  const crlf = modelLines.filter((line) => line.endsWith('\r\n')).length;
  const lf = modelLines.filter((line) => line.endsWith('\n')).length - crlf;
  const ended = crlf > lf ? lines.map((line) => line.replace(/\n$/, '\r\n')) : lines;
  const shared = crlf > 0 && lf > 0 ? sharedLines(modelLines.map(withLf), lines) : [];
  for (const [inModel, inText] of shared ?? []) ended[inText] = modelLines[inModel]!;
  return asBytes(ended);
}

export function differOnlyInLineEnds(a: Buffer, b: Buffer): boolean {
  const [one, other] = [a, b].map((text) => text.toString('latin1').replaceAll('\r\n', '\n'));
  return one === other;
}

/** The lines that `text` has and `other` lacks, sorted. */
export function extraLines(text: Buffer, other: Buffer): string[] {
  const counts = new Map<string, number>();
  for (const line of linesOf(other)) counts.set(line, (counts.get(line) ?? 0) + 1);
  const isExtra = (line: string): boolean => counts.set(line, (counts.get(line) ?? 0) - 1).get(line)! < 0;
  return linesOf(text).filter(isExtra).sort();
}

function hunksBetween(base: string[], side: string[]): Hunk[] | undefined {
  const shared = sharedLines(base, side);
  if (!shared) return undefined;
  const hunks: Hunk[] = [];
  let [start, from] = [0, 0];
  for (const [end, to] of [...shared, [base.length, side.length] as const]) {
    const lines = side.slice(from, to);
    // As many lines as before: each stands for the one in its place.
    if (lines.length === end - start)
      lines.forEach((line, at) => hunks.push({ start: start + at, end: start + at + 1, lines: [line] }));
    else hunks.push({ start, end, lines });
    [start, from] = [end + 1, to + 1];
  }
  return hunks;
}

/** Pairs of positions. Lines that only one side has are left out first, which makes long additions cheap. */
function sharedLines(a: string[], b: string[]): (readonly [number, number])[] | undefined {
  const alsoIn = (lines: string[], others: Set<string>): number[] =>
    [...lines.keys()].filter((at) => others.has(lines[at]!));
  const [inA, inB] = [alsoIn(a, new Set(b)), alsoIn(b, new Set(a))];
  const [left, right] = [inA.map((at) => a[at]!), inB.map((at) => b[at]!)];
  const runs = diffArrays(left, right, { maxEditLength: MOST_EDITS });
  let [atA, atB] = [0, 0];
  return runs?.flatMap(({ added, removed, count }) => {
    if (added) atB += count;
    if (removed) atA += count;
    return added || removed ? [] : Array.from({ length: count }, () => [inA[atA++]!, inB[atB++]!] as const);
  });
}

/** Two insertions at one place do too, since nothing says which comes first. */
function overlap(a: Hunk, b: Hunk): boolean {
  return (a.start < b.end && b.start < a.end) || (a.start === b.start && a.end === b.end);
}

function linesOf(text: Buffer): string[] {
  return text.toString('latin1').match(/[^\n]*\n|[^\n]+/g) ?? [];
}

function asBytes(lines: string[]): Buffer {
  return Buffer.from(lines.join(''), 'latin1');
}

function withLf(line: string): string {
  return line.replace(/\r\n$/, '\n');
}

function isBinary(content: Buffer): boolean {
  return content.includes(0);
}
