import pLimit, { type LimitFunction } from 'p-limit';
import type { Published } from '../protocol/report';
import { Http } from './http';
import { Publication } from './publication';
import type { PublishRequest } from './types';

/** One queue for each session. Two runs at once would both find nothing, and both create. */
const queues = new Map<string, LimitFunction>();

/** Pushes the branch and does what else the target asks. A step that fails is listed in `errors`, and never thrown. */
export function publish(request: PublishRequest): Promise<Published> {
  const queue = queues.get(request.sessionId) ?? pLimit(1);
  queues.set(request.sessionId, queue);
  return queue(() => publishNow(request));
}

async function publishNow(request: PublishRequest): Promise<Published> {
  const http = new Http(request.env, request.signal);
  try {
    return await new Publication(request, http).run();
  } finally {
    await http.close();
  }
}
