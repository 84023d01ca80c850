import type { SandporchError } from '../protocol/errors';
import type { GuestConfig, GuestFacts, GuestLink } from '../protocol/guest';
import type { StoreName } from '../protocol/guest/stores';
import type { Transport } from '../protocol/link/transport';
import type { Options, ResourceLimits } from '../protocol/options';
import type { Diagnosis, Environment, SandboxKind, Warning } from '../protocol/shapes';
import type { Images, Machine } from './vm/types';

/** What the backends need to know of this installation. */
export interface SandboxHost {
  /** Holds the guest helper's bundle and node-pty's binaries. */
  distDir: string;
  /** The backends' own storage, such as runtimes and images. */
  cacheDir: string;
  /** Virtual machines' images. */
  imagesDir: string;
  /** Private, with a path short enough for sockets. */
  runDir: string;
  /** Tells this home's sandboxes from those of any other companion. */
  homeId: string;
  /** Sandporch's state, settings and sockets. No sandbox may see them, even through a folder that it is given. */
  hiddenPaths: string[];
}

export interface SandboxSpec {
  /** Unique in this home. Letters, digits and hyphens. */
  id: string;
  kind: SandboxKind;
  /** A backend may put the sandboxes of one session on one machine. */
  session: string;
  /** `main` is the session's own. The others, such as those of checks, are short-lived. */
  role: 'main' | 'other';
  /** The working copy on the host. */
  copyDir: string;
  /** If the copy is still being filled, resolves once it is complete. `launch` waits for it. */
  filled?: Promise<unknown>;
  /** Where the copy appears inside: the project's own path. */
  root: string;
  /** Where commands start: `root`, or a folder in it. */
  dir: string;
  /** A folder on the host for the sandbox's home and temporary files. `launch` empties it and `stop` removes it. */
  scratchDir: string;
  /** Folders that the copy's `.git` borrows objects from. They appear read-only, and its alternates are pointed there. */
  objectDirs: string[];
  /** For a guest that cannot see `objectDirs`: gives a folder to lay over the copy's `.git`, with its history. */
  packHistory?(): Promise<string | undefined>;
  /** The installed dependencies in the copy, from its top. No commit holds them, so they are the user's own. */
  dependencies?(): Promise<string[] | undefined>;
  /** Puts files in a folder that becomes the private home. It is called before any command, and never in host mode. */
  fillHome?(homeDir: string, programs?: string[]): Promise<StoreName[] | undefined>;
  options: Pick<
    Options,
    | 'image'
    | 'build'
    | 'allowRoot'
    | 'limits'
    | 'readOnly'
    | 'env'
    | 'acceptOpenNetwork'
    | 'kubernetes'
    | 'multipass'
    | 'hostPorts'
    | 'ports'
  >;
  /** The environment of the client that started the session. Only an allow-list of it gets in. */
  clientEnv: Environment;
  onProgress(text: string): void;
  signal: AbortSignal;
}

export interface Sandbox {
  guest: GuestLink;
  facts: GuestFacts;
  /** The folder where commands start, as the guest sees it. */
  dir: string;
  /** True if it works on a copy that was sent to it, so that the host's does not change. */
  ownCopy: boolean;
  /** What was asked for and does not hold here, such as a limit. */
  warnings: Warning[];
  /**
   * Runs `use` with a second helper that is root in the same sandbox. Afterwards its processes end, and its files
   * in the project are given to the user. Throws `refused` where root is not allowed.
   */
  asRoot<T>(use: (guest: GuestLink) => Promise<T>): Promise<T>;
  /** Present if it is a virtual machine. */
  machine?: Machine;
  /**
   * From this call on, a sandbox that can restart does so instead of dying. The listener is called as soon as the guest
   * is lost. Once its promise resolves, `guest` leads to a new helper, which knows nothing of the old one.
   */
  onRestart(listener: (restart: Promise<Restart>) => void): void;
  /** Resolves with the cause, in words for the user, if the sandbox dies before `stop`. */
  died: Promise<string>;
  /** Ends every process in it and removes what it made. It may be called twice. */
  stop(): Promise<void>;
}

export interface Restart {
  /** Why, for people. */
  cause: string;
  /** False if the latest writes may not have reached its disk. */
  isClean: boolean;
}

export interface Sandboxes {
  images: Images;
  /** The kind asked for, or the best one here. Throws `setup` with the fix if it cannot run. Never picks `host`. */
  choose(wanted: SandboxKind | undefined, env: Environment): Promise<SandboxKind>;
  /** Whether dependencies that were installed on the host will run in such a sandbox. */
  runsHostBinaries(kind: SandboxKind, root: string, image: string | undefined): Promise<boolean>;
  runsWindows(kind: SandboxKind, image: string | undefined): boolean;
  launch(spec: SandboxSpec): Promise<Sandbox>;
  /** Removes what a dead companion of this home left running. Called at start-up, before any launch. */
  reap(env: Environment): Promise<void>;
  diagnose(env: Environment): Promise<Diagnosis[]>;
}

/** A guest helper that has been started, before the handshake. */
export interface RunningHelper {
  transport: Transport;
  /** Resolves with the engine's error output once the helper has exited. It never rejects. */
  ended: Promise<string>;
  /** Ends it with all that it started. The transport has been closed by then. */
  stop(): Promise<void>;
}

/** What a backend's `start` returns. */
export interface StartedSandbox extends RunningHelper {
  config: GuestConfig;
  /** Where the spec's `objectDirs` appear. */
  objectDirs: string[];
  /** True if the guest cannot see the host's files. Its empty, writable `root` is then filled over the stream. */
  ownCopy?: boolean;
  /** The limits of the spec that are not enforced. */
  unenforced: LimitName[];
  /** Whatever else was asked for and does not hold. */
  warnings?: Warning[];
  /** Set if the engine may work for minutes before the helper runs. It is what the user is told meanwhile. */
  slowStart?: string;
  /** Runs after the handshake and before the first command. */
  afterHandshake?(guest: GuestLink): Promise<void>;
  /** Runs at a stop, while the helper is still alive. */
  beforeStop?(): Promise<void>;
  /** Starts another helper in the same sandbox, as root. Absent where that is not allowed. */
  startRootHelper?(): RunningHelper;
  machine?: Machine;
  /** Restarts the guest after its stream was lost. Undefined if that is impossible, and `ended` then says why. */
  restart?(reason: string): Promise<(Restart & { transport: Transport }) | undefined>;
  /** Translates the engine's error output for a failed start into a message for the user. */
  explainFailure?(errorText: string): SandporchError | undefined;
}

export type LimitName = keyof ResourceLimits;

/** Starts the guest helper in one kind of sandbox, with the project in place. `protocol/sandboxes.ts` says what it can do. */
export interface Backend {
  /** True if a stand-in for its engine was named, so that the table's `platforms` do not apply. */
  runsOnAnyPlatform?: boolean;
  /** Throws `setup`, with the fix, unless the engine works here. Only a success is cached. */
  check(env: Environment): Promise<void>;
  runsHostBinaries(root: string): boolean;
  /** May be called while the working copy is still being filled. */
  start(spec: SandboxSpec): Promise<StartedSandbox>;
  /** Removes what is left of these sandboxes of a dead companion. */
  reap(ids: string[], env: Environment): Promise<void>;
  /** Removes anything else that a crashed companion left, such as a half-built image. */
  removeLeftovers?(env: Environment): Promise<void>;
  /** What else `doctor` should say, once `check` has passed. */
  describe(env: Environment): Promise<{ detail: string; enforces: LimitName[]; limitsFix: string } | undefined>;
}
