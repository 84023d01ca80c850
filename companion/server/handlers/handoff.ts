import type { Handlers } from '../../protocol/link/methods';
import type { handoffMethods } from '../../protocol/methods/handoff';
import { handOff } from '../../session/handoff/handoff';
import { exportSession, importSession } from '../../session/handoff/export-import';
import type { Companion } from '../companion';
import type { Connection } from '../connection';

export function handoffHandlers({ registry }: Companion, { by }: Connection): Handlers<typeof handoffMethods> {
  return {
    'session.handoff': ({ session, ...request }) =>
      handOff(registry.shared, registry.find(session).journal, by, request),
    'session.export': async ({ session, ...request }) => ({
      file: request.file,
      bytes: await exportSession(registry.find(session), request),
    }),
    async 'session.import'(request, { signal }) {
      const { session, name, branch } = (await importSession(registry, request, signal)).status;
      return { session, name, branch };
    },
  };
}
