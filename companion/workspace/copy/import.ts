import { copyToRepository, quarantine, readBundleHeader, sharedCommit } from '../git/bundle';
import type { Store } from '../git/store';
import type { Edits } from '../git/trees';
import { Parts } from '../parts';
import { gitForProject } from '../project';
import { type Origin, progressAt, Storage } from '../state';
import type { BundleSource, Workspace, WorkspaceSpec } from '../types';
import { GitWorkspace } from '../workspace';
import { UNCOMMITTED_MESSAGE } from './create';
import { userHas } from './local-files';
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
      isImported: true,
      baseBranch: project.isRepository ? found.branch : undefined,
    };
    await copyToRepository(store, head, signal);
    const parts = new Parts(storage, origin, { ...progressAt(head), released: true }, store.config, env);
    const before = hasUncommitted ? await beforeUncommitted(store, startCommit) : undefined;
    // An empty folder is to be given the whole project, and not only what the session changed.
    const isEmpty = tracked.files.size + found.untracked.length === 0;
    const applied = isEmpty ? await store.trees.edit(undefined, new Map()) : await alreadyHere(parts, before);
    parts.record({ applied, base: before === undefined ? undefined : { tree: before, commits: [before] } });
    await establishFromCommit(parts, spec);
    return new GitWorkspace(parts);
  } finally {
    await store.objects.close();
  }
}

/** The commit under the exporter's uncommitted work. Nobody else has that work, so here it is part of the session's. */
async function beforeUncommitted({ git }: Store, startCommit: string): Promise<string | undefined> {
  const line = await git.text(['log', '-1', '--no-show-signature', '--format=%P%n%s', startCommit, '--']);
  const [parents = '', subject] = line.split('\n');
  return subject === UNCOMMITTED_MESSAGE ? parents.split(' ')[0] || undefined : undefined;
}

/** The tree `before`, with those files of the uncommitted work that this checkout has, as it does on the same machine. */
async function alreadyHere(parts: Parts, before: string | undefined): Promise<string> {
  const { store, origin } = parts;
  if (before === undefined) return origin.startCommit;
  const edits: Edits = new Map();
  for (const { path, after } of await store.trees.compare(before, origin.startCommit))
    if (await userHas(parts, path, after)) edits.set(path, after);
  return store.trees.edit(before, edits);
}
