import type { Caller } from '../../attempts/groups';
import { bringTests } from '../../attempts/keep';
import { SandporchError } from '../../protocol/errors';
import type { Handlers } from '../../protocol/link/methods';
import type { attemptMethods } from '../../protocol/methods/attempts';
import type { Environment } from '../../protocol/shapes';
import type { Session } from '../../session/session';
import type { Companion } from '../companion';
import type { Connection } from '../connection';

export function attemptHandlers(
  { registry, groups, rooms, attendance }: Companion,
  { attendee }: Connection,
): Handlers<typeof attemptMethods> {
  const callerWith = (env: Environment): Caller => ({
    env,
    attend: (id) => attendance.claim(attendee, id),
  });
  return {
    'attempts.start': async ({ env, ...request }, { signal }) =>
      (await groups.start(request, callerWith(env), signal)).status,
    'attempts.list': () => groups.list().map(({ status }) => status),
    async 'attempts.status'({ group: wanted, after }, { signal }) {
      const group = groups.find(wanted);
      return group.statusAfter(after, signal);
    },
    'attempts.report': ({ group }) => groups.find(group).report,
    async 'attempts.stop'({ group: wanted }) {
      const group = groups.find(wanted);
      await groups.stop(group);
      return group.status;
    },
    async 'attempts.resume'({ group: wanted, env }) {
      const group = groups.find(wanted);
      await groups.resume(group, callerWith(env));
      return group.status;
    },
    async 'attempts.changes'({ session, other }) {
      const [one, second] = [registry.find(session), registry.find(other)];
      if (groups.find(one.id) !== groups.find(second.id))
        throw new SandporchError('usage', 'Name two attempts of one group.');
      const headOf = (of: Session): Promise<string> =>
        of.withWorkspace('commit', async (work) => (await work.summary()).head);
      const [from, to] = [await headOf(one), await headOf(second)];
      return one.withWorkspace('checkpoint', (work) => work.changes(from, to));
    },
    async 'attempts.keep'({ session: wanted, withTests, removeOthers, env }, { signal }) {
      const session = registry.find(wanted);
      const group = groups.find(session.id);
      const { record } = group;
      const at = group.indexOf(session.id);
      if (session.ifOpen?.isAgentWorking || session.journal.state.startCommit === undefined)
        throw new SandporchError(
          'refused',
          `${session.status.name} has no finished work to keep. Wait for it, or keep another.`,
        );
      const tests = await group.exclusively(async () => {
        if (group.activity || !record.ending) await groups.stop(group);
        if (!withTests) return { brought: [], leftOut: [] };
        return groups.withSource(group, callerWith(env), signal, (source) =>
          bringTests(group, at, source, env, signal),
        );
      });
      if (record.chosen !== at) Object.assign(record, { chosen: at, why: `${session.status.name} was chosen by you.` });
      await group.save();
      const others = removeOthers ? group.sessions.filter((other) => other !== session) : [];
      const removed = others.map(({ status }) => status.name);
      for (const other of others) {
        await rooms.close(other.id);
        await registry.remove(other);
      }
      return { report: group.report, ...tests, removed };
    },
  };
}
