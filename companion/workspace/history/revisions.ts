import { Readable } from 'node:stream';
import { SandporchError } from '../../protocol/errors';
import { isSafePath } from '../../protocol/files/paths';
import { LIMITS } from '../../protocol/limits';
import type { FileChange } from '../../protocol/shapes';
import { resolveFile } from '../git/merge';
import type { Parts } from '../parts';
import { MAIN_BRANCHES, shortRef } from '../git/refs';
import { baseRefOf } from '../state';
import { asChange, type Edits, isFile } from '../git/trees';

/** The user's branch, which has commits that the session's work does not rest on. */
export interface MovedBranch {
  name: string;
  tip: string;
  /** Where the two parted. */
  ancestor: string;
}

/** Reads a workspace's commits and trees, and makes new trees of them. No branch moves, so nothing here is queued. */
export class Revisions {
  private messages?: Promise<string[]>;

  constructor(private readonly parts: Parts) {}

  /** The user, as git names them. */
  get author(): string | undefined {
    const { config } = this.parts.store;
    const [name, email] = [config.get('user.name'), config.get('user.email')];
    return name && email ? `${name} <${email}>` : undefined;
  }

  /** The messages of the project's last commits before the session. */
  recentMessages(): Promise<string[]> {
    const { store, origin } = this.parts;
    const skip = `--skip=${origin.hasUncommitted ? 1 : 0}`;
    const args = [
      'log',
      '-z',
      '--no-show-signature',
      '--no-merges',
      '-30',
      skip,
      '--format=%B',
      origin.startCommit,
      '--',
    ];
    return (this.messages ??= store.git
      .attempt(args)
      .then(({ stdout }) => stdout.toString().split('\0').filter(Boolean)));
  }

  treeOf(revision: string): Promise<string> {
    return this.parts.store.trees.idOf(revision);
  }

  async changes(from: string, to: string): Promise<FileChange[]> {
    return (await this.parts.store.trees.compare(from, to)).map(asChange);
  }

  patch(from: string, to: string, { paths = [], stat }: { paths?: string[]; stat?: boolean } = {}): Readable {
    const only = paths.map((path) => `:(literal)${path}`);
    const flags = ['-r', stat ? '--stat=100' : '--patch', '--find-renames', '--no-ext-diff', '--no-textconv'];
    return this.parts.store.git
      .with({ settings: ['core.quotePath=false'] })
      .stream(['diff-tree', ...flags, from, to, '--', ...only]);
  }

  /** As it would be checked out. Undefined if it is absent, or if the latest snapshot could not take its changes. */
  async readFile(revision: string, path: string): Promise<Readable | undefined> {
    const { store, progress } = this.parts;
    const entry = await store.trees.find(revision, path);
    const isOutdated = revision === progress.snapshot && progress.unsaved.some((held) => held.path === path);
    if (!isFile(entry) || isOutdated) return undefined;
    const pieces = store.large.hasContent(entry.id) ? store.large.read(entry.id) : [await store.loadFile(path, entry)];
    return Readable.from(pieces, { objectMode: false });
  }

  /** As git stores it. Undefined if the file is absent, a link, binary or too large to be source. */
  async readText(revision: string, path: string): Promise<string | undefined> {
    const { trees, objects } = this.parts.store;
    const entry = isSafePath(path) ? await trees.find(revision, path) : undefined;
    if (!isFile(entry) || entry.kind === 'link') return undefined;
    const content = await objects.blob(entry.id);
    return content.length > LIMITS.comparedFileBytes || content.includes(0)
      ? undefined
      : new TextDecoder().decode(content);
  }

  /** The text files that hold one of these phrases. */
  async filesWith(revision: string, phrases: string[]): Promise<string[]> {
    const patterns = phrases.flatMap((phrase) => ['-e', phrase]);
    const flags = ['-lzFI', '--full-name', '--no-color', '--no-recurse-submodules'];
    const { stdout } = await this.parts.store.git.attempt(['grep', ...flags, ...patterns, revision, '--', ':/']);
    return `${stdout}`.split('\0').flatMap((found) => found.slice(revision.length + 1) || []);
  }

  /** A tree that is `revision` with some files taken from other revisions, and some given a text. */
  async compose(revision: string, files: Map<string, { from: string } | { text: string }>): Promise<string> {
    const { trees, objects } = this.parts.store;
    const edits: Edits = new Map();
    for (const [path, edit] of files) {
      const entry = await trees.find('from' in edit ? edit.from : revision, path);
      if ('from' in edit) edits.set(path, entry);
      else {
        const kind = entry?.kind === 'file' || !edit.text.startsWith('#!') ? 'file' : 'executable';
        edits.set(path, { kind, id: await objects.write('blob', Buffer.from(edit.text)) });
      }
    }
    return trees.edit(revision, edits);
  }

  /** The commit that a name such as `main` or `HEAD~2` stands for in the user's worktree. */
  async resolve(name: string): Promise<string> {
    const commit = await this.ask(['rev-parse', '--verify', '--quiet', '--end-of-options', `${name}^{commit}`]);
    if (commit) return commit;
    const way = 'Name a branch, tag or commit. In a shallow clone, fetch it first.';
    throw new SandporchError('usage', `The repository has no revision ${JSON.stringify(name)}. ${way}`);
  }

  /** Where a commit left `base`, or with none the main branch. Undefined if they share no history here. */
  async forkPoint(commit: string, base?: string): Promise<string | undefined> {
    const others = base === undefined ? await this.mainTips() : [base];
    return others.length === 0 ? undefined : this.ask(['merge-base', commit, ...others]);
  }

  commitsBetween(from: string, to: string): Promise<string[]> {
    return this.parts.branch.commitsBetween([from], to);
  }

  /** Undefined if the user's branch has nothing that `head` lacks. */
  async movedBranch(head: string): Promise<MovedBranch | undefined> {
    const ref = baseRefOf(this.parts.origin);
    const name = ref && shortRef(ref);
    const tip = ref && (await this.ask(['rev-parse', '--verify', '--quiet', `${ref}^{commit}`]));
    const ancestor = tip && (await this.forkPoint(head, tip));
    if (!name || !tip || !ancestor || ancestor === tip) return undefined;
    const moved = { name, tip, ancestor };
    // The user may only have committed what the session started from, or what it made.
    const { tree, conflicts } = await this.mergeOnto(moved, head);
    return conflicts.length === 0 && tree === (await this.treeOf(head)) ? undefined : moved;
  }

  /** The tree that merging `revision` into the user's branch would give. It is of no use if there are conflicts. */
  async mergeOnto({ tip, ancestor }: MovedBranch, revision: string): Promise<{ tree: string; conflicts: string[] }> {
    const { store, origin } = this.parts;
    const edits: Edits = new Map();
    const conflicts: string[] = [];
    for (const { path, before, after: theirs } of await store.trees.compare(ancestor, revision)) {
      const yours = await store.trees.find(tip, path);
      // Uncommitted work that the session started from may have been committed since.
      const applied = await store.trees.find(origin.startCommit, path);
      const start = yours?.id === applied?.id ? applied : before;
      const outcome = await resolveFile(store, path, { base: start, yours, theirs }, origin.branch);
      if (outcome === 'keep') continue;
      if (outcome === 'conflict' || outcome.hasConflict) conflicts.push(path);
      else if (!outcome.file || outcome.hasConflict === undefined) edits.set(path, theirs);
      else edits.set(path, await store.storeFile(path, outcome.file.kind, outcome.file.content, yours));
    }
    return { tree: await store.trees.edit(tip, edits), conflicts };
  }

  /** The tips of the remote's default branch, or else of the first usual name that exists, here and on remotes. */
  private async mainTips(): Promise<string[]> {
    const remoteHead = await this.ask(['symbolic-ref', '--quiet', 'refs/remotes/origin/HEAD']);
    const named = remoteHead?.replace('refs/remotes/origin/', '');
    for (const name of named ? [named] : MAIN_BRANCHES) {
      const tips = await this.ask([
        'for-each-ref',
        '--format=%(objectname)',
        `refs/heads/${name}`,
        `refs/remotes/*/${name}`,
      ]);
      if (tips) return tips.split('\n');
    }
    return [];
  }

  /** Git's answer, or undefined if it has none. A linked worktree has a HEAD of its own. */
  private async ask(args: string[]): Promise<string | undefined> {
    const { git, repository } = this.parts.store;
    return git.with({ env: { GIT_DIR: repository.worktreeDir } }).answer(args);
  }
}
