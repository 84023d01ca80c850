import { realpath } from 'node:fs/promises';
import pLimit, { type LimitFunction } from 'p-limit';
import { SandporchError } from '../../protocol/errors';
import { findMovedProject, findProject, isProjectGone, planRelocation, recordedStart } from '../../workspace';
import type { Session } from '../session';

/** Requests that arrive together would otherwise each make the same move. */
const moves = new WeakMap<Session, LimitFunction>();

/** Follows a project that has been moved, if it can be found. `near` is where the user is. */
export function followProject(session: Session, near: string | undefined, reopens: boolean): Promise<void> {
  return oneMoveAtATime(session, async () => {
    const origin = recordedStart(session.storage.workspaceDir)?.origin;
    if (!origin) return;
    // A crash may have come between the workspace's record of a move and the log's.
    const isUnlogged = !isProjectGone(origin) && origin.root !== session.status.root;
    const root = isUnlogged
      ? origin.root
      : isProjectGone(origin) && (await findMovedProject(origin, near, session.env));
    if (root) await move(session, root, reopens);
  });
}

/** Takes the user's word for where the project is now. */
export function relocate(session: Session, dir: string): Promise<void> {
  return oneMoveAtATime(session, async () => {
    const project = await findProject(dir, session.env);
    const origin = recordedStart(session.storage.workspaceDir)?.origin;
    const root = origin?.isOwnStorage ? project.dir : project.root;
    if (origin && !isProjectGone(origin) && root === session.status.root && (await realpath(origin.root)) === root)
      return;
    if (session.journal.state.startCommit === undefined)
      throw new SandporchError('ended', 'The session never became ready, so it has no files. Start a new one.');
    await move(session, root, true);
  });
}

/** A sandbox shows its copy at the project's path, so an open session gets a new one. */
async function move(session: Session, root: string, reopens: boolean): Promise<void> {
  const record = await planRelocation(session.storage.workspaceDir, root, session.env);
  const wasOpen = session.isActive;
  await session.whileEnded(async () => {
    const { journal } = session;
    const from = journal.state.root;
    await record();
    journal.emit({ kind: 'session.moved', root });
    journal.notice('info', `The project has moved from ${from} to ${root}.`);
  });
  await session.finishSaving();
  if (wasOpen && reopens) await session.resume(session.env);
}

function oneMoveAtATime(session: Session, work: () => Promise<void>): Promise<void> {
  const limit = moves.get(session) ?? pLimit(1);
  moves.set(session, limit);
  return limit(work);
}
