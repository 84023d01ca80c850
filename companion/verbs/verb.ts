import type { z } from 'zod';
import type { Egress } from '../egress';
import type { Emit } from '../protocol/events';
import type { VerbDetail } from '../protocol/events/session';
import type { GuestLink } from '../protocol/guest';
import type { Handoff, HandoffRequest } from '../protocol/methods/handoff';
import type { Actor, Image, Question } from '../protocol/shapes';
import type { SessionState } from '../protocol/state';
import type { Images, Machine } from '../sandbox/vm/types';
import type { Terminals } from '../terminal';
import type { BranchSummary } from '../workspace/types';
import type { Delegation } from './delegation-types';

export interface FinishRequest {
  summary: string;
  verification?: { command: string; expected?: string };
  artifacts: string[];
  /** A verdict against the work stands at once. */
  givesUp?: boolean;
}

/** What a verb may use of its session. The parts that need the sandbox wait until it is ready. */
export interface VerbContext {
  by: Actor;
  /** True for any caller that has an agent's rights and gates. */
  isAgent: boolean;
  signal: AbortSignal;
  state(): SessionState;
  emit: Emit;
  /** Shows the present end of this call's output. It is not logged. */
  showOutput(tail: string): void;
  guest(): Promise<GuestLink>;
  /** Throws `refused` if a room's member who has not been granted root is behind this call. */
  requireRoot(): void;
  /** Lends a guest that is root in the same sandbox. Throws `refused` unless the session allows that. */
  asRoot<T>(use: (guest: GuestLink) => Promise<T>): Promise<T>;
  terminals(): Promise<Terminals>;
  /** Undefined unless the sandbox is a virtual machine. */
  machine(): Promise<Machine | undefined>;
  /** Resolves once the sandbox has gone down and is ready again. */
  restarted(): Promise<void>;
  images: Pick<Images, 'noteRequest'>;
  egress(): Egress;
  /** Resolves with undefined if nobody is there to answer. */
  ask(question: Omit<Question, 'id'>): Promise<string | undefined>;
  /** Throws `refused` unless the user says yes. */
  requireApproval(question: Omit<Question, 'id' | 'choices'>): Promise<void>;
  /** `made` is false if there was nothing to commit. */
  commit(message: string): Promise<BranchSummary & { made: boolean }>;
  delegation: Delegation;
  handoff(request: Omit<HandoffRequest, 'folder'>): Promise<Handoff>;
  finish(request: FinishRequest): Promise<VerbOutcome>;
}

export interface VerbOutcome {
  /** For programs: `sandporch call --json` prints it. */
  result: Record<string, unknown>;
  /** For models and people. A long one is cut in the middle. */
  text: string;
  detail?: VerbDetail;
  /** For callers that can see. It is not logged. */
  image?: Image;
}

export interface Verb<Schema extends z.ZodObject = z.ZodObject> {
  name: string;
  /** A model reads this at every step, so it is short. */
  description: string;
  schema: Schema;
  /**
   * `talk` touches only the conversation and the task list. `read` looks at the project or the web.
   * `run` runs or changes something: an agent needs a plan first, and a checkpoint follows.
   */
  right: 'talk' | 'read' | 'run';
  /** Whether a model should be offered it just now. The default is yes. It can be called either way. */
  offered?(state: SessionState): boolean;
  /** The shell command that these arguments would run. The guards and approvals read it. */
  commandOf?(args: z.output<Schema>): string | undefined;
  /** Throws a `SandporchError` to refuse. */
  handler(args: z.output<Schema>, context: VerbContext): VerbOutcome | Promise<VerbOutcome>;
}

/** Infers a verb's argument types from its schema. */
export function defineVerb<Schema extends z.ZodObject>(verb: Verb<Schema>): Verb {
  return verb;
}
