import { existsSync } from 'node:fs';
import type { Dispatch } from '../protocol/link/methods';
import type { Registry } from '../session/registry';
import { followProject } from '../session/lifecycle/relocation';

/** These need the project's folder or its repository. */
const NEEDS_PROJECT =
  /^(verb\.call|file\.(get|put)|(work|proof)\..*|session\.(resume|report|export|handoff|stop|remove))$/;
const ENDS_SESSION = /^session\.(stop|remove)$/;

/** Finds a session's project if it was moved, before a request that needs it. */
export function withMovedProjects(registry: Registry, folder: () => string | undefined, next: Dispatch): Dispatch {
  return async (method, params, call) => {
    const { session: name } = Object(params) as { session?: unknown };
    const session = typeof name === 'string' && NEEDS_PROJECT.test(method) ? registry.findIfAny(name) : undefined;
    // An open session gets many requests, so it is only checked that its folder exists.
    if (session && (!session.isActive || !existsSync(session.status.root)))
      await followProject(session, folder(), !ENDS_SESSION.test(method)).catch(console.error);
    return next(method, params, call);
  };
}
