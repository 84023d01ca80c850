import type { Duplex } from 'node:stream';
import type { Emit, SessionEvent } from '../protocol/events';
import type { GuestLink } from '../protocol/guest';
import type { Options } from '../protocol/options';
import type { Actor, CommandResult, Environment } from '../protocol/shapes';

export interface CommandRequest {
  command: string;
  timeoutMs: number;
  /** Ends the command's processes. The call then rejects with `cancelled`. */
  signal: AbortSignal;
  /** The guest to run in. The default is the session's own. */
  guest?: GuestLink;
  /** Nobody will type: standard input is empty, and a read from the terminal gets the end of input. */
  noInput?: boolean;
  /** Its standard input, in place of the pane. */
  input?: Duplex;
  /** A file in the sandbox that is its standard input. */
  inputFile?: string;
  /** Called now and then with the present end of the cleaned output. */
  onOutput?(tail: string): void;
}

export interface Size {
  cols: number;
  rows: number;
}

export type Transport = NonNullable<Options['terminalTransport']>;

/** Text is typed as it is, and then the keys, which have tmux's names. */
export interface Typing {
  text?: string;
  keys?: string[];
}

export interface TerminalsConfig {
  /** Shown in the status line. */
  title: string;
  /** A private folder with a short path, for tmux's sockets. It may not exist yet. */
  socketDir: string;
  /** Where the built programs are. */
  distDir: string;
  /** The environment of the client that started the session, to find tmux by. */
  clientEnv: Environment;
  options: Pick<Options, 'terminalTransport' | 'allowClipboard'>;
  /** Resolves once the sandbox is up. tmux starts meanwhile. */
  guest: Promise<GuestLink>;
  /** How long the interactive shell's start may be delayed while nobody is attached. */
  shellDelayMs?: number;
  /** Starts a sandbox on a throwaway copy of the working copy as it is now. */
  fork(): Promise<{ guest: GuestLink; stop(): Promise<void> }>;
  emit: Emit;
  /** Calls the listener with the session's events so far and each later one, until the result is called. */
  followEvents(listener: (event: SessionEvent) => void): () => void;
  /** A person's command ended, so files may have changed. */
  onPersonCommand(command: string): void;
  /** The main pane's tmux server is gone. */
  onDied(cause: string): void;
}

/** What a session needs of its terminals. */
export interface SessionTerminals {
  /** Runs a command in the main pane, after those before it. `by` labels it there. */
  run(request: CommandRequest & { by: Actor }): Promise<CommandResult>;
  /** Ends every process that a command or a named terminal left running. The interactive shell stays. */
  stopBackground(): Promise<void>;
  /** Detaches viewers and ends the tmux servers. It may be called twice. */
  close(): Promise<void>;
}
