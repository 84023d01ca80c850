import { z } from 'zod';
import { ChannelId } from '../shapes';

/** Relative to the session's folder, or absolute. It must lead to somewhere inside the working copy. */
const AtPath = z.object({ path: z.string() });
/** `path` is the real one, relative to the working copy's root. */
const Found = z.object({ path: z.string().max(8192) });
const Size = z.number().nonnegative();
/** The first hunks of a unified diff. Absent for a binary file. */
const Changed = Found.extend({ diff: z.string().max(8192).optional() });

export const fileMethods = {
  /** Sends a whole file on the channel. */
  'file.send': { params: AtPath.extend({ channel: ChannelId }), result: Found.extend({ bytes: Size }) },
  /** Replaces a file with what arrives on the channel, once all of it has. */
  'file.receive': { params: AtPath.extend({ channel: ChannelId }), result: Found.extend({ bytes: Size }) },
  /**
   * `offset`, `size` and `next` are in bytes. A page never splits a character. With `lines`, it holds whole lines if the
   * first one fits, and `nextLine` is the first of those asked for that did not.
   */
  'file.read': {
    params: AtPath.extend({
      offset: Size,
      size: Size,
      lines: z.object({ first: Size, last: Size.optional() }).optional(),
    }),
    result: Found.extend({
      content: z.string(),
      binary: z.boolean(),
      bytes: Size,
      next: Size.optional(),
      line: Size.optional(),
      nextLine: Size.optional(),
    }),
  },
  'file.write': {
    params: AtPath.extend({ content: z.string(), append: z.boolean() }),
    result: Changed.extend({ bytes: Size }),
  },
  /** Each edit works on the result of the one before. If one fails, the file stays as it was. */
  'file.edit': {
    params: AtPath.extend({ edits: z.array(z.object({ old: z.string(), new: z.string(), replaceAll: z.boolean() })) }),
    result: Changed.extend({ replacements: Size, line: Size }),
  },
  'file.list': {
    params: AtPath,
    result: Found.extend({
      entries: z.array(z.object({ name: z.string(), type: z.enum(['file', 'dir', 'link', 'other']), bytes: Size })),
      omitted: Size,
    }),
  },
  /** The paths in its result are relative to the session's folder, so that they can be passed back. */
  'file.search': {
    params: AtPath.extend({
      pattern: z.string().optional(),
      glob: z.string().optional(),
      context: Size.optional(),
      caseSensitive: z.boolean().optional(),
    }),
    result: z.object({
      matches: z.array(
        z.object({
          path: z.string(),
          line: Size.optional(),
          text: z.string().optional(),
          /** The lines around it that no other match has. */
          before: z.array(z.string()).optional(),
          after: z.array(z.string()).optional(),
        }),
      ),
      truncated: z.boolean(),
      /** Files that were too large, or too slow with this pattern. */
      skipped: z.array(z.string()),
    }),
  },
};
