import type { GuestFacts } from '../protocol/guest';
import type { GivenFile, PictureType } from '../protocol/attachments';
import type { Emit, EventOf, SessionEvent } from '../protocol/events';
import type { Peer } from '../protocol/link/peer';
import type { ClientMethods } from '../protocol/methods/client';
import type { VerbInfo } from '../protocol/methods/session';
import type { Environment } from '../protocol/shapes';
import type { SessionState } from '../protocol/state';
import type { Live } from '../protocol/update';

export type EditorWindow = Pick<Peer<ClientMethods>, 'request' | 'openChannel'>;

/** The connected windows that can serve the editor's own models. */
export interface EditorWindows {
  current(): EditorWindow | undefined;
  /** Resolves once there is one. */
  wait(signal: AbortSignal): Promise<EditorWindow>;
}

/** Live facts for the prompt. Those that come from the sandbox are absent until it is up. */
export interface PromptFacts {
  dir: string;
  system?: string;
  /** Known from the start. */
  isWindows?: boolean;
  windows?: GuestFacts['windows'];
  tools?: string[];
  network: string;
  /** What the sandbox refuses that a command would not expect. */
  rules?: string;
  /** The project's instruction files and a list of its skills. */
  instructions?: string;
}

export interface Image {
  mediaType: PictureType;
  base64: string;
}

/** The files that come with people's messages. */
export interface MessageFiles {
  /** Logs a `message.files` for each message to the agent that lacks one. It may wait for the sandbox. */
  deliver(signal: AbortSignal): Promise<void>;
  /** One message's files. Nothing is logged. */
  read(message: EventOf<'message'>, signal: AbortSignal): Promise<GivenFile[]>;
  base64Of(id: string): string | undefined;
}

export interface Reservation {
  usd: number;
  release(): void;
}

/** A session's share of a cost limit that other sessions may draw on too. */
export interface Account {
  readonly hasLimit: boolean;
  /** Sets money aside for one request. It waits for requests under way, and throws if `least` is not left. */
  reserve(usd: { least: number; most: number }, signal: AbortSignal): Promise<Reservation>;
  /** Tells the sessions above this one what a reply cost. */
  charge(usd: number): void;
}

/** What an agent may use of its session. Its model and limits are in `state().options`, and may change. */
export interface AgentContext {
  state(): SessionState;
  /** The whole log. The array only ever grows. */
  events(): readonly SessionEvent[];
  /** Resolves as soon as the state satisfies the condition. */
  until(condition: (state: SessionState) => boolean, signal: AbortSignal): Promise<void>;
  emit: Emit;
  show(live: Live): void;
  /** Holds the providers' keys. */
  env(): Environment;
  facts(): PromptFacts;
  editors: EditorWindows;
  /** Absent where the session's owner does not pay for the model. */
  account?: Account;
  files?: MessageFiles;
  /** The verbs to offer at this step. */
  verbs(): VerbInfo[];
  /**
   * Calls a verb as the agent, through every gate, and logs it. An unknown verb, wrong arguments, a refusal or a
   * cancellation is a result with `ok` false. `finished` is true once a `finish` has been accepted.
   * An `image` is shown to a model that can see, until newer ones replace it. It is not logged.
   */
  call(
    call: { id: string; verb: string; args: unknown },
    signal: AbortSignal,
  ): Promise<{ ok: boolean; text: string; finished: boolean; image?: Image }>;
}
