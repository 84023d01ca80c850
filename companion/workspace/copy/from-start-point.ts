import { sharedCommit } from '../git/bundle';
import { Git } from '../git/git';
import { Parts } from '../parts';
import { type Origin, progressAt, Storage } from '../state';
import type { StartPoint, Workspace, WorkspaceSpec } from '../types';
import { GitWorkspace } from '../workspace';
import { establishFromCommit, originFromCommits, readUserCheckout } from './from-commit';

/** Makes a workspace from a commit. The user's checkout, whatever it is at, is only read. */
export async function createWorkspaceAt(spec: WorkspaceSpec, { commit, branch, ref }: StartPoint): Promise<Workspace> {
  const { project, env } = spec;
  const storage = new Storage(spec.storageDir).make();
  const git = Git.at(project.root, env);
  const checkout = await readUserCheckout(spec, git, storage);
  const { store, found } = checkout;
  try {
    const isTrusted = await isUsersOwn(git, commit);
    const trustedCommit = isTrusted ? commit : await sharedCommit(store.git, commit, found.head);
    const origin: Origin = {
      ...(await originFromCommits(spec, checkout, { startCommit: commit, copiedCommit: commit, trustedCommit })),
      ...{ baseBranch: branch, baseRef: ref, checkoutCommit: found.head },
    };
    const parts = new Parts(storage, origin, progressAt(commit), store.config, env);
    await parts.branch.retain(commit);
    await establishFromCommit(parts, spec);
    return new GitWorkspace(parts);
  } finally {
    await store.objects.close();
  }
}

/** False for a commit that only a session's branch or a pull request holds. Its attributes must not choose filters. */
async function isUsersOwn(git: Git, commit: string): Promise<boolean> {
  const refs = ['--exclude=sandporch/*', '--branches', '--tags', '--exclude=*/sandporch/*', '--remotes'];
  return (await git.text(['rev-list', '--max-count=1', commit, '--not', ...refs, '--'])) === '';
}
