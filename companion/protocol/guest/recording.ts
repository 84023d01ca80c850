import { z } from 'zod';
import { ChannelId } from '../shapes';

/** Hooks in a sandbox write what the test runners report, while the commands between these two calls run. */
export const recordingMethods = {
  /** Writes files into a new folder outside the project, and changes the environment of later processes. */
  'recording.start': {
    params: z.object({
      files: z.record(z.string(), z.string()),
      /** Scripts that stand before a program on PATH. Each is written only if there is such a program. */
      shims: z.record(z.string(), z.string()),
      /**
       * Each value goes before the variable's present one, with `separator` between. `{dir}` is the new folder, and a
       * separator of `:` stands for the system's own in a list of paths.
       */
      prepend: z.array(z.object({ name: z.string(), value: z.string(), separator: z.string() })),
      /** One of `files`. Gradle's wrapper takes one only from its home, so host mode goes without it. */
      gradleInitScript: z.string(),
    }),
    result: z.object({}),
  },
  /** Restores the environment, and sends a `ReportFile` on each line of the channel. */
  'recording.finish': { params: z.object({ channel: ChannelId }), result: z.object({}) },
};

const Path = z.string().max(4096);
const Line = z.int().positive();
const Name = z.string().max(2000);
const TestIdentity = { runner: z.string().max(40), file: Path.optional(), suite: z.array(Name).max(100), title: Name };

export const ReportFile = z.discriminatedUnion('kind', [
  /** What one process's hook wrote: a `HookRecord` on each line. Times are in milliseconds, by the sandbox's clock. */
  z.object({ kind: z.literal('log'), text: z.string(), startedAt: z.number(), writtenAt: z.number() }),
  z.object({ kind: z.literal('pytestXml'), text: z.string() }),
  /** An XML file that was written in the project meanwhile. */
  z.object({ kind: z.literal('xml'), path: Path, text: z.string(), writtenAt: z.number() }),
  /** The project's source files in the languages whose reports name a class and no file. */
  z.object({ kind: z.literal('classFiles'), paths: z.array(Path) }),
]);
export type ReportFile = z.infer<typeof ReportFile>;

/** Paths are relative to the repository's root. */
export const HookRecord = z.discriminatedUnion('type', [
  z.object({
    type: z.literal('test'),
    ...TestIdentity,
    line: Line.optional(),
    status: z.enum(['passed', 'failed', 'skipped']),
    message: z.string().optional(),
    wholeFile: z.literal(true).optional(),
  }),
  /** This test, which another record may call passed, passes by failing. */
  z.object({ type: z.literal('expectedFailure'), ...TestIdentity }),
  /** A line that any record has in `ran` did run. */
  z.object({ type: z.literal('lines'), file: Path, ran: z.array(Line), missed: z.array(Line) }),
  /** The lines that hold code, of a file that was measured. JavaScript's are found on the host. */
  z.object({ type: z.literal('executable'), file: Path, lines: z.array(Line) }),
  /** This file may have run unobserved. */
  z.object({ type: z.literal('unmeasured'), file: Path }),
  /** Built code ran from this folder, and nothing tells from which sources it was made. */
  z.object({ type: z.literal('unmappedBuild'), folder: Path }),
  /** A Node process's coverage so far has been written. After the last one, if not `final`, it was killed. */
  z.object({ type: z.literal('nodeCoverage'), final: z.boolean() }),
  z.object({ type: z.literal('patched'), name: z.string().max(200) }),
  z.object({ type: z.literal('exit'), file: Path, line: Line, main: Path.optional() }),
]);
export type HookRecord = z.infer<typeof HookRecord>;

/** What the hooks read from `settings.json` in their folder. */
export interface HookSettings {
  root: string;
  coverageOf: string[];
  only?: string[];
  /** What PYTEST_ADDOPTS was given. */
  pytestFallback: string;
}
