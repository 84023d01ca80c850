import type { SandporchError } from '../../protocol/errors';

/** What the file verbs need to know of the system's paths. */
export interface FileRules {
  /** Where a caller's path leads from the real folder `dir`. The end need not exist, and no part of it is a link. */
  realPath(dir: string, name: string): string;
  /** Renames a file over another. */
  replace(draft: string, target: string): void;
  /** For errors that have another meaning or remedy than on Unix. */
  explain?(error: unknown, name: string): SandporchError | undefined;
}
