import type { EventOf } from '../../protocol/events';
import { automaticSandboxes } from '../../protocol/sandboxes';
import { LOG_VERSION } from '../../protocol/version';
import { recordedStart } from '../../workspace';
import type { Journal } from './journal';
import type { SessionStorage } from './storage';

/** A log's first event, from whatever else knows of the session. Options that are lost give it no access. */
export function lostFirstEvent(storage: SessionStorage, session: string): EventOf<'session.created'> {
  const spare = storage.readSpare();
  if (spare) return spare.created;
  const status = storage.readStatus({ evenIfOutdated: true });
  const origin = recordedStart(storage.workspaceDir)?.origin;
  const root = status?.root ?? origin?.root ?? '';
  const branch = status?.branch ?? origin?.branch ?? `sandporch/${session}`;
  return {
    ...{ seq: 1, kind: 'session.created', version: LOG_VERSION, session, root, branch, options: {} },
    time: status?.createdAt ?? storage.madeAt,
    name: status?.name ?? branch.replace(/^sandporch\//, ''),
    dir: status?.dir ?? (origin?.subfolder ? `${root}/${origin.subfolder}` : root),
    sandbox: status?.sandbox ?? automaticSandboxes(process.platform)[0]!,
    parent: status?.parent,
  };
}

/** Logs again that a session became ready or ended, if its log has lost that. `wasEnded` is what its status said. */
export function logLostEvents(journal: Journal, storage: SessionStorage, isDamaged: boolean, wasEnded: boolean): void {
  const { ended, startCommit } = journal.state;
  const lostStart = startCommit === undefined ? findStart(storage, isDamaged) : undefined;
  if (lostStart) {
    journal.notice('warning', "Part of this session's log was lost, as in a power cut. Its files are kept.");
    journal.emit({ kind: 'session.ready', startCommit: lostStart });
  }
  // The log may have lost commits too, which saving once more brings back.
  if (ended ? lostStart : wasEnded)
    journal.emit({ kind: 'session.ended', reason: ended?.reason ?? 'stopped', unsaved: true });
}

function findStart(storage: SessionStorage, isDamaged: boolean): string | undefined {
  const spare = storage.readSpare();
  if (spare?.startCommit) return spare.startCommit;
  const recorded = recordedStart(storage.workspaceDir);
  return isDamaged || (!spare && recorded?.hasWork) ? recorded?.origin.startCommit : undefined;
}
