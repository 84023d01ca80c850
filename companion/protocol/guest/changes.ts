import { z } from 'zod';
import { ChannelId, Nothing } from '../shapes';

const OnChannel = z.object({ channel: ChannelId });
/** `leftOut` are paths that the guest's disk cannot hold. */
const Received = z.object({ leftOut: z.array(z.string().max(8192)).optional() });

export const WatchRules = z.object({
  /** Paths that are never part of the work, such as copied dependencies. */
  skip: z.array(z.string()),
  /** The user's ignore rules from outside the project's files. */
  excludes: z.string(),
});
export type WatchRules = z.infer<typeof WatchRules>;

/**
 * Files travel on channels as records (see `files/records.ts`). A baseline says how the copy's files looked before any
 * command ran. The host only keeps it, to hand to a later guest.
 */
export const changeMethods = {
  /** Fills an empty project folder from a gzipped tree (see `files/tree.ts`). */
  'changes.receiveCopy': { params: OnChannel, result: Received },
  /** Lays such a tree over the home folder. */
  'changes.receiveHome': { params: OnChannel, result: Received },
  /** Watches an untouched copy, and sends its baseline. */
  'changes.begin': { params: OnChannel.extend(WatchRules.shape), result: Nothing },
  /** Watches a used copy. It reads the baseline, the paths to report whatever their state, and those never to ignore. */
  'changes.resume': { params: OnChannel.extend(WatchRules.shape), result: Nothing },
  /** Answers once a file may have changed since the last `changes.look`. Where that cannot be told, at once. */
  'changes.wait': { params: Nothing, result: Nothing },
  /** Finds what changed since the last `changes.send`. */
  'changes.look': { params: z.object({ full: z.boolean() }), result: z.object({ found: z.boolean() }) },
  /** With `inPieces`, a file that is too large for the branch goes on in `more` records. */
  'changes.send': { params: OnChannel.extend({ inPieces: z.boolean().optional() }), result: Nothing },
  /** Writes and deletes the files that it reads. */
  'changes.write': { params: OnChannel, result: Nothing },
  /** Sends these files and folders, ignored or not. */
  'changes.export': { params: OnChannel.extend({ paths: z.array(z.string()) }), result: Nothing },
};
