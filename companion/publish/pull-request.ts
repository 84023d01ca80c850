import type { NewPullRequest, PullRequest } from './forges/types';
import type { Hosted } from './repository';
import { titleOf, withEvidence } from './text';

/** Not every forge can filter by branch, and a large repository has closed very many. */
const MAX_CLOSED_SEARCHED = 100;

export interface Proposal extends NewPullRequest {
  commit: string;
}

/** Opens the branch's pull request, or updates the evidence in the open one. */
export function publishPullRequest({ api, type, forge, repository }: Hosted, proposal: Proposal): Promise<PullRequest> {
  const { head, commit, baseBranch, title, body } = proposal;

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
    const open = await find('open');
    if (open) {
      const updated = withEvidence(open.body, body);
      if (updated !== open.body) await forge.setPullRequestBody(repository, open.number, updated);
      return open;
    }
    // A commit that was merged or turned down gets no second pull request.
    const content = { head, baseBranch, title: titleOf(title), body: withEvidence('', body) };
    return (await find('closed')) ?? forge.createPullRequest(repository, content);
  }, type.isCatchingUp);
}
