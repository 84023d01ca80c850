import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { messageOf, SandporchError } from '../protocol/errors';
import type { Published } from '../protocol/report';
import { hasStatus } from './api';
import type { ProjectClient } from './client';
import type { Destination } from './destination';
import { prepareDownloads } from './downloads';
import type { RepositoryName } from './forges/types';
import type { UserTools } from './git';
import { UPSTREAM } from './locate';
import { linkTo, postProof, publishPullRequest, targetOf } from './pull-request';
import { attach, openRelease, publishDraft } from './release';
import type { Remote } from './remote';
import { webUrlOf } from './site';
import { newBody, readTemplate } from './template';
import { titleOf } from './text';
import type { PublishRequest } from './types';

/** A forge copies a repository in the background, and refuses pushes to the fork meanwhile. */
const FORK_NOT_READY = /not found|does not exist|disabled|not exist yet|\b(404|50\d)\b/i;

interface Pushed {
  commit: string;
  /** Its name on the remote. */
  branch: string;
  /** Where the branch went, if not to the remote's own repository. */
  fork?: RepositoryName;
}

/** One run through the steps. Each looks at what the remote and the forge already have, so each can be repeated. */
export class Publication {
  private readonly published: Published = { errors: [] };
  private readonly tools: UserTools;
  private readonly destination: Destination;

  constructor(
    private readonly request: PublishRequest,
    private readonly client: ProjectClient,
  ) {
    this.tools = client.tools;
    this.destination = client.destination(request.link && targetOf(request.link));
  }

  async run(): Promise<Published> {
    const { link, target } = this.request;
    const pushed = await this.step('Push', () => this.push());
    // An open pull request's body must not go on describing earlier work.
    if (pushed && (target.pullRequest ?? link)) await this.step('Pull request', () => this.proposeMerge(pushed));
    if (pushed && target.release) await this.step('Release', () => this.makeRelease(pushed));
    return this.published;
  }

  private async step<T>(name: string, work: () => Promise<T>): Promise<T | undefined> {
    try {
      return await work();
    } catch (error) {
      this.published.errors.push(this.client.redactor.clean(`${name}: ${messageOf(error)}`));
      return undefined;
    }
  }

  private async push(): Promise<Pushed> {
    const { branch, baseBranch = 'main', target, link } = this.request;
    const commit =
      this.request.commit ?? (await this.tools.output('rev-parse', '--verify', '-q', `refs/heads/${branch}^{commit}`));
    if (!commit) throw new SandporchError('not-found', `The branch ${branch} is gone. Restore it, and publish again.`);
    if (link) {
      const remote = await (link.fork ? this.destination.remoteFor(link.fork) : this.destination.requireRemote());
      return this.pushTo(remote, { commit, branch: link.branch, fork: link.fork });
    }
    const named = await this.destination.namedRemote();
    await this.requireConsent(named);
    // The repository may exist although the forge cannot be asked, so the push is tried all the same.
    if (named && target.createRepository) await this.step('Repository', () => this.destination.forge());
    const remote = named ?? (await this.destination.remoteByName());

    const usesForge = !named || target.createRepository || target.pullRequest || target.release;
    // Listing costs a second log-in, so a plain push does it only where a forge's repository may be empty.
    const listsRefs =
      usesForge || (!(await remote.isKnownToHaveBranches()) && (await this.destination.siteBehind(remote)));
    // A forge makes the first branch its default, and a pull request needs a base.
    if (listsRefs && (await remote.refs()).size === 0) await remote.push(await this.baseCommit(), baseBranch);
    try {
      return await this.pushTo(remote, { commit, branch });
    } catch (error) {
      // The push comes first, since the token may have fewer rights than git's own log-in.
      const hosted = target.pullRequest ? await this.destination.forge().catch(() => undefined) : undefined;
      if (hosted?.repository.canPush !== false) throw error;
      const { api, forge, repository } = hosted;
      const fork = await api.retry(() => forge.fork(repository));
      const forkRemote = await this.destination.remoteFor(fork);
      const isNotReady = (refusal: unknown): boolean => FORK_NOT_READY.test(messageOf(refusal));
      return api.retry(() => this.pushTo(forkRemote, { commit, branch, fork }), isNotReady);
    }
  }

  private async pushTo(remote: Remote, pushed: Pushed): Promise<Pushed> {
    await remote.push(pushed.commit, pushed.branch);
    this.published.branchUrl = await this.destination.branchUrl(remote, pushed.branch);
    return pushed;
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

  private async proposeMerge({ commit, branch, fork }: Pushed): Promise<void> {
    const { startCommit, body: evidence, proof, link, target, isOwnStorage } = this.request;
    if (commit === startCommit && !link)
      throw new SandporchError('refused', 'The session made no commit, so there is nothing to review.');
    const own = await this.destination.forge();
    const repository = fork ? await own.api.retry(() => own.forge.repository(fork)) : own.repository;
    const base = (await this.upstream()) ?? this.destination;
    const hosted = await base.forge();
    const proposal = { head: { repository, branch }, commit, evidence, number: link?.number };
    const describe = target.pullRequest ? () => this.describe(base, branch) : undefined;
    const pull = await publishPullRequest(hosted, { ...proposal, describe }).catch((error: unknown) => {
      if (!isOwnStorage || !hasStatus(error, 422)) throw error;
      const fix = 'The sessions of a folder that is not in git share no history. Clone the repository, and work there.';
      throw new SandporchError('conflict', `${error.message} ${fix}`);
    });
    if (!pull) return;
    this.published.pullRequestUrl = pull.url;
    this.request.onLinked?.(linkTo(hosted, base.remoteHandle, pull, repository));
    if (proof && pull.state === 'open') await this.step('Status', () => postProof(hosted, proposal, proof));
  }

  /** The remote `upstream`, if `origin` is a fork of it and the user has named no other. */
  private async upstream(): Promise<Destination | undefined> {
    const { parent } = (await this.destination.forge()).repository;
    if (!parent || this.request.link || this.request.target.remote !== undefined) return undefined;
    if ((await this.destination.remoteFor(parent)).spec.handle !== UPSTREAM) return undefined;
    return this.client.destination({ remote: UPSTREAM, createRepository: false });
  }

  private async describe(
    base: Destination,
    branch: string,
  ): Promise<{ baseBranch: string; title: string; body: string }> {
    const { baseBranch: started, title, body, issue } = this.request;
    const { site, type, repository } = await base.forge();
    const refs = await (await base.requireRemote()).refs();
    const candidates = [started, repository.defaultBranch, 'main'];
    const baseBranch = candidates.find((name) => name && refs.has(`refs/heads/${name}`)) ?? repository.defaultBranch;
    if (baseBranch === branch) {
      const message = `${branch} is the default branch there. Push ${started ?? 'main'}, and publish again.`;
      throw new SandporchError('conflict', message);
    }
    // From before the work, so that the agent cannot write its own.
    const template = await readTemplate(this.tools, this.request.startCommit, type.templatePaths);
    const isLocal = issue?.url.toLowerCase().startsWith(`${webUrlOf(site, repository)}/`.toLowerCase());
    const closes = isLocal ? `#${issue?.number}` : issue?.url.startsWith(`${site.url}/`) ? issue.url : undefined;
    return { baseBranch, title: titleOf(title), body: newBody(template, body, closes) };
  }

  private async makeRelease({ commit }: Pushed): Promise<void> {
    const { artifactsDir, artifacts, sessionId, title, body } = this.request;
    const hosted = await this.destination.forge();
    const scratch = await mkdtemp(join(tmpdir(), 'sandporch-release-'));
    try {
      const { downloads, digest } = await prepareDownloads(artifactsDir, artifacts, scratch);
      const refs = await (await this.destination.requireRemote()).refs();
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
