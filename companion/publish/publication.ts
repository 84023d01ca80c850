import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { messageOf, SandporchError } from '../protocol/errors';
import type { Published } from '../protocol/report';
import { hasStatus } from './api';
import { Destination } from './destination';
import { prepareDownloads } from './downloads';
import { UserTools } from './git';
import type { Http } from './http';
import { publishPullRequest } from './pull-request';
import { Redactor } from './redact';
import { attach, openRelease, publishDraft } from './release';
import type { Remote } from './remote';
import type { PublishRequest } from './types';

interface Pushed {
  commit: string;
  /** The remote's branches and tags. Empty after a plain push that needed none. */
  refs: Map<string, string>;
}

/** One run through the steps. Each listsRefs at what the remote and the forge already have, so none keeps a record. */
export class Publication {
  private readonly published: Published = { errors: [] };
  private readonly redactor = new Redactor();
  private readonly tools: UserTools;
  private readonly destination: Destination;

  constructor(
    private readonly request: PublishRequest,
    http: Http,
  ) {
    this.tools = new UserTools(request);
    this.destination = new Destination(request, this.tools, http, this.redactor);
  }

  async run(): Promise<Published> {
    const { pullRequest, release } = this.request.target;
    const pushed = await this.step('Push', () => this.push());
    if (pushed && pullRequest) await this.step('Pull request', () => this.openPullRequest(pushed));
    if (pushed && release) await this.step('Release', () => this.makeRelease(pushed));
    return this.published;
  }

  private async step<T>(name: string, work: () => Promise<T>): Promise<T | undefined> {
    try {
      return await work();
    } catch (error) {
      this.published.errors.push(this.redactor.clean(`${name}: ${messageOf(error)}`));
      return undefined;
    }
  }

  private async push(): Promise<Pushed> {
    const { branch, baseBranch = 'main', target } = this.request;
    const commit =
      this.request.commit ?? (await this.tools.output('rev-parse', '--verify', '-q', `refs/heads/${branch}^{commit}`));
    if (!commit) throw new SandporchError('not-found', `The branch ${branch} is gone. Restore it, and publish again.`);
    const named = await this.destination.namedRemote();
    await this.requireConsent(named);
    // The repository may exist although the forge cannot be asked, so the push is tried all the same.
    if (named && target.createRepository) await this.step('Repository', () => this.destination.forge());
    const remote = named ?? (await this.destination.remoteByName());

    const usesForge = !named || target.createRepository || target.pullRequest || target.release;
    // Listing costs a second log-in, so a plain push does it only where a forge's repository may be empty.
    const listsRefs =
      usesForge || (!(await remote.isKnownToHaveBranches()) && (await this.destination.siteBehind(remote)));
    const refs = listsRefs ? await remote.refs() : new Map<string, string>();
    if (listsRefs && refs.size === 0) {
      // A forge makes the first branch its default, and a pull request needs a base.
      const base = await this.baseCommit();
      await remote.push(base, baseBranch);
      refs.set(`refs/heads/${baseBranch}`, base);
    }
    await remote.push(commit, branch);
    this.published.branchUrl = await this.destination.branchUrl(remote, branch);
    return { commit, refs };
  }

  private async requireConsent(remote: Remote | undefined): Promise<void> {
    const { uncommittedCommit: commit, isOwnStorage, target } = this.request;
    if (!commit || target.includeUncommitted || (await remote?.isKnownToHave(commit))) return;
    const what = isOwnStorage
      ? 'the files that were in the folder, which is not in git'
      : `work that you had not committed (git show ${commit.slice(0, 10)})`;
    throw new SandporchError(
      'refused',
      `The branch starts with ${what}. To publish all of it, pass --include-uncommitted.`,
    );
  }

  /** The user's last commit at the start. */
  private async baseCommit(): Promise<string> {
    const { uncommittedCommit, startCommit } = this.request;
    return (
      (uncommittedCommit && (await this.tools.output('rev-parse', '--verify', '-q', `${startCommit}^`))) || startCommit
    );
  }

  private async openPullRequest({ commit, refs }: Pushed): Promise<void> {
    const { branch, baseBranch = 'main', startCommit, title, body } = this.request;
    if (commit === startCommit)
      throw new SandporchError('refused', 'The session made no commit, so there is nothing to review.');
    const hosted = await this.destination.forge();
    const { repository } = hosted;
    const startedThere = this.request.baseBranch !== undefined || !refs.has(`refs/heads/${repository.defaultBranch}`);
    const base = startedThere && refs.has(`refs/heads/${baseBranch}`) ? baseBranch : repository.defaultBranch;
    if (base === branch) {
      throw new SandporchError(
        'conflict',
        `${branch} is the default branch there. Push ${baseBranch}, and publish again.`,
      );
    }
    try {
      const proposal = { head: { repository, branch }, commit, baseBranch: base, title, body };
      this.published.pullRequestUrl = (await publishPullRequest(hosted, proposal)).url;
    } catch (error) {
      if (!this.request.isOwnStorage || !hasStatus(error, 422)) throw error;
      const fix = 'The sessions of a folder that is not in git share no history. Clone the repository, and work there.';
      throw new SandporchError('conflict', `${error.message} ${fix}`);
    }
  }

  private async makeRelease({ commit, refs }: Pushed): Promise<void> {
    const { artifactsDir, artifacts, sessionId, title, body } = this.request;
    const hosted = await this.destination.forge();
    const scratch = await mkdtemp(join(tmpdir(), 'sandporch-release-'));
    try {
      const { downloads, digest } = await prepareDownloads(artifactsDir, artifacts, scratch);
      const tags = [...refs.keys()].map((ref) => ref.replace(/^refs\/tags\//, ''));
      const release = await openRelease(hosted, { commit, identity: [sessionId, digest], title, body, tags });
      this.published.releaseUrl = release.url;
      const errorsBefore = this.published.errors.length;
      for (const download of downloads) {
        await this.step(`Release file ${download.name}`, () => attach(hosted, release, download));
      }
      if (!release.isDraft) return;
      if (this.published.errors.length > errorsBefore) {
        throw new SandporchError(
          'failed',
          'It stays a draft, since files cannot always be added later. Publish again, or publish the draft on the forge.',
        );
      }
      this.published.releaseUrl = (await publishDraft(hosted, release)).url;
    } finally {
      await rm(scratch, { recursive: true, force: true });
    }
  }
}
