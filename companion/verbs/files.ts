import { posix } from 'node:path';
import { z } from 'zod';
import { SandporchError } from '../protocol/errors';
import { LIMITS } from '../protocol/limits';
import type { SessionState } from '../protocol/state';
import { defineVerb, type VerbContext, type VerbOutcome } from './verb';

/** A page and its note fit in what a model reads of one result, so none of it is cut. */
const AGENT_PAGE_BYTES = LIMITS.resultTextBytes - 512;
const OWNER_PAGE_BYTES = 1024 * 1024;

const Path = z.string().min(1).max(4096);

/**
 * A path as the guest must be given it. In host mode the copy is not at the project's own path, so an absolute path
 * into the project is made relative, and then means the copy in every kind of sandbox.
 */
export function guestPath(path: string, { root, dir }: Pick<SessionState, 'root' | 'dir'>): string {
  if (path !== root && !path.startsWith(`${root}/`)) return path;
  const up = posix.relative(dir, root);
  return up === '' ? path.slice(root.length).replace(/^\/+/, '') || '.' : up + path.slice(root.length);
}

function refuseLongWrite(content: string, context: VerbContext, advice: string): void {
  const limit = context.state().options.maxWriteBytes ?? LIMITS.agentWriteBytes;
  const bytes = Buffer.byteLength(content);
  if (!context.isAgent || bytes <= limit) return;
  throw new SandporchError(
    'too-large',
    `Nothing was written: that is ${bytes} bytes, and one write holds at most ${limit}. ${advice}`,
  );
}

async function write(
  path: string,
  content: string,
  append: boolean,
  context: VerbContext<'guest'>,
): Promise<VerbOutcome<{ path: string; bytes: number }>> {
  refuseLongWrite(content, context, 'Send the first part, then append the rest in parts with append_file.');
  const request = { path: guestPath(path, context.state()), content, append };
  const { diff, ...result } = await context.guest.request('file.write', request, context.signal);
  const text = append ? `Appended to ${path}, now ${result.bytes} bytes.` : `Wrote ${path}, ${result.bytes} bytes.`;
  return { result, text, detail: { path: result.path, diff } };
}

const readFile = defineVerb({
  name: 'read_file',
  description: 'Read a text file. A long one comes in pages: offset and size are in bytes.',
  schema: z.object({ path: Path, offset: z.int().min(0).optional(), size: z.int().min(1).optional() }),
  right: 'read',
  needs: ['guest'],
  essential: true,
  async handler({ path, offset = 0, size = Infinity }, context) {
    const page = { offset, size: Math.min(size, context.isAgent ? AGENT_PAGE_BYTES : OWNER_PAGE_BYTES) };
    const request = { path: guestPath(path, context.state()), ...page };
    const result = await context.guest.request('file.read', request, context.signal);
    const { content, binary, bytes, next } = result;
    let text = content;
    if (binary) text = `${path} is binary, ${bytes} bytes. Look at it with a command such as file or od.`;
    else if (bytes === 0) text = `${path} is empty.`;
    else if (content === '') text = `${path} has only ${bytes} bytes. Use a lower offset.`;
    else if (next !== undefined) text += `\n[${path} has ${bytes} bytes. Read on with offset ${next}.]`;
    return { result, text, detail: { path: result.path } };
  },
});

const writeFile = defineVerb({
  name: 'write_file',
  description: 'Create or replace a file, and its folders. Write a long file in parts, with append_file.',
  schema: z.object({ path: Path, content: z.string() }),
  right: 'run',
  needs: ['guest'],
  essential: true,
  handler: ({ path, content }, context) => write(path, content, false, context),
});

const appendFile = defineVerb({
  name: 'append_file',
  description: 'Add text to the end of a file.',
  schema: z.object({ path: Path, content: z.string() }),
  right: 'run',
  needs: ['guest'],
  essential: true,
  handler: ({ path, content }, context) => write(path, content, true, context),
});

const editFile = defineVerb({
  name: 'edit_file',
  description: 'Replace the exact text old with new in a file. It must be there once, unless replace_all is set.',
  schema: z.object({ path: Path, old: z.string(), new: z.string(), replace_all: z.boolean().optional() }),
  right: 'run',
  needs: ['guest'],
  essential: true,
  async handler({ path, old, new: fresh, replace_all: replaceAll = false }, context) {
    refuseLongWrite(fresh, context, 'Make several smaller edits, or append with append_file.');
    const request = { path: guestPath(path, context.state()), old, new: fresh, replaceAll };
    const { diff, ...result } = await context.guest.request('file.edit', request, context.signal);
    const where = result.replacements > 1 ? `in ${result.replacements} places, from` : 'at';
    return { result, text: `Edited ${path} ${where} line ${result.line}.`, detail: { path: result.path, diff } };
  },
});

const listDir = defineVerb({
  name: 'list_dir',
  description: "List a folder. The default is the project's root.",
  schema: z.object({ path: z.string().max(4096).optional() }),
  right: 'read',
  needs: ['guest'],
  essential: true,
  async handler({ path = '.' }, context) {
    const result = await context.guest.request('file.list', { path: guestPath(path, context.state()) }, context.signal);
    const lines = result.entries.map(
      ({ name, type, bytes }) =>
        name + { file: ` (${bytes} bytes)`, dir: '/', link: ' (link)', other: ' (not a regular file)' }[type],
    );
    if (result.omitted > 0) lines.push(`[${result.omitted} more. Use search_files with a glob.]`);
    return { result, text: lines.join('\n') || 'The folder is empty.' };
  },
});

const searchFiles = defineVerb({
  name: 'search_files',
  description: 'Find a regular expression in file names and contents, or files by a glob such as *.ts, or both.',
  schema: z.object({
    pattern: z.string().max(1000).optional(),
    glob: z.string().max(1000).optional(),
    path: z.string().max(4096).optional(),
  }),
  right: 'read',
  needs: ['guest'],
  essential: true,
  async handler({ pattern, glob, path = '.' }, context) {
    if (!pattern && !glob) {
      throw new SandporchError('invalid-arguments', 'Give a pattern or a glob, as in {"pattern": "TODO"}.');
    }
    const request = { path: guestPath(path, context.state()), pattern, glob: glob && guestPath(glob, context.state()) };
    const result = await context.guest.request('file.search', request, context.signal);
    const lines = result.matches.map((match) =>
      match.line ? `${match.path}:${match.line}:${match.text}` : match.path,
    );
    if (lines.length === 0) lines.push('No match. Ignored folders are searched only if path names them.');
    if (result.truncated) lines.push('[The search stopped early. Narrow the pattern, glob or path.]');
    if (result.skipped.length > 0) lines.push(`[Too large or slow to search: ${result.skipped.join(', ')}]`);
    return { result, text: lines.join('\n') };
  },
});

export const fileVerbs = [readFile, writeFile, appendFile, editFile, listDir, searchFiles];
