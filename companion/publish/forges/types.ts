import type { ForgeKind } from '../../protocol/forges';
import type { Api, ApiDialect } from '../api';
import type { Download } from '../downloads';
import type { Reply } from '../http';

/** One kind of forge: how to recognise a server of that kind, log in to it and talk to it. */
export interface ForgeType extends ApiDialect {
  /** The hosts that are known to be of this kind without asking them. */
  knownHosts: RegExp;
  /** Whether an owner may be a path of groups, as in `group/subgroup/repository`. */
  hasNestedOwners: boolean;
  /** `get` sends no credential, and takes a path below the site. */
  detect(get: (path: string) => Promise<Reply>): Promise<boolean>;
  /** The variables that may hold a token, and those that tie it to one server. */
  tokenVariables(siteUrl: string): { names: string[]; hostVariables: string[] };
  /** The maker's own program, if it can print the token that the user logged in with. */
  tokenCommand?(host: string): { program: string; args: string[]; env: Record<string, string> };
  /** What stands between a repository's page and a branch's name. */
  branchPath: string;
  /** The ref under which the base repository holds a pull request's head. */
  pullRequestRef(number: number): string;
  /** Where a repository may keep its template for a pull request's body, in lower case. The first found is used. */
  templatePaths: string[];
  /** Whether the server refused only because it has yet to notice a push. */
  isCatchingUp?(error: unknown): boolean;
  connect(api: Api): Forge;
}

/** One server's API, in the same terms for every kind. A method makes its requests once; `Api.retry` repeats them. */
export interface Forge {
  currentUser(): Promise<User>;
  repository(name: RepositoryName): Promise<Repository>;
  /** A private one, under the user or an organisation. */
  createRepository(name: RepositoryName, description: string): Promise<Repository>;
  /** The user's fork, which is made if there is none. */
  fork(repository: Repository): Promise<Repository>;
  /** False also where the forge does not tell this user. */
  hasWriteAccess(repository: Repository, user: User): Promise<boolean>;

  issue(repository: Repository, number: number): Promise<Issue>;
  /** The most recently changed first. */
  openIssues(repository: Repository): AsyncIterable<Issue>;
  issueComments(repository: Repository, number: number): AsyncIterable<Comment>;

  pullRequest(repository: Repository, number: number): Promise<PullRequest>;
  /** The most recently changed first. `closed` includes merged. A forge that cannot filter by `head` lists all. */
  pullRequests(repository: Repository, state: 'open' | 'closed', head?: Head): AsyncIterable<PullRequest>;
  /** Undefined if the fork has been deleted. */
  headRepository(pull: PullRequest): Promise<Repository | undefined>;
  createPullRequest(repository: Repository, content: NewPullRequest): Promise<PullRequest>;
  setPullRequestBody(repository: Repository, number: number, body: string): Promise<void>;
  /** The conversation, the reviews' summaries and the comments on lines. */
  pullRequestComments(repository: Repository, number: number): AsyncIterable<Comment>;
  /** Answers in the comment's thread, or else in the conversation. */
  reply(repository: Repository, number: number, comment: Comment, body: string): Promise<void>;

  /** The CI jobs and statuses whose latest run on the pull request's head failed. */
  failedChecks(repository: Repository, pull: PullRequest): Promise<FailedCheck[]>;
  setStatus(repository: Repository, commit: string, status: CommitStatus): Promise<void>;

  releases(repository: Repository): AsyncIterable<Release>;
  /** Throws `TagTakenError` if the tag cannot be had. The release may come back as a draft. */
  createRelease(repository: Repository, content: NewRelease): Promise<Release>;
  /** Uploads a file unless the release has it whole. */
  attach(repository: Repository, release: Release, download: Download): Promise<void>;
  /** For a forge that makes drafts. Throws `TagTakenError` too. */
  publishDraft?(repository: Repository, draft: Release): Promise<Release>;
}

/** A forge's site. `url` has no closing slash. */
export interface Site {
  kind: ForgeKind;
  url: string;
}

export interface User {
  id?: number;
  login: string;
}

export interface RepositoryName {
  owner: string;
  name: string;
}

export interface Repository extends RepositoryName {
  id: number;
  isPrivate: boolean;
  description: string;
  defaultBranch: string;
  /** Whether the user may push. Undefined if the forge does not say. */
  canPush?: boolean;
  /** What it is a fork of. */
  parent?: RepositoryName;
}

/** Something that a person wrote. */
export interface Post {
  author: User;
  body: string;
  /** Where the files that were uploaded with it can be downloaded. */
  attachments: string[];
}

export interface Issue extends Post {
  number: number;
  url: string;
  title: string;
}

export interface Comment extends Post {
  /** Unique among all kinds of comment on the pull request. */
  id: string;
  /** ISO 8601. */
  createdAt: string;
  /** The same for the comments of one thread. Absent where the forge has no thread to answer in. */
  thread?: string;
  /** The lines that it is about. On the `old` side they are lines that the change removes. */
  location?: { path: string; side: 'old' | 'new'; startLine?: number; line?: number; hunk?: string };
  /** It asks for nothing: its thread is resolved, or it is an approval or a dismissed review. */
  isSettled?: boolean;
  isFromBot?: boolean;
  /** The comment itself shows that its author has write access. */
  isFromWriter?: boolean;
}

export interface Head {
  repository: Repository;
  branch: string;
}

export interface PullRequest extends Issue {
  state: 'open' | 'merged' | 'closed';
  head: { branch: string; commit: string; repositoryId?: number; repository?: RepositoryName };
  baseBranch: string;
}

export interface NewPullRequest {
  head: Head;
  baseBranch: string;
  title: string;
  body: string;
}

export interface FailedCheck {
  /** Differs for each run. */
  id: string;
  name: string;
  /** What the check said of itself. */
  summary: string;
  url?: string;
  /** Undefined if the log is not on the forge. */
  readLog(): Promise<string | undefined>;
}

export interface CommitStatus {
  name: string;
  state: 'success' | 'failure' | 'neutral';
  description: string;
}

export interface NewRelease {
  tag: string;
  commit: string;
  name: string;
  body: string;
}

export interface Release {
  id: string;
  tag: string;
  name: string;
  body: string;
  url: string;
  isDraft: boolean;
  uploadUrl?: string;
}
