import { messageOf } from '../../protocol/errors';
import { Drafts } from '../../system/drafts';
import { removeTree } from '../../system/remove';
import { reapTerminals } from '../../terminal';
import { hasInterruptedApply, moveIntoPlace, openWorkspace } from '../../workspace';
import type { SessionRecord } from '../record';
import { reopenWorkspace } from './checkpoints';
import { runAllSteps } from './cleanup';
import { discardEmptyBranch, release, save } from './save';

/** Ends a session whose companion was killed: clears what it left running, and commits its files. */
export async function recover(session: SessionRecord): Promise<void> {
  const { journal, storage, env } = session;
  await runAllSteps(journal, {
    'end the tmux servers': () => reapTerminals(storage.socketDir, env),
    'remove temporary files': () => removeTree(storage.temporaryDir),
  });
  const wasReady = journal.state.startCommit !== undefined;
  // A damaged log is no proof that nobody worked in the copy.
  if (!wasReady && !session.isDamaged)
    await runAllSteps(journal, { 'remove the unused copy': () => discardCopy(session) });
  const unsaved = wasReady && !(await saveLeftovers(session));
  if (journal.state.members) journal.emit({ kind: 'room.closed' });
  const error = { code: 'failed', message: 'The companion was killed while this session was open.' } as const;
  journal.emit({ kind: 'session.ended', reason: 'crashed', error, unsaved: unsaved || undefined });
}

/** Leaves whole or undone what a killed companion was writing to the user's folders. It never rejects. */
export async function recoverWrites(session: SessionRecord): Promise<void> {
  const { storage } = session;
  const drafts = new Drafts(storage.workspaceDir);
  if (drafts.hasLeftovers)
    await runAllSteps(session.journal, {
      'clear an interrupted download or export': () => drafts.recover(moveIntoPlace),
    });
  if (!hasInterruptedApply(storage.workspaceDir)) return;
  const { journal } = session;
  await runAllSteps(journal, {
    async 'take back an interrupted apply'() {
      const workspace = await reopenWorkspace(session);
      const told = await workspace.recoverApply().finally(() => workspace.release());
      if (told) journal.notice('warning', told);
    },
  });
}

/** Commits the files of a session that has no sandbox. Says whether they all reached the branch. */
export async function saveLeftovers(session: SessionRecord): Promise<boolean> {
  const workspace = await reopenWorkspace(session).catch((error: unknown) => {
    session.journal.notice('error', `Could not save the work: ${messageOf(error)}`);
  });
  if (!workspace) return false;
  try {
    const isSaved = await save(session, workspace, 'copy');
    if (isSaved) await discardEmptyBranch(session, workspace);
    return isSaved;
  } finally {
    await release(session, workspace);
  }
}

/** Takes back the copy and the branch of a session that never became ready. */
export async function discardCopy({ storage, env }: SessionRecord): Promise<void> {
  // The branch is made last, so a copy that does not open has none.
  const workspace = await openWorkspace(storage.workspaceDir, env).catch(() => undefined);
  await workspace?.discard().finally(() => workspace.release());
  await removeTree(storage.workspaceDir);
}
