import type { EditorWindows } from '../agent/types';
import type { Sandboxes } from '../sandbox/types';
import type { Settings } from '../settings';
import type { CostLedger } from './cost-ledger';

/** What the companion gives to all of its sessions. */
export interface SharedResources {
  stateDir: string;
  cacheDir: string;
  /** Private, with a path short enough for sockets. */
  runDir: string;
  distDir: string;
  sandboxes: Sandboxes;
  settings: Settings;
  editors: EditorWindows;
  costs: CostLedger;
  /** Whether a person who can answer this session's questions is connected. */
  isAttended(session: string): boolean;
}
