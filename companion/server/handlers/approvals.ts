import type { Handlers } from '../../protocol/link/methods';
import type { approvalMethods } from '../../protocol/methods/approvals';
import type { Environment } from '../../protocol/shapes';
import { hostGrantsOf } from '../../session/host-grants';
import type { Session } from '../../session/session';
import { findProject } from '../../workspace';
import type { Companion } from '../companion';

export function approvalHandlers({ registry, joined }: Companion): Handlers<typeof approvalMethods> {
  const { settings } = registry.shared;
  const sessionsOf = (root?: string): Session[] =>
    registry.list().flatMap((status) => (status.root === (root ?? status.root) && registry.get(status.session)) || []);
  return {
    async 'project.approve'({ dir, env, digest }) {
      await settings.approve(await findProject(dir, env), digest, env);
      return {};
    },
    async 'project.approvals'({ dir, env }) {
      const project = await findProject(dir, env);
      const ofSessions = sessionsOf(project.root).flatMap((session) =>
        hostGrantsOf(session).own.map((grant) => ({ ...grant, session: session.id, name: session.status.name })),
      );
      return {
        settings: await settings.approved(project, env),
        hosts: [...settings.hostGrants(project.root), ...ofSessions],
      };
    },
    async 'project.withdraw'({ dir, env, only }) {
      const { root } = await findProject(dir, env);
      const sessions = sessionsOf(root);
      const { host, session: id } = typeof only === 'object' ? only : { host: undefined, session: undefined };
      const hadSettings = host === undefined && (await settings.withdraw(root));
      const grants = only === 'settings' || id !== undefined ? [] : await settings.withdrawHosts(root, host);
      for (const session of sessions)
        if (only === undefined || session.id === id) grants.push(...(await hostGrantsOf(session).withdraw(host)));
      return {
        withdrawn: hadSettings || grants.length > 0,
        hosts: [...new Set(grants.map((grant) => grant.host))],
        sessions: hadSettings ? sessions.map(({ status }) => status.name) : [],
      };
    },
    'keys.replace'({ name, old, value }) {
      const replaced = ({ [name]: _old, ...rest }: Environment): Environment =>
        value ? { ...rest, [name]: value } : rest;
      const holders = [...sessionsOf(), ...joined.memberships].filter(({ env }) => env[name] === old);
      for (const holder of holders) holder.env = replaced(holder.env);
      for (const session of registry.active) session.ifOpen?.runtime.egress.replaceSecret(old, value);
      return {};
    },
  };
}
