import { z } from 'zod';
import { PublishTarget, Revision } from '../options';
import { Published, Report } from '../report';
import { ChannelId, Environment, FileChange, InSession, Seq, Warning } from '../shapes';

const FileTransfer = InSession.extend({ path: z.string().min(1).max(4096), channel: ChannelId });
const Bytes = z.object({ bytes: z.number() });
const Applied = z.object({ files: z.array(z.string()), conflicts: z.array(z.string()), warnings: z.array(Warning) });
/** `paths` are files or folders, as `work.apply` takes them. */
const SomeFiles = InSession.extend({ paths: z.array(z.string()).max(1000).optional() });
const Checkpoint = z.object({ checkpoint: Seq });

/** A session's files and its result. All but `file.put`, `work.checkpoint` and `work.rewind` serve ended sessions. */
export const workMethods = {
  /** The caller writes the bytes to the channel and ends it. */
  'file.put': { params: FileTransfer, result: Bytes },
  /** The bytes arrive on the channel, which the caller must read while it waits. */
  'file.get': { params: FileTransfer, result: Bytes },
  /** One side of a change, as `file.get` sends it. The path is relative to the repository's root. */
  'work.file': { params: FileTransfer.extend({ side: z.enum(['start', 'latest']) }), result: Bytes },
  /** From the starting commit to the latest checkpoint. With `scan` false, it does not take a new one first. */
  'work.changes': { params: SomeFiles.extend({ scan: z.boolean().default(true) }), result: z.array(FileChange) },
  /** The same as a patch, or with `stat` as git's summary, on the channel. */
  'work.diff': { params: SomeFiles.extend({ channel: ChannelId, stat: z.boolean().optional() }), result: Bytes },
  'work.checkpoint': { params: InSession, result: Checkpoint },
  /** `to` is any event's number. The result is the checkpoint that undoes this rewind. */
  'work.rewind': { params: InSession.extend({ to: Seq }), result: Checkpoint },
  /**
   * Merges the base branch's new commits, or `from`. It waits for a resting agent to resolve any conflicts, and for
   * finished work to be proven again.
   */
  'work.update': {
    params: InSession.extend({ from: Revision.optional(), prove: z.boolean().optional(), env: Environment }),
    result: z.object({
      merged: z.string().optional(),
      conflicts: z.array(z.string()),
      outcome: Report.shape.outcome.optional(),
    }),
  },
  /** A conflict changes nothing and fails with `conflict`, unless `markers` is set. */
  'work.apply': {
    params: InSession.extend({
      files: z.array(z.string()).optional(),
      markers: z.boolean().default(false),
      /** Also gives what was applied before and has been taken out since. */
      again: z.boolean().default(false),
      /** Only says what would happen. */
      dryRun: z.boolean().default(false),
      env: Environment,
    }),
    /** `seq` is the number of its event, if it changed anything. */
    result: Applied.extend({ seq: Seq.optional() }),
  },
  /** Puts back what the last apply replaced. Edits made since are kept, and conflict as they do with `work.apply`. */
  'work.undoApply': {
    params: InSession.extend({
      /** Refuses unless the last apply is the one with this number. */
      seq: Seq.optional(),
      markers: z.boolean().default(false),
      dryRun: z.boolean().default(false),
    }),
    result: Applied,
  },
  /** Saves the artifacts into the folder `to`, and gives their absolute paths. */
  'work.download': { params: InSession.extend({ to: z.string() }), result: z.object({ files: z.array(z.string()) }) },
  'work.publish': {
    params: InSession.extend({ target: PublishTarget.default({}), env: Environment }),
    result: Published,
  },
};
