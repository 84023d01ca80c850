import { existsSync, readdirSync, readFileSync, rmSync, statSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { SandporchError } from '../../protocol/errors';
import type { Environment } from '../../protocol/shapes';
import { syncPaths } from '../../system/durable';
import { type Git, gitFailure } from '../git/git';
import { readIfThere } from '../git/repository';
import type { Store } from '../git/store';
import { isFile } from '../git/trees';

/** Git keeps a fetch of this many objects as one pack, and so do we. */
const PACK_FROM_OBJECTS = 100;
/** Git holds a ref's lock for an instant, so one of this age was left by a crash. */
const STALE_LOCK_MS = 60_000;
/** Git 2.36 and later then never leave an empty object or ref behind a power cut. Earlier ones ignore these. */
const DURABLY = ['core.fsync=objects,derived-metadata,reference', 'core.fsyncMethod=batch'];
/** What the user's own refs reach is whole. */
const USERS_REFS = ['--not', '--exclude=sandporch/*', '--branches', '--tags', '--remotes'];
const LACKS_OBJECT = /bad (tree )?object|missing \w+ object|Failed to traverse|is corrupt|is empty|unable to read/;
export const FALLBACK_IDENTITY = { name: 'Sandporch', email: 'sandporch@localhost' };

/** The session's branch: the one thing in the user's repository that a session writes. */
export class Branch {
  /** Whether the branch was missing when it was last looked for. */
  wasGone = false;
  private readonly ref: string;

  constructor(
    private readonly store: Store,
    private readonly name: string,
    private readonly env: Environment,
  ) {
    this.ref = `refs/heads/${name}`;
  }

  /** Undefined if the user has deleted it. */
  async tip(): Promise<{ commit: string; checkedOutAt: string } | undefined> {
    const format = '--format=%(refname)%00%(objectname)%00%(worktreepath)%00';
    const [ref, commit = '', checkedOutAt = ''] = await this.store.repositoryGit.fields([
      'for-each-ref',
      format,
      this.ref,
    ]);
    this.wasGone = ref !== this.ref;
    return this.wasGone ? undefined : { commit, checkedOutAt };
  }

  /** Throws if moving the branch would disturb the user's own work on it. */
  requireMovable(tip: { checkedOutAt: string } | undefined): void {
    if (tip?.checkedOutAt) {
      throw new SandporchError(
        'conflict',
        `${this.name} is checked out in ${tip.checkedOutAt}, and a commit would leave the files there behind. ` +
          'Switch to another branch there.',
      );
    }
    if (this.isBeingRebased())
      throw new SandporchError('conflict', `${this.name} is being rebased. Finish or abort that first.`);
  }

  /** A rebase detaches HEAD, and fails at its end if the branch has moved meanwhile. */
  isBeingRebased(): boolean {
    const { commonDir } = this.store.repository;
    const worktrees = join(commonDir, 'worktrees');
    const linked = existsSync(worktrees) ? readdirSync(worktrees).map((name) => join(worktrees, name)) : [];
    return [commonDir, ...linked].some((gitDir) =>
      ['rebase-merge', 'rebase-apply'].some((kind) => readIfThere(join(gitDir, kind, 'head-name')).trim() === this.ref),
    );
  }

  /** The short name of a branch or tag whose history holds this commit. */
  async refHolding(commit: string): Promise<string | undefined> {
    const args = ['for-each-ref', '--count=1', '--format=%(refname:short)', `--contains=${commit}`];
    const { stdout } = await this.store.repositoryGit.attempt([...args, 'refs/heads', 'refs/remotes', 'refs/tags']);
    return stdout.toString().trim() || undefined;
  }

  /** Whether another ref, such as a child's branch or a remote's, has this commit in its history. */
  async isHeldElsewhere(commit: string): Promise<boolean> {
    const refs = await this.store.repositoryGit.text(['for-each-ref', '--format=%(refname)', `--contains=${commit}`]);
    return refs.split('\n').some((ref) => ref && ref !== this.ref);
  }

  async parentsOf(commit: string): Promise<string[]> {
    return (await this.store.git.text(['rev-parse', `${commit}^@`])).split('\n').filter(Boolean);
  }

  /** Whether the session and the repository together have all of a commit's history. */
  async hasHistory(commit: string): Promise<boolean> {
    return (await objectsOf(this.store.git, commit)) !== undefined;
  }

  /** Returns the repository back what it has pruned of a commit's history. No ref may name the commit before this. */
  async copyToRepository(commit: string): Promise<void> {
    const { git, repositoryGit } = this.store;
    if ((await objectsOf(repositoryGit, commit)) !== undefined) return;
    const objects = await objectsOf(git, commit);
    if (objects) await this.send(objects);
    if ((await objectsOf(repositoryGit, commit)) === undefined)
      throw new SandporchError('git', `The repository has lost part of the history of ${this.name}.`);
  }

  /** Keeps the session's own copy of commits that were made elsewhere, since the user may delete and prune them. */
  async retain(commit: string, known?: string): Promise<void> {
    const objects = await objectsOf(this.store.git, commit, known);
    if (objects?.length) await this.store.objects.pack(objects.join('\n'));
  }

  /** Makes a commit, and puts it into the repository with the objects that it brings. No branch moves. */
  async makeCommit(tree: string, parent: string | undefined, message: string, merged?: string): Promise<string> {
    const { git, objects, trees } = this.store;
    const input = `${message.replaceAll('\0', '').trim() || 'Save the work'}\n`;
    const commit = await git
      .with({ settings: [...this.missingIdentity(), 'i18n.commitEncoding=UTF-8'] })
      .text(['commit-tree', '--no-gpg-sign', ...[parent, merged].flatMap((id) => (id ? ['-p', id] : [])), tree], {
        input,
      });
    const ids = new Set([objects.noteWritten(commit), tree]);
    for (const { after } of await trees.compare(parent, tree, (id) => ids.add(id)))
      if (isFile(after)) ids.add(after.id);
    await this.send([...ids]);
    return commit;
  }

  /** Fails if the branch is not at `from`, or exists although `from` is undefined. */
  async move(from: string | undefined, to: string): Promise<void> {
    const args = ['update-ref', '-m', 'sandporch', this.ref, to, from ?? ''];
    const file = join(this.store.repository.commonDir, this.ref);
    removeLeftovers(file);
    const { exitCode, stderr } = await this.store.repositoryGit.with({ settings: DURABLY }).attempt(args);
    if (exitCode === 0) {
      this.wasGone = false;
      return this.store.storage.syncs.add(file, dirname(file));
    }
    if (/reference already exists/.test(stderr)) {
      throw new SandporchError(
        'conflict',
        `The branch ${this.name} exists. Choose another name, or delete the branch.`,
      );
    }
    const inTheWay = /'refs\/heads\/([^']+)' exists; cannot create/.exec(stderr)?.[1];
    if (!inTheWay) throw gitFailure(args, stderr);
    throw new SandporchError(
      'conflict',
      `Git cannot have a branch ${this.name} beside ${inTheWay}. Rename that one with \`git branch -m\`.`,
    );
  }

  /** Makes the branch again if the user has deleted it. */
  async restore(commit: string): Promise<void> {
    if (await this.tip()) return;
    await this.copyToRepository(commit);
    await this.move(undefined, commit);
  }

  async deleteIfAt(commit: string): Promise<void> {
    const tip = await this.tip();
    if (tip?.commit === commit && !tip.checkedOutAt)
      await this.store.repositoryGit.run(['update-ref', '-d', this.ref, commit]);
  }

  /** Returns the commit that it wrote. */
  async bundle(file: string): Promise<string> {
    const tip = await this.tip();
    if (!tip) throw branchDeleted(this.name);
    await this.store.repositoryGit.run(['bundle', 'create', '--quiet', file, this.ref]);
    return tip.commit;
  }

  /** Oldest first. */
  async commitsBetween(starts: string[], head: string): Promise<string[]> {
    if (starts.includes(head)) return [];
    const lines = await this.store.git.text([
      'rev-list',
      '--reverse',
      '--first-parent',
      head,
      ...starts.map((start) => `^${start}`),
      '--',
    ]);
    return lines.split('\n').filter(Boolean);
  }

  /** Puts those of these objects that only the session has into the repository, and waits for the disk. */
  private async send(ids: string[]): Promise<void> {
    const { git, repositoryGit, repository } = this.store;
    const input = `${ids.join('\n')}\n`;
    const pack = git.stream(['pack-objects', '--stdout', '--local', '--window=0', '-q'], { input });
    const isPack = ids.length >= PACK_FROM_OBJECTS;
    await repositoryGit
      .with({ settings: DURABLY })
      .run(isPack ? ['index-pack', '--stdin'] : ['unpack-objects', '-q'], { input: pack })
      .finally(() => pack.destroy());
    const dir = join(repository.commonDir, 'objects');
    const files = isPack ? [] : ids.map((id) => join(dir, id.slice(0, 2), id.slice(2)));
    await syncPaths(new Set([...files, ...files.map(dirname), join(dir, 'pack'), dir]));
  }

  /** Work is saved even for a user who has never told git their name. */
  private missingIdentity(): string[] {
    const { config } = this.store;
    return [
      ...(config.get('user.name') ? [] : [`user.name=${FALLBACK_IDENTITY.name}`]),
      ...(config.get('user.email') ? [] : [`user.email=${this.env.EMAIL || FALLBACK_IDENTITY.email}`]),
    ];
  }
}

export function branchDeleted(name: string): SandporchError {
  const resume = `sandporch resume ${name.replace(/^sandporch\//, '')}`;
  return new SandporchError('not-found', `The branch ${name} has been deleted. \`${resume}\` brings it back.`);
}

/** The objects of a commit's history beyond the user's refs and `known`. Undefined if this git lacks any of them. */
async function objectsOf(git: Git, commit: string, known?: string): Promise<string[] | undefined> {
  const args = ['rev-list', '--objects', '--no-object-names', '--missing=allow-promisor', commit];
  let listing = await git.attempt([...args, ...USERS_REFS, ...(known ? [known] : []), '--']);
  // One of the user's refs may be broken, which says nothing of this commit.
  if (listing.exitCode !== 0) listing = await git.attempt([...args, '--']);
  if (listing.exitCode === 0) return listing.stdout.toString().split('\n').filter(Boolean);
  if (LACKS_OBJECT.test(listing.stderr)) return undefined;
  throw gitFailure(args, listing.stderr);
}

/** A power cut in git's own write can leave a lock or a blank ref, and either would block the branch for good. */
function removeLeftovers(refFile: string): void {
  try {
    const lockedAt = statSync(`${refFile}.lock`, { throwIfNoEntry: false })?.mtimeMs ?? Infinity;
    if (Date.now() - lockedAt > STALE_LOCK_MS) rmSync(`${refFile}.lock`);
    if (readFileSync(refFile).every((byte) => byte === 0)) rmSync(refFile);
  } catch {
    // The ref is packed or new, or git will say what is wrong.
  }
}
