import { posix } from 'node:path';
import { z } from 'zod';
import { SandporchError } from '../protocol/errors';
import { LIMITS } from '../protocol/limits';
import type { SessionState } from '../protocol/state';
import { describePage, describeSearch } from './file-text';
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
  description: 'Read a text file, or some of its lines. The number and bar before each line are not part of the file.',
  schema: z
    .object({
      path: Path,
      start_line: z.int().min(1).optional(),
      end_line: z.int().min(1).optional().describe('Inclusive'),
      offset: z.int().min(0).optional().describe('In bytes, for a file with very long lines'),
      size: z.int().min(1).optional().describe('In bytes'),
    })
    .refine(
      ({ start_line, end_line, offset, size }) =>
        (start_line ?? end_line) === undefined || (!offset && size === undefined),
      'Give start_line and end_line, or offset and size, but not both.',
    )
    .refine(({ start_line = 1, end_line = Infinity }) => start_line <= end_line, 'end_line is before start_line.'),
  right: 'read',
  needs: ['guest'],
  essential: true,
  async handler({ path, start_line: first, end_line: last, offset = 0, size }, context) {
    const byLines = (first ?? last) !== undefined || (context.isAgent && offset === 0 && size === undefined);
    const request = {
      path: guestPath(path, context.state()),
      offset,
      size: Math.min(size ?? Infinity, context.isAgent ? AGENT_PAGE_BYTES : OWNER_PAGE_BYTES),
      lines: byLines ? { first: first ?? 1, last } : undefined,
    };
    const result = await context.guest.request('file.read', request, context.signal);
    return { result, text: describePage(path, result, context.isAgent), detail: { path: result.path } };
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

const Edit = z.object({ old: z.string(), new: z.string(), replace_all: z.boolean().optional() });

const editFile = defineVerb({
  name: 'edit_file',
  description:
    'Replace the exact text old with new in a file. It must be there once, unless replace_all is set. ' +
    'For several changes to the file, pass edits instead: they apply in order, all or none.',
  schema: z
    .object({ path: Path, ...Edit.partial().shape, edits: z.array(Edit).max(LIMITS.editsPerCall).optional() })
    .refine(
      (args) => (args.edits?.length ? !args.old && !args.new : args.old !== undefined && args.new !== undefined),
      'Give old and new, or else edits.',
    ),
  right: 'run',
  needs: ['guest'],
  essential: true,
  async handler({ path, edits: given, old = '', new: fresh = '', replace_all: all = false }, context) {
    const edits = (given?.length ? given : [{ old, new: fresh }]).map(({ replace_all: replaceAll = all, ...edit }) => ({
      ...edit,
      replaceAll,
    }));
    refuseLongWrite(
      edits.map((edit) => edit.new).join(''),
      context,
      'Make several smaller edits, or append with append_file.',
    );
    const request = { path: guestPath(path, context.state()), edits };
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
    context: z.int().min(0).max(LIMITS.searchContextLines).optional().describe('Lines to show around each match'),
    case_sensitive: z.boolean().optional().describe('Default: only if the pattern has a capital'),
  }),
  right: 'read',
  needs: ['guest'],
  essential: true,
  async handler({ pattern, glob, path = '.', context: around, case_sensitive: caseSensitive }, context) {
    if (!pattern && !glob) {
      throw new SandporchError('invalid-arguments', 'Give a pattern or a glob, as in {"pattern": "TODO"}.');
    }
    const request = {
      path: guestPath(path, context.state()),
      pattern,
      glob: glob && guestPath(glob, context.state()),
      context: around,
      caseSensitive,
    };
    const result = await context.guest.request('file.search', request, context.signal);
    return { result, text: describeSearch(result) };
  },
});

export const fileVerbs = [readFile, writeFile, appendFile, editFile, listDir, searchFiles];
