import { z } from 'zod';
import { ERROR_CODES } from './errors';
import { LIMITS } from './limits';
import { SANDBOX_KINDS } from './sandboxes';

export const Nothing = z.object({});
export const ChannelId = z.int().positive();
export const Seq = z.int().nonnegative();
export const FailureShape = z.object({ code: z.enum(ERROR_CODES), message: z.string() });

/** The caller's environment. It is held in memory and never logged. */
export const Environment = z.record(z.string(), z.string());
export type Environment = z.infer<typeof Environment>;

/** A session's id, name or unambiguous prefix. */
export const InSession = z.object({ session: z.string().min(1).max(200) });

/** Who did something: `owner`, `agent`, or `sandporch` itself. */
export const Actor = z.string();
export type Actor = z.infer<typeof Actor>;

export const SandboxKind = z.enum(SANDBOX_KINDS);
export type SandboxKind = z.infer<typeof SandboxKind>;

export const Task = z.object({
  id: z.int(),
  text: z.string(),
  status: z.enum(['pending', 'in_progress', 'done', 'blocked', 'skipped']),
  note: z.string().optional(),
});
export type Task = z.infer<typeof Task>;

/** `path` is relative to the repository's root. */
export const FileChange = z.object({ path: z.string(), status: z.enum(['added', 'modified', 'deleted']) });
export type FileChange = z.infer<typeof FileChange>;

export const HeldBack = z.object({ path: z.string(), reason: z.string() });
export type HeldBack = z.infer<typeof HeldBack>;

export const Warning = z.object({ code: z.string(), message: z.string(), files: z.array(z.string()).optional() });
export type Warning = z.infer<typeof Warning>;

export const CommandResult = z.object({
  /** Null after a time-out. Death by signal N gives 128+N. */
  exitCode: z.int().nullable(),
  output: z.string(),
  truncated: z.boolean(),
  timedOut: z.boolean(),
});
export type CommandResult = z.infer<typeof CommandResult>;

/** How much a model reasons, from the least to the most. */
export const Effort = z.enum(['none', 'minimal', 'low', 'medium', 'high', 'xhigh', 'max']);
export type Effort = z.infer<typeof Effort>;

/** `id` is `PROVIDER/NAME`. */
export const ModelChoice = z.object({
  id: z.string().min(1).max(4096),
  baseUrl: z.string().max(4096).optional(),
  contextTokens: z.int().positive().optional(),
  /** Which of OpenAI's two APIs to use. */
  api: z.enum(['responses', 'chat']).optional(),
  effort: Effort.optional(),
  /** USD per million tokens, in place of the list price. */
  price: z.strictObject({ input: z.number().min(0), output: z.number().min(0) }).optional(),
});
export type ModelChoice = z.infer<typeof ModelChoice>;

export const Image = z.object({ mediaType: z.enum(['image/png', 'image/jpeg']), base64: z.string() });
export type Image = z.infer<typeof Image>;

export const ModelInfo = z.object({ id: z.string(), label: z.string(), source: z.string() });
export type ModelInfo = z.infer<typeof ModelInfo>;

export const Usage = z.object({
  inputTokens: z.number(),
  outputTokens: z.number(),
  cachedTokens: z.number(),
  /** Absent where the price is not known. */
  costUsd: z.number().optional(),
});
export type Usage = z.infer<typeof Usage>;

export const Question = z.object({
  id: z.string(),
  topic: z.enum(['question', 'command', 'plan', 'network', 'settings', 'comment']),
  text: z.string(),
  /** The exact thing to approve, such as a command. */
  subject: z.string().optional(),
  /** Absent for a question that is answered in words. The last choice is the refusal. */
  choices: z.array(z.object({ id: z.string(), label: z.string() })).optional(),
});
export type Question = z.infer<typeof Question>;

export const Diagnosis = z.object({
  name: z.string(),
  /** `missing` stops the main job. `limited` costs only a feature. */
  status: z.enum(['ok', 'limited', 'missing']),
  detail: z.string(),
  fix: z.string().optional(),
});
export type Diagnosis = z.infer<typeof Diagnosis>;

export const Message = z.string().min(1).max(LIMITS.messageChars);
