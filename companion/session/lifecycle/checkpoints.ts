import { setTimeout as sleep } from 'node:timers/promises';
import { openWorkspace } from '../../workspace';
import type { BranchSummary, MergeSummary, RecoveryContext, Workspace } from '../../workspace/types';
import { type CommitReason, commitRequestFor } from '../commit-requests';
import type { Journal } from '../log/journal';
import type { SessionRecord } from '../record';
import { headline, listSome } from '../text';

const CHANGES_PER_EVENT = 200;
const FETCH_PAUSE_MS = 500;
const LONGEST_FETCH_PAUSE_MS = 5000;
/** A power cut sets a file back by seconds, so by no more checkpoints than this. */
const RECENT_CHECKPOINTS = 100;

export function reopenWorkspace({ shared, storage, env, journal }: SessionRecord): Promise<Workspace> {
  return openWorkspace(storage.workspaceDir, env, recoveryContextOf(journal), shared.spares);
}

export function recoveryContextOf(journal: Journal): RecoveryContext {
  const snapshots = journal.events.flatMap((event) => (event.kind === 'checkpoint' ? event.snapshot : []));
  const onRepair = (text: string): void => {
    journal.notice('warning', text);
    if (journal.state.options.model) journal.emit({ kind: 'agent.told', text });
  };
  return { snapshots: snapshots.slice(-RECENT_CHECKPOINTS), onRepair };
}

/** Logs that the branch has gone or is back, so that no report names a branch that is not there. */
export async function checkBranch(journal: Journal, workspace: Workspace): Promise<void> {
  // A session that ended with no work has had its branch removed.
  const isGone = workspace.wasBranchGone && !(journal.state.ended && journal.state.commits.length === 0);
  const foundOn = isGone ? await workspace.refWithWork() : undefined;
  const { branchGone } = journal.state;
  if (isGone !== Boolean(branchGone) || foundOn !== branchGone?.foundOn)
    journal.emit({ kind: 'branch.checked', isGone, foundOn });
}

/** Records what changed in the working copy. Returns the checkpoint's number, if anything had. */
export async function takeCheckpoint(
  journal: Journal,
  workspace: Workspace,
  full = false,
): Promise<number | undefined> {
  const taken = await workspace.checkpoint({ full });
  const seq = taken && (await logCheckpoint(journal, workspace, taken));
  return (full ? await followBranch(journal, workspace) : undefined) ?? seq;
}

/** Takes in the user's own commits on the branch. Returns the checkpoint's number, if there were any. */
export async function followBranch(journal: Journal, workspace: Workspace): Promise<number | undefined> {
  const followed = await workspace.followBranch();
  if (!followed) return void (await checkBranch(journal, workspace));
  const { commits, files, heldBack, unresolved, changed, conflicts } = followed;
  const seq = await logCheckpoint(journal, workspace, followed);
  journal.emit({
    kind: 'committed',
    message: 'Commits from outside the session',
    commits,
    files,
    heldBack,
    unresolved,
  });
  await checkBranch(journal, workspace);
  if (conflicts.length > 0) {
    const text =
      `Commits on the branch conflict with the session's own changes to ${listSome(conflicts)}. ` +
      "Text files now have conflict markers, and the others keep the session's version.";
    journal.notice('warning', text);
    journal.emit({ kind: 'agent.told', text });
  } else if (changed.length > 0 && journal.state.options.model) {
    const text = `The user committed on the branch, which changed ${listSome(changed.map(({ path }) => path))}.`;
    journal.emit({ kind: 'agent.told', text });
  }
  return seq;
}

/** Returns the checkpoint's number. */
export async function logCheckpoint(
  journal: Journal,
  workspace: Workspace,
  { snapshot, changed }: Pick<MergeSummary, 'snapshot' | 'changed'>,
): Promise<number> {
  const tree = await treeForVerdicts(journal, workspace);
  return journal.emit({ kind: 'checkpoint', snapshot, changed: changed.slice(0, CHANGES_PER_EVENT), tree }).seq;
}

/** What tells whether a verdict still holds. Before there is one, no step pays for finding it. */
export async function treeForVerdicts({ state }: Journal, workspace: Workspace): Promise<string | undefined> {
  return state.verifying || state.verdicts.length > 0 ? workspace.committableTree() : undefined;
}

interface ChangeSource {
  signal: AbortSignal;
  nextChange(): Promise<void>;
  checkpoint(): Promise<unknown>;
}

/** A sandbox with a copy of its own may go at any moment, so its changes are not left there until a command ends. */
export async function fetchChanges(runtime: ChangeSource): Promise<void> {
  const { signal } = runtime;
  while (!signal.aborted) {
    await runtime.nextChange();
    const since = performance.now();
    await runtime.checkpoint().catch(() => undefined);
    // A command that writes all the time must not be slowed by it.
    const pauseMs = Math.min(LONGEST_FETCH_PAUSE_MS, Math.max(FETCH_PAUSE_MS, (performance.now() - since) * 5));
    await sleep(pauseMs, undefined, { signal }).catch(() => undefined);
  }
}

/** Commits the latest checkpoint to the session's branch. */
export async function commitWork(
  journal: Journal,
  workspace: Workspace,
  reason: CommitReason = { kind: 'save' },
): Promise<BranchSummary & { made: boolean }> {
  const { message, ...options } = await commitRequestFor(journal, workspace, reason);
  const summary = await workspace.commit(message, options);
  const { commits, files, heldBack, unresolved } = summary;
  const made = commits.at(-1) !== journal.state.commits.at(-1);
  if (
    made ||
    unresolved.length !== journal.state.conflicts.length ||
    JSON.stringify(heldBack) !== JSON.stringify(journal.state.heldBack)
  ) {
    journal.emit({ kind: 'committed', message: headline(message), commits, files, heldBack, unresolved });
  }
  await checkBranch(journal, workspace);
  return { ...summary, made };
}
