import type * as vscode from 'vscode';
import type { Grids } from './attempts/grids';
import type { Groups } from './attempts/groups';
import type { Comments } from './comments';
import type { Companion } from './companion';
import type { Feeds } from './feeds';
import type { Keys } from './keys';
import type { Memory } from './memory';
import type { Panels } from './panel/panels';
import type { Reviews } from './reviews';
import type { Sessions } from './sessions';
import type { Terminals } from './terminals';
import type { ImagesView } from './views/images';

/** The parts of the extension that commands use. main.ts builds them. */
export interface Services {
  context: vscode.ExtensionContext;
  log: vscode.LogOutputChannel;
  companion: Companion;
  keys: Keys;
  memory: Memory;
  sessions: Sessions;
  groups: Groups;
  grids: Grids;
  feeds: Feeds;
  panels: Panels;
  terminals: Terminals;
  comments: Comments;
  reviews: Reviews;
  images: ImagesView;
}
