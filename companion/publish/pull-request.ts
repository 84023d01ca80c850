import type { PullRequestLink } from '../protocol/forge-shapes';
import type { PublishTarget } from '../protocol/options';
import { unlessStatus } from './api';
import { STATUS_NAME } from './feedback';
import type { CommitStatus, Head, NewPullRequest, PullRequest, Repository } from './forges/types';
import type { Hosted } from './repository';
import { withEvidence } from './text';

/** Not every forge can filter by branch, and a large repository has closed very many. */
const MAX_CLOSED_SEARCHED = 100;
/** GitHub's limit. */
const MAX_STATUS_CHARS = 140;

export interface Proposal {
  head: Head;
  commit: string;
  evidence: string;
  /** The pull request that the branch had last time. */
  number?: number;
  /** Gives a new one's content. Without it, none is opened. */
  describe?(): Promise<Omit<NewPullRequest, 'head'>>;
}

/** Updates the evidence in the branch's open pull request, or opens one. */
export function publishPullRequest(hosted: Hosted, proposal: Proposal): Promise<PullRequest | undefined> {
  const { api, type, forge, repository } = hosted;
  const { head, commit, evidence, number } = proposal;

  async function find(state: 'open' | 'closed'): Promise<PullRequest | undefined> {
    let seen = 0;
    for await (const pull of forge.pullRequests(repository, state, head)) {
      const matches = state === 'open' ? pull.head.branch === head.branch : pull.head.commit === commit;
      if (matches && pull.head.repositoryId === head.repository.id) return pull;
      if (state === 'closed' && ++seen >= MAX_CLOSED_SEARCHED) break;
    }
    return undefined;
  }

  return api.retry(async () => {
    const last = number === undefined ? undefined : await unlessStatus(forge.pullRequest(repository, number), 404);
    const open = last?.state === 'open' ? last : await find('open');
    if (open) {
      const updated = withEvidence(open.body, evidence);
      if (updated !== open.body) await forge.setPullRequestBody(repository, open.number, updated);
      return open;
    }
    // A commit that was merged or turned down gets no second pull request.
    const closed = await find('closed');
    if (closed || !proposal.describe) return closed;
    return forge.createPullRequest(repository, { head, ...(await proposal.describe()) });
  }, type.isCatchingUp);
}

/** Shows the proof beside the commit. Only who may write to a repository can, so a contributor's goes on the fork. */
export async function postProof(
  { api, forge, repository }: Hosted,
  { head, commit }: Pick<Proposal, 'head' | 'commit'>,
  { state, description }: Omit<CommitStatus, 'name'>,
): Promise<void> {
  const status = { name: STATUS_NAME, state, description: description.slice(0, MAX_STATUS_CHARS) };
  const where = repository.canPush === false ? head.repository : repository;
  // A token may be good for pull requests and not for statuses. The body has the proof all the same.
  await api.retry(() => unlessStatus(forge.setStatus(where, commit, status), 403, 404));
}

export function linkTo(
  { site, repository }: Hosted,
  remote: string,
  pull: PullRequest,
  from: Repository,
): PullRequestLink {
  const fork = from.id === repository.id ? undefined : { owner: from.owner, name: from.name };
  const { number, url, head } = pull;
  return { number, url, forge: site.kind, forgeUrl: site.url, remote, branch: head.branch, fork };
}

export function targetOf({ remote, forge, forgeUrl }: PullRequestLink): PublishTarget {
  return { remote, forge, forgeUrl, createRepository: false };
}
