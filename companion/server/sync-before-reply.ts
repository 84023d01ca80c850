import type { Dispatch } from '../protocol/link/methods';
import type { Registry } from '../session/registry';

/** Delays each reply about a session until its pending writes are synced to disk. */
export function syncBeforeReply(registry: Registry, next: Dispatch): Dispatch {
  return async (method, params, call) => {
    const result = await next(method, params, call);
    const session = sessionIn(result) ?? sessionIn(params);
    if (session) await registry.findIfAny(session)?.storage.syncs.flush();
    return result;
  };
}

export function sessionIn(value: unknown): string | undefined {
  const { session } = Object(value) as { session?: unknown };
  return typeof session === 'string' ? session : undefined;
}
