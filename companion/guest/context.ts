import type { GuestConfig, HostMethods } from '../protocol/guest';
import type { Peer } from '../protocol/link/peer';

/** What every part of the guest helper is given. A part may add to `env`, for processes started later. */
export interface GuestContext extends GuestConfig {
  host: Peer<HostMethods>;
  /** Nothing else is on its loopback. */
  ownNetwork: boolean;
  ownProcesses: boolean;
  /** A folder outside the project for the helper's own files. It is removed when the helper exits. */
  privateDir: string;
  /** Whether the project came with this file or folder, whatever its ignore rules say. The path is from the root. */
  isTracked?: (path: string) => boolean;
  /** Resolves when the prelude script has run. Commands wait for it, but file transfers do not. */
  preludeDone?: Promise<void>;
  /** Runs just before the helper exits or a warm-up ends, so it must be synchronous. */
  onExit(cleanUp: () => void): void;
}
