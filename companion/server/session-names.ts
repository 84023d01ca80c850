import { SandporchError } from '../protocol/errors';
import { isWithin } from '../protocol/files/paths';
import type { Dispatch } from '../protocol/link/methods';
import type { Methods } from '../protocol/methods';
import type { Registry } from '../session/registry';
import { listSome } from '../session/text';

/** A wrong guess would change another project, or lose its session. */
const NEEDS_EXACT_SESSION: string[] = [
  'proof.accept',
  'proof.caveats',
  'work.apply',
  'work.undoApply',
  'work.publish',
  'pullRequest.follow',
  'session.relocate',
  'session.remove',
] satisfies (keyof Methods)[];

/** A name can be used in several projects. It means the session of the project that the client is in. */
export function withNamesFrom(registry: Registry, folder: () => string | undefined, next: Dispatch): Dispatch {
  return (method, given, call) => {
    const { session: name } = Object(given) as { session?: unknown };
    const named = typeof name === 'string' && !registry.get(name) ? registry.named(name) : [];
    if (named.length < 2) return next(method, given, call);
    const all = named.map(({ status }) => status).sort((a, b) => b.createdAt.localeCompare(a.createdAt));
    const [here] = all
      .filter(({ root }) => isWithin(folder() ?? '', root))
      .sort((a, b) => b.root.length - a.root.length || Number(a.state === 'ended') - Number(b.state === 'ended'));
    if (here) return next(method, { ...(given as object), session: here.session }, call);
    const isClear = named.some(({ isActive }) => isActive) || new Set(all.map(({ root }) => root)).size === 1;
    if (isClear || !NEEDS_EXACT_SESSION.includes(method)) return next(method, given, call);
    const choices = listSome(all.map(({ session, root }) => `${session} in ${root}`));
    throw new SandporchError(
      'usage',
      `Several projects have a session named ${String(name)}: ${choices}. Give its id, or run this in its project.`,
    );
  };
}
