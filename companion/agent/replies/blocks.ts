import { LIMITS } from '../../protocol/limits';
import { invocationsIn } from '../../system/invocations';
import { readableCommand } from '../../system/powershell';

const SHELLS = new Set(['sh', 'bash', 'shell', 'zsh']);
const WINDOWS_SHELLS = new Set([...SHELLS, 'powershell', 'pwsh', 'ps1']);
/** These hold prose, in which models quote code without lengthening the outer fence. */
const PROSE = new Set(['finish', 'ask']);
const OPENING = /^( *)(`{3,}|~{3,})\s*([\w-]*)[^`]*$/;
const MOST_INNER_FENCES = 40;
const PROBE = 'sandporch-end-of-script';

export interface Block {
  label: string;
  lines: string[];
  isClosed: boolean;
  /** It is for the session's shell. */
  isShell: boolean;
}

interface Fence {
  at: number;
  isBare: boolean;
}

/** A reply's fenced blocks, up to its second shell block, and the lines before the first of them. */
export function splitBlocks(text: string, isWindows = false): { blocks: Block[]; preamble: string[] } {
  const all = text.split(/\r?\n/);
  const blocks: Block[] = [];
  const preamble: string[] = [];
  let shells = 0;
  for (let at = 0; at < all.length && shells < 2; at++) {
    const [, indent = '', mark, name = ''] = OPENING.exec(all[at]?.slice(0, 200) ?? '') ?? [];
    if (!mark) {
      if (blocks.length === 0) preamble.push(all[at] ?? '');
      continue;
    }
    const label = name.toLowerCase();
    const from = at + 1;
    const linesUpTo = (end: number): string[] =>
      all.slice(from, end).map((line) => (line.startsWith(indent) ? line.slice(indent.length) : line));
    const fences = fencesIn(all, from, mark);
    const isShell = (isWindows ? WINDOWS_SHELLS : SHELLS).has(label);
    const end = isShell
      ? fences.find((fence) => fence.isBare && isWholeScript(linesUpTo(fence.at).join('\n'), isWindows))
      : PROSE.has(label)
        ? endOfProse(fences)
        : fences.find(({ isBare }) => isBare);
    at = end?.at ?? all.length;
    blocks.push({ label, lines: linesUpTo(at), isClosed: end !== undefined, isShell });
    if (isShell) shells++;
  }
  return { blocks, preamble };
}

/** The next lines that are fences of at least the length of `mark`. */
function fencesIn(lines: string[], from: number, mark: string): Fence[] {
  const fences: Fence[] = [];
  for (let at = from; at < lines.length && fences.length <= MOST_INNER_FENCES; at++) {
    const line = lines[at]?.trim() ?? '';
    if (line.startsWith(mark) && OPENING.test(line.slice(0, 200))) fences.push({ at, isBare: /^(`+|~+)$/.test(line) });
  }
  return fences;
}

/** Unlike in Markdown, a fence inside a string or a here-document ends nothing: half a script would be run. */
function isWholeScript(script: string, isWindows: boolean): boolean {
  // One that is too long or too involved is refused anyway.
  if (script.length > LIMITS.plainBlockBytes) return true;
  return (
    invocationsIn(readableCommand(`${script}\n\n${PROBE}`, isWindows))?.some(({ program }) => program === PROBE) ?? true
  );
}

function endOfProse(fences: Fence[]): Fence | undefined {
  for (let index = 0; index < fences.length; index += 2) {
    const [fence, next, afterNext] = fences.slice(index, index + 3);
    const opensInnerBlock = !fence?.isBare || (next?.isBare && afterNext?.isBare);
    if (!opensInnerBlock) return fence;
  }
  return fences.findLast(({ isBare }) => isBare);
}
