import { admit, quarantine, readBundleHeader, sharedCommit } from '../git/bundle';
import { Parts } from '../parts';
import { gitForProject } from '../project';
import { type Origin, progressAt, Storage } from '../state';
import type { BundleSource, Workspace, WorkspaceSpec } from '../types';
import { GitWorkspace } from '../workspace';
import { establishFromCommit, originFromCommits, readUserCheckout } from './from-commit';

/** Imports a branch that `bundle` wrote elsewhere. The workspace comes released: `prepare` makes it ready. */
export async function importWorkspace(spec: WorkspaceSpec, source: BundleSource): Promise<Workspace> {
  const { project, env, signal } = spec;
  const { startCommit, head, hasUncommitted = false } = source;
  const header = await readBundleHeader(source);
  const storage = new Storage(spec.storageDir).make();
  const checkout = await readUserCheckout(spec, await gitForProject(project, storage, env, header.format), storage);
  const { store, tracked, found } = checkout;
  try {
    await quarantine(store, source, header, signal);
    const trustedCommit = await sharedCommit(store.git, startCommit, found.head);
    const origin: Origin = {
      ...(await originFromCommits(spec, checkout, { startCommit, copiedCommit: head, trustedCommit })),
      hasUncommitted,
      baseBranch: project.isRepository ? found.branch : undefined,
    };
    // An empty folder is to be given the whole project, and not only what the session changed.
    const isEmpty = tracked.files.size + found.untracked.length === 0;
    const applied = isEmpty ? await store.trees.edit(undefined, new Map()) : startCommit;
    await admit(store, head, signal);
    const parts = new Parts(storage, origin, { ...progressAt(head), applied, released: true }, store.config, env);
    await establishFromCommit(parts, spec);
    return new GitWorkspace(parts);
  } finally {
    await store.objects.close();
  }
}
