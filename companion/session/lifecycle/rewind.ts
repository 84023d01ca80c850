import { SandporchError } from '../../protocol/errors';
import type { Actor } from '../../protocol/shapes';
import { foldEvents, type SessionState } from '../../protocol/state';
import type { Journal } from '../log/journal';
import type { Runtime } from './runtime';
import { logCheckpoint, treeForVerdicts } from './checkpoints';
import { listSome } from '../text';

/** A checkpoint of the present, also when nothing has changed since the last. */
export async function markCheckpoint(journal: Journal, runtime: Runtime): Promise<number> {
  const taken = await runtime.checkpoint(true);
  const { workspace } = await runtime.ready();
  return taken ?? logCheckpoint(journal, workspace, { snapshot: workspace.snapshot, changed: [] });
}

/** The session as it was at an event. A step's checkpoint comes just before its result, which belongs with it. */
export function stateAt({ events, state: now }: Journal, seq: number): SessionState {
  if (seq < (now.importedAt ?? 0)) {
    throw new SandporchError(
      'refused',
      `Checkpoints do not travel with an export. Rewind to ${now.importedAt} or later.`,
    );
  }
  const merge = events.findLast((event) => event.kind === 'base.merged');
  if (merge && seq < merge.seq) {
    const why = `Files from before the update would undo the commits of ${merge.name}.`;
    throw new SandporchError('refused', `${why} Rewind to ${merge.seq} or later.`);
  }
  const withResult = events[seq - 1]?.kind === 'checkpoint' && events[seq]?.kind === 'verb.finished';
  const state = seq <= events.length ? foldEvents(events.slice(0, withResult ? seq + 1 : seq)) : undefined;
  if (state) return state;
  throw new SandporchError(
    'not-found',
    `There is no checkpoint ${seq}. This session's events run from 1 to ${events.length}.`,
  );
}

/** Restores files, tasks and conversation. Gives the checkpoint that undoes it. */
export async function rewind(journal: Journal, runtime: Runtime, then: SessionState, by: Actor): Promise<number> {
  const running = await runtime.ready();
  await running.terminals.stopBackground();
  const undo = await markCheckpoint(journal, runtime);
  const snapshot = then.snapshot ?? running.workspace.startCommit;
  const staying = await running.workspace.restore(snapshot);
  const tree = await treeForVerdicts(journal, running.workspace);
  const { tasks, setupSteps } = then;
  // A verdict belongs to its files, also where it was given after the point that is rewound to.
  const onTheseFiles = journal.state.verdicts.findLast(
    (one) => one.accepted && tree !== undefined && one.tree === tree,
  );
  const verdict = (onTheseFiles ?? then.verification)?.seq;
  journal.emit({ kind: 'rewound', by, to: then.lastSeq, snapshot, tasks, setupSteps, tree, verdict });
  // The branch must hold what the report calls verified.
  if (onTheseFiles)
    await runtime.commit({ kind: 'named', message: 'Go back to files that were checked' }).catch(() => undefined);
  if (staying.length > 0)
    journal.notice(
      'warning',
      `These large files stay as they are, since that version is no longer kept: ${listSome(staying)}.`,
    );
  await runtime.startServices(running);
  return undo;
}
