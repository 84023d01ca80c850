import { messageOf, SandporchError } from '../protocol/errors';
import type { Report } from '../protocol/report';
import type { Environment } from '../protocol/shapes';
import { holds, reportOf, workerOf } from '../protocol/status';
import type { BaseTip, Workspace } from '../workspace/types';
import { say } from './conversation/messages';
import { logCheckpoint } from './lifecycle/checkpoints';
import type { Journal } from './log/journal';
import { proveAgain } from './prove-again';
import type { Session } from './session';
import { unlessAborted } from '../protocol/signals';
import { listSome } from './text';

const FILES_PER_EVENT = 2000;

export interface UpdateRequest {
  /** A branch or commit to merge, in place of the branch that the session started from. */
  from?: string;
  /** False leaves finished work unproven on its new base. */
  prove?: boolean;
  env: Environment;
  signal: AbortSignal;
}

export interface Updated {
  /** The branch that was merged, if it had anything new. */
  merged?: string;
  conflicts: string[];
  /** Present if the merged work was proven. */
  outcome?: Report['outcome'];
}

/**
 * Merges the base branch into a session. If a resting agent gets conflicts, this waits for it. Work that had been
 * proven is proven again, since a merge without conflicts can still break it.
 */
export async function updateSession(session: Session, request: UpdateRequest): Promise<Updated> {
  const { journal } = session;
  const earlier = journal.state.verdicts.length;
  const updated = await merge(session, request);
  if (updated.conflicts.length > 0) return updated;
  if (request.prove !== false && awaitsProof(journal))
    await proveAgain(session, request.env, request.signal, { isAsIs: true });
  const wasProven = journal.state.verdicts.length > earlier;
  return wasProven ? { ...updated, outcome: reportOf(journal.state).outcome } : updated;
}

/** Whether a merge has ended the last verdict, also one by an update that was cut short. A busy agent ends with its own. */
function awaitsProof({ state, events }: Journal): boolean {
  const { verification, agent, verifying } = state;
  if (!verification?.accepted || verification.checks.length === 0 || agent !== 'off' || verifying) return false;
  return events.slice(verification.seq).some(({ kind }) => kind === 'base.merged') && !holds(verification, state);
}

async function merge(session: Session, request: UpdateRequest): Promise<Updated> {
  const { journal } = session;
  const { env, signal } = request;
  if (journal.state.parent !== undefined)
    throw new SandporchError('refused', "A child session's base is its parent's work. Update the parent.");
  const tip = await session.withWorkspace('checkpoint', (workspace) => workspace.findBaseTip(request));
  if (tip.note) journal.notice('warning', tip.note);
  await journal.until(({ verifying }) => !verifying, signal);

  const wasOpen = Boolean(session.ifOpen);
  let result = await mergeOnce(session, tip);
  if (result.conflicts.length === 0) return result;
  if (!session.ifOpen) {
    await session.resume(env);
    result = await mergeOnce(session, tip);
  }
  if (result.conflicts.length === 0 || !(await resolveByAgent(session, result.conflicts, request))) return result;
  if (!wasOpen) await session.close('finished');
  return { ...result, conflicts: journal.state.conflicts };
}

/** Earlier conflicts come first: nothing more is merged while they remain. */
async function mergeOnce(session: Session, tip: BaseTip): Promise<Updated> {
  const { journal } = session;
  // A commit would conclude the merge, with its markers.
  const conflicts = await session.withWorkspace('checkpoint', (workspace) => workspace.unresolvedConflicts());
  if (conflicts.length > 0) return { conflicts };
  return session.withWorkspace('commit', (workspace) => mergeAndLog(journal, workspace, tip));
}

async function mergeAndLog(journal: Journal, workspace: Workspace, tip: BaseTip): Promise<Updated> {
  const { isMerged, ...merged } = await workspace.mergeBase(tip);
  const { commits, files, heldBack, conflicts, changed } = merged;
  if (!isMerged) return { conflicts };
  const { name, commit } = tip;
  await logCheckpoint(journal, workspace, merged);
  journal.emit({ kind: 'base.merged', name, commit, conflicts, files: changed.slice(0, FILES_PER_EVENT) });
  if (conflicts.length === 0) journal.emit({ kind: 'committed', message: `Merge ${name}`, commits, files, heldBack });
  if (changed.length > 0 && workerOf(journal.state)) {
    const text = `New commits of ${name} were merged into your files. They changed: ${listSome(changed.map(({ path }) => path))}.`;
    journal.emit({ kind: 'agent.told', text });
  }
  return { merged: name, conflicts };
}

/** False if the conflicts are left to the user, or to an agent that is busy with its own task. */
async function resolveByAgent(session: Session, conflicts: string[], { env, signal }: UpdateRequest): Promise<boolean> {
  const { journal } = session;
  const { task, options } = journal.state;
  if (task === undefined || !workerOf(journal.state) || options.adviceOnly) return false;
  const text =
    `Resolve the merge conflicts in: ${listSome(conflicts, 100)}.\n\n` +
    'Between the markers, "yours" is your work and the other side is the base branch. Keep the intent of both, and remove ' +
    'every marker. Where a file cannot hold markers, FILE.conflict explains: delete that note when the file is right. ' +
    'Run the tests, then finish. Sandporch commits the merge.';
  try {
    const { intent } = await say(session, 'sandporch', { text, intent: 'task', env });
    if (intent !== 'task') return false;
  } catch (error) {
    journal.notice('warning', `The agent could not be given the conflicts. ${messageOf(error)}`);
    return false;
  }
  await unlessAborted(session.settled(), signal);
  return true;
}
