import { existsSync } from 'node:fs';
import { mkdir, mkdtemp, readFile, stat, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import type { FileRecord } from '../../protocol/files/records';
import { LIMITS } from '../../protocol/limits';
import { removeTree } from '../../system/remove';
import { HistoryCache } from './history-cache';
import { type HistorySource, linkPacks, packFilesIn, writePack } from '../git/packs';
import { forEach } from '../parallel';
import type { CoreParts } from '../core-parts';
import { listRefs, REFS_FILE } from '../git/refs';
import { prepareSubmodule } from './submodules';

const PACKS = 'objects/pack';
/** A pack that is sent as a change has to fit in one record. */
const SENT_PACK_BYTES = LIMITS.snapshotFileBytes >> 1;

interface Filled {
  /** Objects whose whole history is in the packs. */
  tips: string[];
  submodulePacks: string[];
  isWhole: boolean;
}

/**
 * Git's objects for a session's sandboxes: what its branch reaches, and so no stash and no other branch. They are kept
 * in a folder that is shaped like a `.git`, whose objects a sandbox either borrows or is sent.
 */
export class History {
  private readonly dir: string;
  private readonly source: HistorySource;
  private filled?: Promise<Filled>;
  private latestOnly?: Promise<string>;

  constructor(private readonly parts: CoreParts) {
    const { store, storage, origin } = parts;
    this.dir = storage.historyDir;
    this.source = { ...origin.repository, git: store.git, config: store.config, objectsDir: storage.objectsDir };
  }

  /** Makes sure that the folder has the history of `head`. Returns false if a partial clone lacks some of it. */
  async include(head: string, signal?: AbortSignal): Promise<boolean> {
    const add = (filled: Filled): Promise<Filled> => this.add(filled, [head], signal);
    const anew = (): Promise<Filled> => this.fill(signal).then(add);
    // What was packed before may have been pruned from the repository since.
    this.filled = this.filled?.then(add).catch(anew) ?? anew();
    return (await this.filled).isWhole;
  }

  /** A folder to lay over the `.git` of a copy that is sent. Of a large history it has only the commit that was copied. */
  async forSending(signal: AbortSignal): Promise<string> {
    await this.include(this.parts.origin.copiedCommit, signal);
    let bytes = 0;
    for (const name of await packFilesIn(join(this.dir, PACKS)))
      bytes += (await stat(join(this.dir, PACKS, name))).size;
    if (bytes <= LIMITS.sentHistoryBytes) return this.dir;
    return (this.latestOnly ??= this.packLatest(signal).catch((error: unknown) => {
      this.latestOnly = undefined;
      throw error;
    }));
  }

  /** The same for a checkout of `head` in which no command has run. What that folder lacks of it goes in the checkout. */
  async forSendingCheckout(copyDir: string, head: string, signal: AbortSignal): Promise<string> {
    const { copiedCommit } = this.parts.origin;
    await this.include(head, signal);
    const dir = await this.forSending(signal);
    if (dir !== this.dir && head !== copiedCommit)
      await writePack(this.source, { revisions: [head, `^${copiedCommit}`], into: join(copyDir, '.git', PACKS) });
    return dir;
  }

  /** The files that give a sent copy's `.git` what `head` has beyond `known`. */
  async *between(known: string, head: string): AsyncIterable<FileRecord> {
    if (head === known) return;
    const into = await mkdtemp(`${this.dir}.`);
    try {
      await writePack(this.source, { revisions: [head, `^${known}`], into, largestBytes: SENT_PACK_BYTES });
      for (const name of await packFilesIn(into)) {
        yield { path: `.git/${PACKS}/${name}`, kind: 'file', content: await readFile(join(into, name)) };
      }
    } finally {
      await removeTree(into);
    }
  }

  /** None until the folder has been filled. */
  async refsFiles(): Promise<FileRecord[]> {
    const file = join(this.dir, REFS_FILE);
    return existsSync(file) ? [{ path: `.git/${REFS_FILE}`, kind: 'file', content: await readFile(file) }] : [];
  }

  /** Moves the main branches to where `head` left them, so that `git diff main...` stays true. False if none moved. */
  async moveBranches(head: string): Promise<boolean> {
    await this.include(head);
    const file = join(this.dir, REFS_FILE);
    const [old, { text }] = [await readFile(file, 'utf8'), await listRefs(this.source.git, head)];
    // A newer tag may be an object that the sandbox was never given.
    const lines = (refs: string, isTag: boolean): string[] =>
      refs.split('\n').filter((line) => line && line.includes(' refs/tags/') === isTag);
    const moved = [...lines(text, false), ...lines(old, true)].map((line) => `${line}\n`).join('');
    await writeFile(file, moved);
    return moved !== old;
  }

  async remove(): Promise<void> {
    await Promise.allSettled([this.filled, this.latestOnly]);
    this.filled = this.latestOnly = undefined;
    const { dir } = this;
    await Promise.all([dir, `${dir}-latest`, this.parts.storage.historyCacheDir].map(removeTree));
  }

  private async fill(signal?: AbortSignal): Promise<Filled> {
    const { dir, source } = this;
    const { origin, storage, env } = this.parts;
    const { startCommit, trustedCommit, conflict, cacheDir = storage.historyCacheDir } = origin;
    const packDir = join(dir, PACKS);
    await mkdir(packDir, { recursive: true });
    const cached = origin.isOwnStorage ? undefined : trustedCommit;
    const submodulePacks: string[] = [];
    const [refs, linked] = await Promise.all([
      listRefs(source.git, startCommit),
      cached === undefined ? undefined : new HistoryCache(cacheDir, source, signal).linkInto(packDir, cached),
      forEach(origin.checkedOutSubmodules ?? [], async (submodule) => {
        const place = { origin, env, cacheDir, packDir, gitDir: dir, signal };
        submodulePacks.push(...(await prepareSubmodule(submodule, place)));
      }),
    ]);
    await writeFile(join(dir, REFS_FILE), refs.text);
    const sides = conflict?.stages.flatMap((line) => (line.startsWith('160000') ? [] : line.split(' ', 2)[1]!)) ?? [];
    const filled = { tips: cached ? [cached] : [], submodulePacks, isWhole: linked?.isWhole ?? true };
    await this.add(filled, [...refs.tagObjects, startCommit], signal);
    // The user may have given the merge up since, and git may have dropped its other side.
    await this.pack(filled, [...(conflict?.mergeHeads ?? []), ...sides], signal).catch(() => signal?.throwIfAborted());
    return { ...filled, tips: [startCommit] };
  }

  private async add(filled: Filled, ids: string[], signal?: AbortSignal): Promise<Filled> {
    const added = ids.filter((id) => !filled.tips.includes(id));
    await this.pack(filled, added, signal);
    return { ...filled, tips: [...filled.tips, ...added] };
  }

  private async pack({ tips }: Filled, ids: string[], signal?: AbortSignal): Promise<void> {
    if (ids.length === 0) return;
    // The folder may be being sent, so nothing half made may lie in it.
    const into = await mkdtemp(`${this.dir}.`);
    try {
      await writePack(this.source, { revisions: [...ids, ...tips.map((id) => `^${id}`)], into, signal });
      await linkPacks(into, join(this.dir, PACKS), await packFilesIn(into));
    } finally {
      await removeTree(into);
    }
  }

  private async packLatest(signal: AbortSignal): Promise<string> {
    const dir = `${this.dir}-latest`;
    const commit = this.parts.origin.copiedCommit;
    await removeTree(dir);
    await writePack(this.source, { revisions: [`--shallow ${commit}`, commit], into: join(dir, PACKS), signal });
    await linkPacks(join(this.dir, PACKS), join(dir, PACKS), (await this.filled)?.submodulePacks ?? []);
    await writeFile(join(dir, 'shallow'), `${commit}\n`);
    return dir;
  }
}
