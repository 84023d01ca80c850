import { mkdtemp, rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import type { LocalFile } from '../copy/local-files';
import type { Store } from './store';
import { type Edits, type Entry, isFile, isSame } from './trees';

/** `git merge-file` exits with the number of conflicts, up to this. More is an error, as for a binary file. */
const MOST_CONFLICTS = 127;

export interface Sides<T> {
  base: T;
  yours: T;
  theirs: T;
}

export type Versions = Partial<Sides<Entry>>;

export interface MergedText {
  content: Buffer;
  hasConflict: boolean;
}

/**
 * What to write, where no `file` deletes. `hasConflict` is absent if that is simply their side. `conflict` is one that
 * markers cannot show.
 */
export type Resolution = { file?: LocalFile; hasConflict?: boolean } | 'keep' | 'conflict';

/** Decides what becomes of one file. `label` names their side in conflict markers. */
export async function resolveFile(store: Store, path: string, versions: Versions, label: string): Promise<Resolution> {
  const { base, yours, theirs } = versions;
  if (isSame(yours, theirs) || isSame(base, theirs)) return 'keep';
  if (isSame(yours, base)) {
    return { file: isFile(theirs) ? { kind: theirs.kind, content: await store.loadFile(path, theirs) } : undefined };
  }
  if (!isRegular(yours) || !isRegular(theirs)) return 'conflict';
  const kind = yours.kind === base?.kind ? theirs.kind : yours.kind;
  const settled = yours.id === base?.id ? theirs : theirs.id === base?.id || theirs.id === yours.id ? yours : undefined;
  if (settled) return { file: { kind, content: await store.loadFile(path, settled) }, hasConflict: false };

  const merged = await mergeText(store, await readSides(store, path, versions), label);
  if (!merged) return 'conflict';
  return { file: { kind, content: await asCheckedOut(store, path, merged.content) }, hasConflict: merged.hasConflict };
}

/** The text to merge. What a filter stores, such as a pointer or ciphertext, is no use, so that is checked out first. */
export async function readSides(store: Store, path: string, { base, yours, theirs }: Versions): Promise<Sides<Buffer>> {
  const isFiltered = await store.hasFilter(path);
  const read = async (side?: Entry): Promise<Buffer> =>
    isRegular(side) ? (isFiltered ? store.loadFile(path, side) : store.objects.blob(side.id)) : Buffer.alloc(0);
  return { base: await read(base), yours: await read(yours), theirs: await read(theirs) };
}

/** Turns a merge of what `readSides` gave into a file's content. */
export async function asCheckedOut(store: Store, path: string, merged: Buffer): Promise<Buffer> {
  if (await store.hasFilter(path)) return merged;
  return store.loadFile(path, { kind: 'file', id: await store.objects.write('blob', merged) });
}

/** Git's three-way merge. Undefined if a side is binary. With `keepYours`, a conflict takes your side and no markers. */
export async function mergeText(
  { git, storage }: Store,
  { base, yours, theirs }: Sides<Buffer>,
  label: string,
  { keepYours = false } = {},
): Promise<MergedText | undefined> {
  const dir = await mkdtemp(join(storage.dir, 'merge-'));
  try {
    const files = Object.entries({ yours, base, theirs });
    await Promise.all(files.map(([name, content]) => writeFile(join(dir, name), content)));
    const { exitCode, stdout } = await git.attempt([
      ...['merge-file', '--stdout', ...(keepYours ? ['--ours'] : []), '-L', 'yours', '-L', 'start', '-L', label],
      ...files.map(([name]) => join(dir, name)),
    ]);
    return exitCode === null || exitCode > MOST_CONFLICTS ? undefined : { content: stdout, hasConflict: exitCode > 0 };
  } finally {
    await rm(dir, { recursive: true, force: true });
  }
}

/** Makes in the tree `yours` the changes from `base` to `theirs`. A file that conflicts is taken from `fallback`. */
export async function mergeTrees(store: Store, revisions: Sides<string>, fallback = revisions.yours): Promise<string> {
  const { trees } = store;
  const edits: Edits = new Map();
  for (const { path, before: base, after: theirs } of await trees.compare(revisions.base, revisions.theirs)) {
    const yours = await trees.find(revisions.yours, path);
    if (isSame(yours, base) || isSame(yours, theirs)) {
      edits.set(path, theirs);
      continue;
    }
    const outcome = await resolveFile(store, path, { base, yours, theirs }, 'theirs');
    const file = typeof outcome === 'object' && !outcome.hasConflict ? outcome.file : undefined;
    const merged = file && (await store.storeFile(path, file.kind, file.content, yours));
    edits.set(path, merged ?? (await trees.find(fallback, path)));
  }
  return trees.edit(revisions.yours, edits);
}

/** Whether it is a file and no link. */
export function isRegular<T extends Pick<Entry, 'kind'>>(
  one: T | undefined,
): one is T & { kind: 'file' | 'executable' } {
  return one?.kind === 'file' || one?.kind === 'executable';
}
