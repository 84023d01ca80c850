import type { EditorWindows } from '../agent/types';
import type { OpenSandbox, SharedBaseline } from '../proof';
import type { Sandboxes } from '../sandbox/types';
import type { Settings } from '../settings';
import type { SpareCopies } from '../workspace';
import type { CostLedger } from './cost-ledger';

/** What a group gives to its attempts. */
export interface GroupResources extends SharedBaseline {
  /** Makes clean sandboxes wait until the machine has room for them. */
  queued(open: OpenSandbox): OpenSandbox;
}

/** What the companion gives to all of its sessions. */
export interface SharedResources {
  stateDir: string;
  cacheDir: string;
  /** Private, with a path short enough for sockets. */
  runDir: string;
  distDir: string;
  sandboxes: Sandboxes;
  spares: SpareCopies;
  settings: Settings;
  editors: EditorWindows;
  costs: CostLedger;
  /** The groups of attempts that are under way, by id. */
  groups: Map<string, GroupResources>;
  /** Whether a person who can answer this session's questions is connected. */
  isAttended(session: string): boolean;
}
