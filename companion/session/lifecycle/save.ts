import { removeTree } from '../../system/remove';
import type { Workspace } from '../../workspace/types';
import { deliver } from '../delivery';
import type { SessionRecord } from '../record';
import { SandboxLauncher } from '../sandboxes/launcher';
import { commitWork, followBranch, takeCheckpoint } from './checkpoints';
import { runAllSteps } from './cleanup';

/** Where the latest files are: in a sandbox that runs, in the last snapshot, or in a copy whose sandbox has gone. */
export type LatestFiles = 'sandbox' | 'snapshot' | 'copy';

/** Commits the work and delivers it. Says whether all of it reached the branch. What fails is logged. */
export async function save(session: SessionRecord, workspace: Workspace, latest: LatestFiles): Promise<boolean> {
  const { journal } = session;
  const commit = (): Promise<unknown> => commitWork(journal, workspace);
  const isSaved = await runAllSteps(journal, {
    async 'read the files'() {
      if (latest === 'sandbox') await takeCheckpoint(journal, workspace, true);
      if (latest === 'copy') await readCopy(session, workspace);
    },
    'commit the work': () =>
      commit().catch(async (error: unknown) => {
        // Committing may find that the snapshot is damaged.
        if (latest !== 'snapshot' || !workspace.needsRescan) throw error;
        await readCopy(session, workspace);
        await commit();
      }),
  });
  await runAllSteps(journal, {
    // Before a session is ready, only its setup can have changed anything.
    'deliver the work': () => journal.state.startCommit !== undefined && deliver(session, workspace),
  });
  return isSaved;
}

/** A session that made no commit leaves no branch in the user's repository. Resuming it brings the branch back. */
export async function discardEmptyBranch({ journal }: SessionRecord, workspace: Workspace | undefined): Promise<void> {
  if (!workspace || workspace.isOwnStorage || journal.state.commits.length > 0) return;
  await runAllSteps(journal, { 'delete the unused branch': () => workspace.discard() });
}

/** Frees what a session holds on disk only while it is open. */
export async function release({ journal, storage }: SessionRecord, workspace: Workspace | undefined): Promise<void> {
  await runAllSteps(journal, {
    'release the working copy': () => workspace?.release(),
    'remove temporary files': () => removeTree(storage.temporaryDir),
  });
}

/** Reads the copy through a new sandbox. The host never reads what an agent could write. */
async function readCopy(session: SessionRecord, workspace: Workspace): Promise<void> {
  const { shared, journal, storage } = session;
  if (workspace.copyLags) return void (await followBranch(journal, workspace));
  const launcher = new SandboxLauncher({ shared, journal, storage, env: () => session.env });
  const box = await launcher.launch(workspace, 'other', new AbortController().signal);
  try {
    await workspace.track(box.guest, box.ownCopy);
    await takeCheckpoint(journal, workspace, true);
  } finally {
    await box.stop();
  }
}
