import type { GroupStatus } from './methods/attempts';

/** What the page of a group's grid is sent. It has no `group` once that is gone or out of reach. */
export interface ToGrid {
  group?: GroupStatus;
}

export type FromGrid =
  | { type: 'ready' | 'stop' | 'resume' }
  | { type: 'show' | 'keep' | 'compare'; session: string }
  | { type: 'openTest'; session: string; path: string; line?: number };
