import type { Published } from '../protocol/report';
import { KeyedMutex } from '../system/keyed-mutex';
import { withProjectClient } from './client';
import { Publication } from './publication';
import type { PublishRequest } from './types';

export { inspectRemote, listOpen, readIssue, readPullRequest } from './reading';
export { PullRequestWatcher, retryDelayMs } from './watcher';

/** Two runs at once for a session would both find nothing, and both create. */
const mutex = new KeyedMutex();

/** Pushes the branch and does what else the target asks. A step that fails is listed in `errors`, and never thrown. */
export function publish(request: PublishRequest): Promise<Published> {
  return mutex.run(request.sessionId, () =>
    withProjectClient(request, (client) => new Publication(request, client).run()),
  );
}
