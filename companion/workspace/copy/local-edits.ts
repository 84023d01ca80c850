import { placeFile } from '../../protocol/files/place';
import type { Git } from '../git/git';
import { readLocalFile } from './local-files';
import { forEach } from '../parallel';
import type { Store } from '../git/store';
import { listTracked } from './survey';
import type { Edits, FileEntry } from '../git/trees';

/** Edits to tracked files that the user told git to overlook, with `--skip-worktree` or `--assume-unchanged`. */
export interface LocalEdits {
  /** The index entries of the marked files that are in the copy. */
  entries: Edits;
  /** The copy has git's version of these, in place of the user's. */
  withheld: string[];
  /** The user named these in `include`, so the copy has their version. */
  included: string[];
}

/**
 * Takes local edits out of a copy in which no command has run. What a sandbox never had cannot reach the branch or the
 * log, however the file is later edited, copied or printed.
 */
export async function withholdLocalEdits(
  store: Store,
  usersGit: Git,
  marked: Map<string, FileEntry>,
  include: string[],
): Promise<LocalEdits> {
  const { copyDir } = store.storage;
  const found: LocalEdits = { entries: new Map(), withheld: [], included: [] };
  if (marked.size === 0) return found;
  const rules = include.map((pattern) => `--exclude=${pattern.replace(/^\.\//, '/')}`);
  const named = new Set(rules.length > 0 ? await usersGit.fields(['ls-files', '-z', '-c', '-i', ...rules]) : []);
  await forEach([...marked], async ([path, entry]) => {
    const local = await readLocalFile(copyDir, path);
    // A sparse checkout marks the files that it leaves out.
    if (!local) return;
    found.entries.set(path, entry);
    if (store.objects.idOf('blob', local.content) === entry.id) return;
    const content = await store.loadFile(path, entry);
    if (content.equals(local.content)) return;
    found[named.has(path) ? 'included' : 'withheld'].push(path);
    if (named.has(path)) await store.keepAsWritten(path, entry, local.content);
    else await placeFile(copyDir, path, entry.kind, content);
  });
  found.withheld.sort();
  return found;
}

/** The first release copied local edits into every session. Its index of the copy still has the user's marks. */
export async function findCopiedLocalEdits(store: Store, root: string): Promise<string[]> {
  const copysGit = store.git.with({ env: { GIT_INDEX_FILE: store.storage.indexFile } });
  const tracked = await listTracked(copysGit, new AbortController().signal).catch(() => undefined);
  const edited: string[] = [];
  await forEach([...(tracked?.marked ?? [])], async ([path, entry]) => {
    const local = await readLocalFile(root, path);
    if (local && !local.content.equals(await store.loadFile(path, entry))) edited.push(path);
  });
  return edited.sort();
}
