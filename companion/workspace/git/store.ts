import { createHash } from 'node:crypto';
import { existsSync } from 'node:fs';
import { mkdir, readdir, readFile, rm, stat, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { SandporchError } from '../../protocol/errors';
import { encodePath } from '../../protocol/files/paths';
import type { FileKind } from '../../protocol/files/records';
import type { Environment } from '../../protocol/shapes';
import { Conversion, type ConversionParts } from './conversion';
import { Git } from './git';
import { LargeFiles } from '../history/large-files';
import { Objects } from './objects';
import { type GitConfig, isOff, type Repository } from './repository';
import type { Storage } from '../state';
import { type Edits, type Entry, type FileEntry, isFile, MODES, Trees } from './trees';

export const RELOCATE_ADVICE = 'If the project has moved, run `sandporch relocate SESSION` in its new folder.';

export function gitForRepository({ commonDir }: Repository, storage: Storage, env: Environment): Git {
  if (!existsSync(commonDir)) {
    throw new SandporchError('not-found', `The session's repository is no longer at ${commonDir}. ${RELOCATE_ADVICE}`);
  }
  const { attributesDir, dir } = storage;
  return Git.at(attributesDir, env).with({
    env: { GIT_DIR: commonDir, GIT_WORK_TREE: attributesDir, GIT_INDEX_FILE: join(dir, 'no-index') },
  });
}

/** A session's way into git. No git that it starts can see the working copy, or the user's files and index. */
export class Store {
  /** Reads and writes the repository's own objects and branches. */
  readonly repositoryGit: Git;
  /** Sees the session's objects too, and writes new ones there. */
  readonly git: Git;
  readonly objects: Objects;
  readonly trees: Trees;
  readonly large: LargeFiles;
  private conversion!: Conversion;

  constructor(
    readonly storage: Storage,
    readonly repository: Repository,
    readonly config: GitConfig,
    env: Environment,
  ) {
    this.repositoryGit = gitForRepository(repository, storage, env);
    this.git = this.repositoryGit.with({ env: { GIT_OBJECT_DIRECTORY: storage.objectsDir } });
    this.objects = new Objects(this.git, storage.objectsDir, repository.format, storage.syncs);
    this.large = new LargeFiles(storage.largeFilesDir, repository.format, storage.syncs);
    this.trees = new Trees(this.objects);
  }

  /** Says where the attribute files come from. Called before any file is stored or loaded. */
  convertBy(root: string, readAttributesFile: ConversionParts['readAttributesFile']): this {
    const { git, config, objects, storage } = this;
    const { attributesDir } = storage;
    this.conversion = new Conversion({ git, config, objects, root, attributesDir, readAttributesFile });
    return this;
  }

  /** Undefined if a filter that the file needs fails. */
  async storeFile(path: string, kind: FileKind, content: Buffer, before?: Entry): Promise<FileEntry | undefined> {
    if (kind === 'link') return { kind, id: await this.objects.write('blob', content) };
    const earlier = isFile(before) && before.kind !== 'link' ? before : undefined;
    const id = await this.conversion.store(path, content, earlier?.id);
    if (id === undefined) return undefined;
    if (id !== earlier?.id) this.objects.noteWritten(id);
    return { kind: isOff(this.config.get('core.filemode')) ? (earlier?.kind ?? 'file') : kind, id };
  }

  loadFile(path: string, { kind, id }: FileEntry): Promise<Buffer> {
    if (this.large.hasContent(id)) return buffer(this.large.read(id));
    return kind === 'link' ? this.objects.blob(id) : this.conversion.load(path, id);
  }

  /** False for an old version of a large file, whose content has been dropped to save room. */
  canLoad(entry: Entry | undefined): boolean {
    return !entry || !this.large.knows(entry.id) || this.large.hasContent(entry.id);
  }

  /** Storing a file may lose something, such as mixed line ends. A rewind must not. */
  async keepAsWritten(path: string, { id }: FileEntry, content: Buffer): Promise<void> {
    if (this.objects.idOf('blob', content) === id) return;
    await mkdir(this.storage.writtenDir, { recursive: true });
    await writeFile(this.writtenFile(path, id), content);
    this.storage.syncs.add(this.writtenFile(path, id), this.storage.writtenDir);
  }

  loadAsWritten(path: string, entry: FileEntry): Promise<Buffer> {
    return readFile(this.writtenFile(path, entry.id)).catch(() => this.loadFile(path, entry));
  }

  hasFilter(path: string): Promise<boolean> {
    return this.conversion.hasFilter(path);
  }

  async updateIndex(indexFile: string, edits: Edits): Promise<void> {
    const none = '0'.repeat(this.repository.format === 'sha1' ? 40 : 64);
    const lines = [...edits].map(([path, entry]) => `${entry ? MODES[entry.kind] : 0} ${entry?.id ?? none}\t${path}`);
    await this.setIndexEntries(indexFile, lines);
  }

  /** Each line is as `git ls-files --stage` prints it. */
  async setIndexEntries(indexFile: string, lines: string[]): Promise<void> {
    const input = encodePath(lines.map((line) => `${line}\0`).join(''));
    // The parts of a split index are in the worktree's folder.
    const { worktreeDir, commonDir } = this.repository;
    const env = { GIT_INDEX_FILE: indexFile, GIT_DIR: existsSync(worktreeDir) ? worktreeDir : commonDir };
    await this.git
      .with({ env, settings: ['index.sparse=false', 'core.sparseCheckout=false'] })
      .run(['update-index', '--no-split-index', '-z', '--index-info'], { input });
  }

  /** Deletes what a crash left unfinished, and gives how many objects that cost. */
  async removeDamaged(): Promise<number> {
    const { writtenDir } = this.storage;
    for (const name of await readdir(writtenDir).catch(() => []))
      if ((await stat(join(writtenDir, name))).size === 0) await rm(join(writtenDir, name));
    this.storage.borrowFrom(this.repository);
    this.trees.forget();
    return this.objects.removeDamaged(join(this.repository.commonDir, 'objects'));
  }

  async close(): Promise<void> {
    await Promise.all([this.objects.close(), this.conversion.close()]);
  }

  private writtenFile(path: string, id: string): string {
    return join(this.storage.writtenDir, createHash('sha256').update(id).update(encodePath(path)).digest('hex'));
  }
}
