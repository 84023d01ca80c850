import type { Duplex } from 'node:stream';
import type { z } from 'zod';
import type { Emit } from '../protocol/events';
import type { VerbDetail } from '../protocol/events/session';
import type { HostGrant } from '../protocol/options';
import type { Actor, Image } from '../protocol/shapes';
import type { SessionState } from '../protocol/state';
import type { ServiceName, Services } from './services';

export type Fields = Record<string, unknown>;

/** What every verb is given: who calls, and the session's state and log. */
export interface CallContext {
  by: Actor;
  /** True for any caller that has an agent's rights and gates. */
  isAgent: boolean;
  signal: AbortSignal;
  /** Bytes that the caller sends along, for a command's standard input. */
  input?: Duplex;
  state(): SessionState;
  emit: Emit;
  /** Shows the latest part of this call's output. It is not logged. */
  showOutput(tail: string): void;
}

/** The context of a verb that lists `Needs`. */
export type VerbContext<Needs extends ServiceName = never> = CallContext & Pick<Services, Needs>;

export interface VerbOutcome<Result extends object = object> {
  /** For programs: `sandporch call --json` prints it. */
  result: Result;
  /** For models and people. A long one is cut in the middle. */
  text: string;
  detail?: VerbDetail;
  /** For callers that can see. It is not logged. */
  image?: Image;
}

export interface Verb<
  Name extends string = string,
  Schema extends z.ZodType<Fields> = z.ZodType<Fields>,
  Needs extends ServiceName = ServiceName,
  Result extends object = object,
> {
  name: Name;
  /** A model reads this at every step, so it is short. */
  description: string;
  /** What it reads instead in a Windows session. */
  windowsDescription?: string;
  schema: Schema;
  /**
   * `talk` touches only the conversation and the task list. `read` looks at the project or the web.
   * `run` runs or changes something: an agent needs a plan first, and a checkpoint follows.
   */
  right: 'talk' | 'read' | 'run';
  /** The services that the handler uses. They are ready when it is called. */
  needs?: readonly Needs[];
  /** Offered even to a model whose context is too small for the whole list. */
  essential?: boolean;
  /** It only records work, so calling it is not enough to be allowed to `finish`. */
  bookkeeping?: boolean;
  /** Whether a model should be offered it just now. The default is yes. It can be called either way. */
  offered?(state: SessionState, grants: readonly HostGrant[]): boolean;
  /** The shell command that these arguments would run. The guards and approvals read it. */
  commandOf?(args: z.output<Schema>): string | undefined;
  /** Why the user must approve each call by an agent, unless the session never asks. */
  approvalReason?: string;
  /** Whether a call of a `run` verb with these arguments only reads, and so needs no plan. */
  onlyReads?(args: z.output<Schema>): boolean;
  /** Throws a `SandporchError` to refuse. */
  handler(
    args: z.output<Schema>,
    context: VerbContext<NoInfer<Needs>>,
  ): VerbOutcome<Result> | Promise<VerbOutcome<Result>>;
}

/** Infers the arguments from `schema`, the context from `needs` and the result from `handler`. */
export function defineVerb<
  const Name extends string,
  Schema extends z.ZodType<Fields>,
  Result extends object,
  Needs extends ServiceName = never,
>(verb: Verb<Name, Schema, Needs, Result>): Verb<Name, Schema, Needs, Result> {
  return verb;
}
