import type { Groups } from '../attempts/groups';
import { SandporchError } from '../protocol/errors';
import type { Dispatch } from '../protocol/link/methods';
import type { Registry } from '../session/registry';

/** Where a session is asked for, a group's name means its chosen attempt. Stopping, reporting and removing are the group's own. */
export function withGroupNames(registry: Registry, groups: Groups, next: Dispatch): Dispatch {
  return async (method, given, call) => {
    const { session: name } = Object(given) as { session?: unknown };
    const isFree = typeof name === 'string' && !registry.get(name) && !registry.isTaken(name);
    const group = isFree ? groups.named(name) : undefined;
    if (!group) return next(method, given, call);
    if (method === 'session.stop' || method === 'session.remove') await groups.stop(group);
    if (method === 'session.remove') {
      for (const { id } of group.sessions) await next(method, { ...(given as object), session: id }, call);
      await groups.remove(group);
      return { session: group.id };
    }
    if (method === 'session.stop' || method === 'session.report') {
      await group.chosen?.catchUpWithBranch();
      return group.report;
    }
    if (group.chosen) return next(method, { ...(given as object), session: group.chosen.id }, call);
    const way = `Name one of them, as \`sandporch attempts ${group.record.name}\` lists them.`;
    throw new SandporchError(
      'usage',
      `${group.record.name} is a group of attempts, and none of them is chosen. ${way}`,
    );
  };
}
