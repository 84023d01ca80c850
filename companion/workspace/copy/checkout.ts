import { existsSync } from 'node:fs';
import { mkdir } from 'node:fs/promises';
import { join } from 'node:path';
import { isSafePath, onDisk } from '../../protocol/files/paths';
import { placeFile, removeFile, statOf } from '../../protocol/files/place';
import { withFiltersAt, withoutFilters } from '../git/conversion';
import { copyPaths } from './copy';
import { copyDependencies } from './dependencies';
import { dependencyFoldersIn, writeInnerGit } from './inner-git';
import { allDone } from '../parallel';
import type { Parts } from '../parts';
import type { Origin } from '../state';
import type { Store } from '../git/store';
import { asEdits, isFile } from '../git/trees';
import type { CheckoutSpec, Copy } from '../types';

/** Checks a commit or a snapshot out into a new folder that a sandbox can start on. */
export async function cleanCopy(parts: Parts, spec: CheckoutSpec): Promise<Copy> {
  const { store, storage, origin, progress, history, home } = parts;
  const isCommit = spec.revision !== (await store.trees.idOf(spec.revision));
  const head = isCommit ? spec.revision : progress.head;
  await checkOut(parts, origin, { ...spec, head });
  return {
    copyDir: spec.into,
    objectDirs: [storage.lentObjectsDir],
    dependencies: origin.dependencies,
    packHistory: (signal) => history.forSendingCheckout(spec.into, head, signal),
    fillHome: (request) => home.fill(request, spec.revision),
  };
}

/**
 * Git checks out only a commit that is the user's own. The work is then laid over it file by file, so that
 * git never meets the sandbox's attributes or links. `head` is the commit that its throwaway repository is at.
 */
export async function checkOut(parts: Parts, origin: Origin, spec: CheckoutSpec & { head: string }): Promise<void> {
  const { store } = parts;
  const { trees } = store;
  const { into, signal, head } = spec;
  const { trustedCommit } = origin;
  const work = await trees.compare(trustedCommit, spec.revision);
  const indexFile = join(into, '.git', 'index');
  await mkdir(join(into, '.git'), { recursive: true });
  const checkedOut = checkOutTrusted(store, origin, { into, indexFile, signal });
  // What no commit holds comes from the user's tree, never from the working copy.
  const files = [...origin.extras, ...origin.leftOut, ...origin.borrowed.map(([path]) => path)];
  await allDone([
    parts.history.include(head, signal),
    checkedOut.then(() => copyPaths({ from: origin.root, to: into, files, signal })),
    copyDependencies(
      { from: origin.root, to: into, folders: origin.dependencies, after: checkedOut, signal },
      parts.spares,
    ),
    head !== trustedCommit &&
      checkedOut.then(async () => store.updateIndex(indexFile, asEdits(await trees.compare(trustedCommit, head)))),
  ]);

  const added = work.filter(({ after }) => after).map(({ path }) => path);
  const trackedDependencies = dependencyFoldersIn(added);
  await writeInnerGit(
    into,
    parts,
    { ...origin, trackedDependencies: [...origin.trackedDependencies, ...trackedDependencies] },
    { commit: head, signal },
  );
  if (!(await statOf(into, origin.subfolder))) await mkdir(onDisk(into, origin.subfolder), { recursive: true });
  for (const { path, after } of work) if (!after) await removeFile(into, path, origin.subfolder);
  for (const { path, after } of work) {
    signal.throwIfAborted();
    if (isFile(after) && isSafePath(path)) await placeFile(into, path, after.kind, await store.loadFile(path, after));
  }
}

async function checkOutTrusted(
  { git, config }: Store,
  { root, trustedCommit, repository }: Origin,
  { into, indexFile, signal }: { into: string; indexFile: string; signal: AbortSignal },
): Promise<void> {
  // A worktree's own folder has its sparse patterns.
  const gitDir = existsSync(repository.worktreeDir) ? repository.worktreeDir : repository.commonDir;
  const run = (settings: string[]): Promise<Buffer> =>
    git
      .with({ cwd: into, env: { GIT_DIR: gitDir, GIT_WORK_TREE: into, GIT_INDEX_FILE: indexFile } })
      .with({ settings: [...settings, 'checkout.workers=0', 'index.sparse=false'] })
      .run(
        ['read-tree', ...(trustedCommit ? ['--reset', '-u', '--no-recurse-submodules', trustedCommit] : ['--empty'])],
        { signal },
      );
  await run(withFiltersAt(root, config)).catch(() => run(withoutFilters(config)));
}
