import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { messageOf, SandporchError } from '../../protocol/errors';
import type { Parts } from '../parts';
import { RELOCATE_ADVICE } from '../git/store';
import type { Step } from './changes';
import { Journal, type JournalEntry } from './journal';
import { planReversal } from './revert';
import { hasSameContent, UserTree } from './user-tree';
import { ChangedMeanwhile, type WriteFailure, Writer } from './writer';

const ROLLBACK_ATTEMPTS = 5;

/** A transaction failed, and was taken back. */
export class RolledBack extends Error {
  constructor(
    override readonly cause: unknown,
    /** Files that keep the change, since the user has edited those very lines in the meantime. */
    readonly kept: string[],
  ) {
    super(messageOf(cause));
  }
}

/** Makes all of the changes or none. Recording the progress that follows them is what commits. */
export async function transact(parts: Parts, id: string, entry: JournalEntry): Promise<void> {
  const journal = new Journal(parts.storage.dir);
  const numbers = new Map(entry.steps.map((step, number) => [step, number]));
  const backupOf = (step: Step): string => join(journal.backupDir, String(numbers.get(step)));
  const writer = new Writer(parts.origin.root, id, { backupOf });
  try {
    // The entry names trees that have just been made.
    await parts.sync();
    await journal.begin(id, entry);
    await writer.write(entry);
    recordOutcome(parts, id, entry);
  } catch (error) {
    const kept = await rollBack(parts, id, entry, (step) => writer.done.has(step));
    await end(parts);
    throw new RolledBack(error, kept);
  }
  await end(parts);
}

export function hasInterruptedApply(storageDir: string): boolean {
  return new Journal(storageDir).pending !== undefined;
}

/** Leaves whole or undone the transaction that a crash interrupted, if there is one. Returns what to tell the user. */
export async function recoverTransaction(parts: Parts): Promise<string | undefined> {
  const { root } = parts.origin;
  const journal = new Journal(parts.storage.dir);
  const id = journal.pending;
  if (id === undefined) return undefined;
  if (parts.progress.lastTransaction === id) return void (await end(parts));
  requireFolder(root);
  const entry = await journal.read(id).catch(async (error: unknown) => {
    await end(parts);
    throw error;
  });
  await new Writer(root, id).sweep(entry);
  const tree = new UserTree(root);
  const isMade = ({ path, before, after }: Step): boolean => {
    const now = tree.find(path);
    return hasSameContent(now, after) && (!hasSameContent(before, after) || now?.kind === after?.kind);
  };
  // The user may also have finished it by other means, such as merging the branch.
  const isWhole = entry.steps.every(isMade) && entry.respelled.every(({ to }) => tree.spell(to) === to);
  if (isWhole) recordOutcome(parts, id, entry);
  const kept = isWhole ? [] : await rollBack(parts, id, entry, () => true);
  await end(parts);
  const rest = kept.length > 0 ? ` You have edited these since, so they stay as they are: ${kept.join(', ')}.` : '';
  return `Writing to ${root} was interrupted${isWhole ? ' after the last file' : ', and has been taken back'}.${rest}`;
}

export function requireFolder(root: string): void {
  if (!existsSync(root)) throw new SandporchError('not-found', `${root} is gone. ${RELOCATE_ADVICE}`);
}

/** It goes by what the disk holds, so it can itself be interrupted and run again. Returns the files that it had to leave. */
async function rollBack(
  parts: Parts,
  id: string,
  entry: JournalEntry,
  wasMade: (step: Step) => boolean,
): Promise<string[]> {
  const { root } = parts.origin;
  const backups = new UserTree(new Journal(parts.storage.dir).backupDir);
  const steps = entry.steps.flatMap((step, number): Step[] => {
    if (!wasMade(step)) return [];
    // A backup also has what was written to the file after it was replaced.
    const before = backups.read(String(number));
    return [before ? { ...step, before, source: join(backups.root, String(number)) } : step];
  });
  for (let attempt = 1; ; attempt++) {
    const { changes, conflicts } = await planReversal(parts.store, root, { ...entry, steps }, false);
    const failures: (ChangedMeanwhile | WriteFailure)[] = [];
    await new Writer(root, id, { onFailure: (failure) => failures.push(failure) }).write(changes);
    if (failures.length === 0) return conflicts;
    if (attempt < ROLLBACK_ATTEMPTS) continue;
    const broken = failures.find((failure) => !(failure instanceof ChangedMeanwhile));
    if (!broken) return [...conflicts, ...failures.map(({ path }) => path)];
    throw new SandporchError(
      'failed',
      `Part of the work is in ${root}, and could not be taken back. ${broken.message}. ` +
        'Mend that and run the command again, which first puts your files back.',
    );
  }
}

/** The journal's JSON drops what is undefined, and an undo must clear that too. */
function recordOutcome(parts: Parts, id: string, { later }: JournalEntry): void {
  parts.record({ appliedHead: undefined, marked: undefined, ...later, lastTransaction: id });
}

async function end(parts: Parts): Promise<void> {
  await parts.sync();
  await new Journal(parts.storage.dir).end(parts.progress.undoable ?? []);
}
