// What a model reads of the file verbs' results.
import type { GuestMethods } from '../protocol/guest';
import type { Result } from '../protocol/link/methods';

export function describePage(path: string, page: Result<GuestMethods, 'file.read'>, isNumbered: boolean): string {
  const { content, binary, bytes, next, line, nextLine } = page;
  if (binary) return `${path} is binary, ${bytes} bytes. Look at it with a command such as file or od.`;
  if (bytes === 0) return `${path} is empty.`;
  if (content === '') return `${path} has only ${bytes} bytes. Use a lower offset.`;
  const text = isNumbered && line !== undefined ? numbered(content, line) : content;
  if (nextLine !== undefined) return `${text}\n[${path} has ${bytes} bytes. Read on with start_line ${nextLine}.]`;
  // Lines that end before the file does are all that was asked for.
  if (next === undefined || (line !== undefined && content.endsWith('\n'))) return text;
  return `${text}\n[${path} has ${bytes} bytes. Read on with offset ${next}.]`;
}

function numbered(content: string, first: number): string {
  const lines = content.replace(/^\uFEFF|\r?\n$/g, '').split(/\r?\n/);
  return lines.map((line, index) => `${first + index}|${line}`).join('\n');
}

/** In grep's form: a colon marks a match, a dash a line beside one, and `--` a gap. */
export function describeSearch({ matches, truncated, skipped }: Result<GuestMethods, 'file.search'>): string {
  const lines = matches.flatMap(({ path, line, text, before, after = [] }, index) => {
    if (line === undefined) return path;
    const first = line - (before?.length ?? 0);
    const previous = matches[index - 1];
    const follows = previous?.path === path && (previous.line ?? 0) + (previous.after?.length ?? 0) + 1 >= first;
    return [
      ...(before && previous && !follows ? ['--'] : []),
      ...(before ?? []).map((near, at) => `${path}-${first + at}-${near}`),
      `${path}:${line}:${text}`,
      ...after.map((near, at) => `${path}-${line + 1 + at}-${near}`),
    ];
  });
  if (lines.length === 0) lines.push('No match. Ignored folders are searched only if path names them.');
  if (truncated) lines.push('[The search stopped early. Narrow the pattern, glob or path.]');
  if (skipped.length > 0) lines.push(`[Too large or slow to search: ${skipped.join(', ')}]`);
  return lines.join('\n');
}
