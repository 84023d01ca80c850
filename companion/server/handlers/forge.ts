import type { Handlers } from '../../protocol/link/methods';
import type { forgeMethods } from '../../protocol/methods/forge';
import { projectRequest } from '../../session/forge/start';
import { withAnySignal } from '../../protocol/signals';
import { findProject } from '../../workspace';
import type { Companion } from '../companion';

export function forgeHandlers({ registry, followers }: Companion): Handlers<typeof forgeMethods> {
  return {
    async 'forge.list'({ dir, what, env }, { signal }) {
      const project = await findProject(dir, env);
      const { options } = await registry.shared.settings.resolve(project, {}, env);
      const { listOpen } = await import('../../publish');
      const open = await listOpen(projectRequest(project.root, options, env, signal), what);
      return open.map(({ number, url, title, author }) => ({ number, url, title, author: author.login }));
    },
    async 'forge.inspect'({ session, env }, { signal }) {
      const { root, options, pullRequest: link } = registry.find(session).journal.state;
      if (link) return { remote: link.remote, forge: link.forge, pullRequest: link.number };
      const { inspectRemote } = await import('../../publish');
      return inspectRemote(projectRequest(root, options, env, signal));
    },
    async 'pullRequest.follow'({ session, ...request }, { signal }) {
      await followers.follow(registry.find(session), request, signal);
      return {};
    },
    async 'pullRequest.unfollow'({ session }) {
      await followers.unfollow(registry.find(session));
      return {};
    },
    async 'pullRequest.wait'({ session: wanted }, { signal }) {
      const { journal, removed } = registry.find(wanted);
      await withAnySignal([signal, removed], (any) => journal.until(({ following }) => !following, any));
      return {};
    },
  };
}
