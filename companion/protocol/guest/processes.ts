import { z } from 'zod';
import { ChannelId, Nothing } from '../shapes';

const Size = { cols: z.int().positive(), rows: z.int().positive() };
/** A process is known by the channel that it was started with. */
const Process = z.object({ channel: ChannelId });

/**
 * `reading` is blocked on the terminal. `polling` waits for the terminal among other things, as a prompt does, but
 * also a server that listens for keys. `unknown` is where the system will not say.
 */
export const InputState = z.enum(['reading', 'polling', 'no', 'unknown']);
export type InputState = z.infer<typeof InputState>;

export const ProcessSpec = z.object({
  /** With none, an interactive shell. */
  command: z.string().optional(),
  /** Leaves pagers and editors as they are. Otherwise they are set not to wait. */
  interactive: z.boolean(),
  /** Spares it, and what it starts, from `process.stopAll`. */
  lasting: z.boolean(),
  /** Where it starts, relative to the session's folder. It must lie inside the working copy. */
  dir: z.string().optional(),
  /** The command reads this file, which may be `/dev/null`, in place of the terminal. */
  inputFile: z.string().optional(),
  ...Size,
});
export type ProcessSpec = z.infer<typeof ProcessSpec>;

export const processMethods = {
  /**
   * Runs a process on a pseudo-terminal of its own, and answers when it has exited. The channel carries its input, and
   * its output up to the exit. `background` says that something that it started still holds that terminal.
   */
  'process.run': {
    params: ProcessSpec.extend(Process.shape),
    result: z.object({ exitCode: z.int(), background: z.boolean() }),
  },
  /** Runs a command with the channel as its input and output. Closing the channel ends it with all that it started. */
  'process.pipe': {
    params: z.object({ command: z.string(), channel: ChannelId }),
    result: z.object({ exitCode: z.int(), errors: z.string().max(10_000) }),
  },
  /**
   * Makes a named pipe to give as an `inputFile`, and writes its path as a line on the channel. What arrives on the
   * channel goes into it. It answers once the channel is closed and the pipe is gone.
   */
  'process.feed': { params: z.object({ channel: ChannelId }), result: Nothing },
  'process.resize': { params: Process.extend(Size), result: Nothing },
  'process.inputState': { params: Process, result: InputState },
  /** Answers once the process and all that it started are gone. */
  'process.kill': { params: Process, result: Nothing },
  /** What its background jobs have printed since the last call. `skipped` counts the bytes that did not fit. */
  'process.laterOutput': {
    params: Process,
    result: z.object({ output: z.string().max(1 << 20), skipped: z.number(), running: z.boolean() }),
  },
  /** The same from a byte's `position` on, as far as it is kept, without using it up. */
  'process.peekLaterOutput': {
    params: Process.extend({ position: z.number() }),
    result: z.object({ output: z.string().max(1 << 20), position: z.number(), running: z.boolean() }),
  },
  'process.stopAll': { params: Nothing, result: Nothing },
  /** Fails as `process.run` would for this `dir`. */
  'process.checkDir': { params: z.object({ dir: z.string() }), result: Nothing },
};
