import type { GuestConfig, GuestFacts, HostMethods } from '../protocol/guest';
import type { Peer } from '../protocol/link/peer';
import type { WorkingCopy } from './changes/types';
import type { FileRules } from './files/types';
import type { Processes } from './processes/types';

/** What every part of the guest helper is given. A part may add to `env`, for processes started later. */
export interface GuestContext extends GuestConfig {
  host: Peer<HostMethods>;
  platform: Platform;
  /** Nothing else is on its loopback. */
  ownNetwork: boolean;
  ownProcesses: boolean;
  /** A folder outside the project for the helper's own files. It is removed when the helper exits. */
  privateDir: string;
  /** Whether the project came with this file or folder, whatever its ignore rules say. The path is from the root. */
  isTracked?: (path: string) => boolean;
  /** Resolves when the prelude script has run. Commands wait for it, but file transfers do not. */
  preludeDone?: Promise<unknown>;
  /** Runs just before the helper exits or a warm-up ends, so it must be synchronous. */
  onExit(cleanUp: () => void): void;
}

/** All that differs between operating systems. Each entry point bundles one. */
export interface Platform {
  /** The configuration with the system's own paths, and the whole environment. */
  adapt(config: GuestConfig): GuestConfig;
  runPrelude(context: GuestContext, script: string): Promise<unknown>;
  facts(context: GuestContext): GuestFacts;
  processes(context: GuestContext): Processes;
  workingCopy(context: GuestContext): WorkingCopy;
  files: FileRules;
  /** Tells the host whenever the ports that commands listen on change. */
  watchPorts(context: GuestContext, filter: { ignored: number[]; ownerMark?: string }): void;
  /** Where a local server may listen. The address is as private to this helper as `dir`. */
  socketPath(dir: string, name: string): string;
  /** Writes a command that runs the helper's Node with these arguments and its own. Gives its path. */
  writeNodeLauncher(path: string, args: string[]): string;
  /** Whether a script for `sh` on PATH can stand in for a program. */
  runsShellScripts: boolean;
}
