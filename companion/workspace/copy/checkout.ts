import { statSync } from 'node:fs';
import { mkdir } from 'node:fs/promises';
import { join } from 'node:path';
import { isSafePath, onDisk } from '../../protocol/files/paths';
import { placeFile, removeFile, statOf } from '../../protocol/files/place';
import { MANY_FILES } from '../../system/folder-size';
import { withFiltersAt, withoutFilters } from '../git/conversion';
import { copyPaths } from './copy';
import { copyDependencies } from './dependencies';
import { dependencyFoldersIn, writeInnerGit } from './inner-git';
import { CheckoutRecipe, gitForCheckout } from '../spares/checkout-recipe';
import { allDone } from '../parallel';
import type { Parts } from '../parts';
import type { Origin } from '../state';
import { asEdits, isFile } from '../git/trees';
import type { CheckoutSpec, Copy } from '../types';

const INDEX_ENTRY_BYTES = 64;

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
  const checkedOut = checkOutTrusted(parts, origin, into, signal);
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

/** Has spares made for the checkouts that checks run in, which the first of those would otherwise wait for. */
export function keepSpareCheckouts(parts: Parts): void {
  const recipe = recipeFor(parts, parts.origin);
  if (recipe) parts.spares?.keep(recipe);
}

function recipeFor({ env, storage }: Parts, origin: Origin): CheckoutRecipe | undefined {
  // A small project is not worth even a look. An index takes at least this much for each file.
  const mostFiles = (statSync(storage.indexFile, { throwIfNoEntry: false })?.size ?? Infinity) / INDEX_ENTRY_BYTES;
  const { trustedCommit } = origin;
  return trustedCommit && mostFiles >= MANY_FILES ? new CheckoutRecipe(origin, trustedCommit, env) : undefined;
}

async function checkOutTrusted(parts: Parts, origin: Origin, into: string, signal: AbortSignal): Promise<void> {
  const { git, config } = parts.store;
  const { root, trustedCommit, repository } = origin;
  const args = trustedCommit ? ['--reset', '-u', '--no-recurse-submodules', trustedCommit] : ['--empty'];
  const run = (settings: string[]): Promise<Buffer> =>
    gitForCheckout(git, repository, into)
      .with({ settings })
      .run(['read-tree', ...args], { signal });
  const directly = async (): Promise<void> => {
    await run(withFiltersAt(root, config)).catch(() => run(withoutFilters(config)));
  };
  await (parts.spares?.provide(recipeFor(parts, origin), { to: into, signal }, directly) ?? directly());
}
