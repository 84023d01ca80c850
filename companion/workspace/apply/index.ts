import { errnoOf, messageOf, SandporchError } from '../../protocol/errors';
import { foldersAbove, foldPath } from '../../protocol/files/paths';
import { KeyedMutex } from '../../system/keyed-mutex';
import { withoutInterruption } from '../../system/shutdown';
import { baseOf } from '../history/branch-base';
import { mergeTrees } from '../git/merge';
import type { Parts } from '../parts';
import type { ApplyProgress } from '../state';
import type { Applied, ApplyRequest, UndoRequest } from '../types';
import type { Changes } from './changes';
import { Journal } from './journal';
import { planApply } from './plan';
import { planReversal } from './revert';
import { recoverTransaction, requireFolder, RolledBack, transact } from './transaction';
import {
  cannotBeMarked,
  cannotBeUndone,
  conflictCauses,
  droppedHidden,
  followedRenames,
  takenOut,
  warningsFor,
} from './warnings';
import { ChangedMeanwhile } from './writer';

export { hasInterruptedApply } from './transaction';

const UNDO_DEPTH = 10;
/** How often to plan again because a file changed under the writing. */
const ATTEMPTS = 4;

/** One for each project, since two sessions must not merge into one file at once. */
const mutex = new KeyedMutex();

/** Merges the branch's changes into the user's files, and never touches their index. */
export function applyToUser(parts: Parts, request: ApplyRequest): Promise<Applied> {
  const { origin, store } = parts;
  const clashes = new Set<string>();
  return withProjectLock(parts, async () => {
    const plan = await planApply(parts, request, clashes);
    const conflicts = [...plan.conflicts.keys()].sort();
    const isBlocked = conflicts.length > 0 && !request.markers;
    const warnings = [
      ...warningsFor(plan.changes.steps, origin.root, store.config),
      ...conflictCauses(plan.conflicts),
      ...(request.markers ? cannotBeMarked(plan.unmarked, origin.branch) : []),
      ...takenOut(plan.takenOut.filter((path) => !plan.conflicts.has(path))),
      ...followedRenames(plan.followed),
      ...droppedHidden(plan.droppedHidden),
    ];
    const result = { files: isBlocked ? [] : plan.files, conflicts, warnings };
    if (isBlocked || request.dryRun) return result;

    const earlier = progressOf(parts);
    const isWhole = !request.files && conflicts.length === 0;
    const unmarked = new Set(plan.unmarked);
    const marked = [...new Set([...(earlier.marked ?? []), ...conflicts.filter((path) => !unmarked.has(path))])];
    const later = { ...earlier, applied: plan.applied, marked, ...(isWhole && { appliedHead: parts.progress.head }) };
    const id = Journal.newId();
    if (plan.files.length === 0) parts.record(later);
    else {
      const undoable = [...(earlier.undoable ?? []), id].slice(-UNDO_DEPTH);
      await commit(parts, id, plan.changes, { ...later, undoable }).catch((error: unknown) => {
        for (const path of clashingNames(error, plan.changes)) clashes.add(path);
        throw error;
      });
    }
    return result;
  });
}

/** Takes back the last apply that changed something and has not been undone. */
export function undoApply(parts: Parts, { markers, dryRun }: UndoRequest): Promise<Applied> {
  const { origin, store, storage } = parts;
  return withProjectLock(parts, async () => {
    const { undoable = [] } = parts.progress;
    const last = undoable.at(-1);
    if (last === undefined) throw new SandporchError('not-found', 'This session has no apply to undo.');
    const entry = await new Journal(storage.dir).read(last);
    const { changes, conflicts, unmarked } = await planReversal(store, origin.root, entry, markers);
    if (conflicts.length > 0 && !markers) return { files: [], conflicts, warnings: [] };
    const files = new Set([...changes.steps.map(({ path }) => path), ...changes.respelled.map(({ to }) => to)]);
    const result = { files: [...files].sort(), conflicts, warnings: cannotBeUndone(unmarked) };
    if (dryRun) return result;

    // The user may have rebased the branch since.
    const applied = await mergeTrees(store, {
      base: entry.base,
      yours: entry.earlier.applied,
      theirs: baseOf(parts).tree,
    });
    const { appliedHead, marked } = entry.earlier;
    const later = { applied, appliedHead, marked, undoable: undoable.slice(0, -1) };
    await commit(parts, Journal.newId(), changes, later);
    return result;
  });
}

/** Leaves whole or undone what a crash interrupted. Returns what to tell the user, if there was anything. */
export function recoverApply(parts: Parts): Promise<string | undefined> {
  return mutex.run(parts.origin.root, () => recoverTransaction(parts));
}

function commit(parts: Parts, id: string, changes: Changes, later: ApplyProgress): Promise<void> {
  const entry = { ...changes, base: baseOf(parts).tree, earlier: progressOf(parts), later };
  return withoutInterruption(() => transact(parts, id, entry));
}

function progressOf({ progress: { applied, appliedHead, marked, undoable } }: Parts): ApplyProgress {
  return { applied, appliedHead, marked, undoable };
}

/** Runs `attempt` with the project to itself, and again whenever the user's saving gets in between. */
function withProjectLock(parts: Parts, attempt: () => Promise<Applied>): Promise<Applied> {
  const { root } = parts.origin;
  return mutex.run(root, async () => {
    requireFolder(root);
    await recoverTransaction(parts);
    const kept = new Set<string>();
    for (let count = 1; ; count++) {
      try {
        return await attempt();
      } catch (error) {
        const cause = error instanceof RolledBack ? error.cause : error;
        if (error instanceof RolledBack) for (const path of error.kept) kept.add(path);
        // A file can also go between the look at it and the reading.
        const isRace = cause instanceof ChangedMeanwhile || errnoOf(cause) === 'ENOENT';
        if (isRace && count < ATTEMPTS) continue;
        throw error instanceof SandporchError ? error : failure(cause, [...kept]);
      }
    }
  });
}

function failure(cause: unknown, kept: string[]): SandporchError {
  const isRace = cause instanceof ChangedMeanwhile;
  const what = isRace ? `${cause.path} keeps changing. Stop what writes to it, and try again` : messageOf(cause);
  const rest = kept.length > 0 ? `, except in what you edited meanwhile: ${kept.join(', ')}` : '';
  return new SandporchError(isRace ? 'conflict' : 'failed', `Nothing was changed${rest}. ${what}.`, { cause });
}

/** Only writing shows whether a disk takes two new names for one. Returns all that share the name which was refused. */
function clashingNames(error: unknown, { steps }: Changes): string[] {
  if (!(error instanceof RolledBack && error.cause instanceof ChangedMeanwhile)) return [];
  const refused = foldPath(error.cause.path);
  const sharing = steps.filter(
    ({ path, after }) => after && [...foldersAbove(path), path].some((name) => foldPath(name) === refused),
  );
  const hasFile = sharing.some(({ path }) => foldPath(path) === refused);
  return sharing.length > 1 && hasFile ? sharing.map(({ path }) => path) : [];
}
