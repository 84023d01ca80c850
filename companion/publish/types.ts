import type { IssueLink, PullRequestLink } from '../protocol/forge-shapes';
import type { PublishTarget } from '../protocol/options';
import type { Environment } from '../protocol/shapes';
import type { CommitStatus } from './forges/types';

/** The project that a request is about, and the user who makes it. */
export interface ProjectRequest {
  /** The repository that holds the branch. */
  gitDir: string;
  /** The project's top folder. It names a new repository, and a remote's relative path starts there. */
  root: string;
  target: PublishTarget;
  env: Environment;
  signal: AbortSignal;
  /** With no token to be found, goes on without one. */
  mayBeAnonymous?: boolean;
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
  proof?: Omit<CommitStatus, 'name'>;
  /** The issue that a new pull request closes. */
  issue?: IssueLink;
  /** The pull request that the work went to before. Its branch is pushed to. */
  link?: PullRequestLink;
  onLinked?(link: PullRequestLink): void;
  artifactsDir: string;
  /** Files, relative to `artifactsDir`. */
  artifacts: string[];
}
