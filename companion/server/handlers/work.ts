import type { Handlers } from '../../protocol/link/methods';
import type { workMethods } from '../../protocol/methods/work';
import type { FileChange } from '../../protocol/shapes';
import { selectChanges } from '../../session/changes';
import { applyWork, publishWork, undoWork } from '../../session/delivery';
import { markCheckpoint } from '../../session/lifecycle/rewind';
import { getFile, putFile, sendAll, sendSide } from '../../session/calls/transfer';
import { updateSession } from '../../session/update';
import type { Workspace } from '../../workspace/types';
import type { Companion } from '../companion';
import type { Connection } from '../connection';

export function workHandlers({ registry }: Companion, connection: Connection): Handlers<typeof workMethods> {
  const { by } = connection;
  return {
    'file.put': ({ session, path, channel }, { signal, acceptChannel }) =>
      putFile(registry.find(session), path, acceptChannel(channel), { by, isAgent: false, signal }),
    'file.get': ({ session, path, channel }, { signal, acceptChannel }) =>
      getFile(registry.find(session), path, acceptChannel(channel), signal),
    'work.file': ({ session, path, side, channel }, { acceptChannel }) =>
      sendSide(registry.find(session), side, path, acceptChannel(channel)),
    async 'work.changes'({ session: wanted, paths, scan }) {
      const session = registry.find(wanted);
      const list = async (workspace: Workspace): Promise<FileChange[]> =>
        (await selectChanges(workspace, session.journal.state, paths, connection.cwd)).changes;
      const unscanned = scan ? undefined : session.ifOpen?.runtime.now?.workspace;
      return unscanned ? list(unscanned) : session.withWorkspace('checkpoint', list);
    },
    'work.diff'({ session: wanted, channel, paths: names, stat }, { acceptChannel }) {
      const session = registry.find(wanted);
      return sendAll(
        session,
        async (workspace) => {
          const selected = names && (await selectChanges(workspace, session.journal.state, names, connection.cwd));
          return workspace.diff({ paths: selected?.paths, stat });
        },
        acceptChannel(channel),
      );
    },
    async 'work.checkpoint'({ session }) {
      const { journal, open } = registry.find(session);
      return { checkpoint: await markCheckpoint(journal, open.runtime) };
    },
    'work.rewind': async ({ session, to }) => ({ checkpoint: await registry.find(session).open.rewind(to, by) }),
    'work.update': ({ session, ...request }, { signal }) =>
      updateSession(registry.find(session), { ...request, signal }),
    'work.apply'({ session: wanted, ...request }) {
      const session = registry.find(wanted);
      return session.withWorkspace('commit', (workspace) =>
        applyWork(session, workspace, { ...request, cwd: connection.cwd }),
      );
    },
    'work.undoApply'({ session: wanted, ...request }) {
      const session = registry.find(wanted);
      return session.withWorkspace('checkpoint', (workspace) => undoWork(session, workspace, request));
    },
    async 'work.download'({ session: wanted, to }) {
      const session = registry.find(wanted);
      const files = await session.withWorkspace('checkpoint', (workspace) => workspace.download(to));
      session.journal.emit({ kind: 'downloaded', to });
      return { files };
    },
    'work.publish'({ session: wanted, ...request }, { signal }) {
      const session = registry.find(wanted);
      return session.withWorkspace('commit', (workspace) => publishWork(session, workspace, { ...request, signal }));
    },
  };
}
