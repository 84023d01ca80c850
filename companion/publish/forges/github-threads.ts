import { z } from 'zod';
import { LIMITS } from '../../protocol/limits';
import { type Api, unlessStatus } from '../api';
import type { RepositoryName } from './types';

const QUERY = `query($owner: String!, $name: String!, $number: Int!, $after: String) {
  repository(owner: $owner, name: $name) { pullRequest(number: $number) {
    reviewThreads(first: 100, after: $after) {
      pageInfo { hasNextPage endCursor }
      nodes { isResolved comments(first: 1) { nodes { fullDatabaseId } } }
    }
  } }
}`;

const Thread = z.object({
  isResolved: z.boolean(),
  comments: z.object({ nodes: z.array(z.object({ fullDatabaseId: z.coerce.string() }).nullable()) }),
});
const Threads = z.object({
  pageInfo: z.object({ hasNextPage: z.boolean(), endCursor: z.string().nullable() }),
  nodes: z.array(Thread.nullable()),
});
const Answer = z.object({
  data: z.object({ repository: z.object({ pullRequest: z.object({ reviewThreads: Threads }) }) }),
});

/**
 * The id of the first comment of each resolved review thread. Only GitHub's GraphQL API tells that, and only after a
 * log-in. Where it does not answer, every thread counts as open, so that no request is lost.
 */
export async function resolvedThreads(api: Api, { owner, name }: RepositoryName, number: number): Promise<Set<string>> {
  const resolved = new Set<string>();
  // An Enterprise server has it at /api/graphql, beside /api/v3.
  const address = `${api.root.replace(/\/v3$/, '')}/graphql`;
  let after: string | null = null;
  for (let page = 0; api.isLoggedIn && page < LIMITS.forgePages; page++) {
    const body: string = JSON.stringify({ query: QUERY, variables: { owner, name, number, after } });
    const request = api.send(address, { method: 'POST', headers: { 'content-type': 'application/json' }, body });
    const reply = await unlessStatus(request, 403, 404);
    const threads = Answer.safeParse(reply?.json).data?.data.repository.pullRequest.reviewThreads;
    for (const thread of threads?.nodes ?? []) {
      const [first] = thread?.isResolved ? thread.comments.nodes : [];
      if (first) resolved.add(first.fullDatabaseId);
    }
    if (!threads?.pageInfo.hasNextPage) break;
    after = threads.pageInfo.endCursor;
  }
  return resolved;
}
