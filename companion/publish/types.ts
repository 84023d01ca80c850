import type { PublishTarget } from '../protocol/options';
import type { Environment } from '../protocol/shapes';

/** The project that a request is about, and the user who makes it. */
export interface ProjectRequest {
  /** The repository that holds the branch. */
  gitDir: string;
  /** The project's top folder. It names a new repository, and a remote's relative path starts there. */
  root: string;
  target: PublishTarget;
  env: Environment;
  signal: AbortSignal;
}

export interface PublishRequest extends ProjectRequest {
  /** The project is a plain folder, so each of its sessions has a history of its own. */
  isOwnStorage: boolean;
  branch: string;
  /** What to push. The default is the branch's tip. */
  commit?: string;
  baseBranch?: string;
  startCommit: string;
  uncommittedCommit?: string;
  sessionId: string;
  title: string;
  /** The evidence, as Markdown. */
  body: string;
  artifactsDir: string;
  /** Files, relative to `artifactsDir`. */
  artifacts: string[];
}

export interface Credential {
  /** Absent for a bare token. */
  username?: string;
  secret: string;
  /** Where it came from, for messages. */
  source: string;
}
