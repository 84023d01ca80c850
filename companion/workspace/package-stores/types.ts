import type { Environment } from '../../protocol/shapes';
import type { Manifest } from '../copy/manifests';
import type { Gap } from '../copy/requests';

/** What a package manager's part of the user's home is chosen by. No program is run for it, the project's least of all. */
export interface StoreRequest {
  root: string;
  manifests: Manifest[];
  home: string;
  env: Environment;
}

/** Paths in `files` and `folders` count from both `from` and `to`. */
export interface StorePart {
  /** Absolute. */
  from: string;
  /** In the sandbox's home. */
  to: string;
  files?: string[];
  folders?: string[];
}

/** What one project uses of a package manager's store. */
export interface Selection {
  parts: StorePart[];
  /** Files that are made for the sandbox's home, such as settings without their credentials. */
  written: Record<string, string | Buffer>;
  gaps: Gap[];
}
