import { isWithin } from '../../protocol/files/paths';
import { listSome } from '../../protocol/list-some';
import { shellWord } from '../../protocol/shell';
import { findOutsidePaths } from './outside-paths';
import { isPinningFile } from './survey';
import { promisorOf } from '../git/packs';
import type { Parts } from '../parts';
import type { Origin } from '../state';
import type { Gap } from './requests';

/** What works for the user and may not in a sandbox. Called before any command has run. */
export async function findGaps(parts: Parts, withStores: boolean): Promise<Gap[]> {
  const { origin, store, history, home } = parts;
  const isWhole = await history.include(origin.startCommit);
  const remote = shellWord(promisorOf(store.config) ?? 'origin');
  const partial =
    'This is a partial clone, and its older files could not be downloaded, so `git blame` and `git log -p` fail in the sandbox. ' +
    `To get them: git fetch --refetch --no-filter ${remote}`;
  const messages = [
    isWhole ? undefined : partial,
    absentSubmodules(origin),
    lockfilesLeftOut(origin),
    conflicts(origin),
  ];
  return [
    ...messages.flatMap((message) => (message ? [{ message }] : [])),
    ...(withStores ? await home.stores() : []).flatMap(({ gaps }) => gaps),
    ...(await findOutsidePaths(parts)),
    ...(await checkoutMismatches(parts)),
  ];
}

/** A session that starts from a revision has the dependencies and submodules of the user's checkout. */
async function checkoutMismatches({ origin, store }: Parts): Promise<Gap[]> {
  const { checkoutCommit, startCommit, dependencies, checkedOutSubmodules = [] } = origin;
  if (!checkoutCommit) return [];
  const gaps: Gap[] = [];
  const changed = (await store.trees.compare(checkoutCommit, startCommit)).map(({ path }) => path);
  const lockfiles = dependencies.length > 0 ? changed.filter(isPinningFile) : [];
  if (lockfiles.length > 0) {
    const message =
      `The installed dependencies come from your checkout, which differs from the starting commit in ${listSome(lockfiles)}. ` +
      'To install the right ones, pass --setup and allow the registry.';
    gaps.push({ message, isFixedBySetup: true });
  }
  for (const { path, head } of checkedOutSubmodules) {
    const wanted = (await store.trees.find(startCommit, path))?.id;
    if (!wanted || wanted === head) continue;
    const way = `To match it, run \`git -C ${shellWord(path)} checkout ${wanted.slice(0, 12)}\` and start again.`;
    gaps.push({ message: `The submodule ${path} is as you have it, and not as the starting commit does. ${way}` });
  }
  return gaps;
}

function absentSubmodules({ submodules, borrowed }: Origin): string | undefined {
  const absent = submodules.filter((folder) => !borrowed.some(([path]) => isWithin(path, folder)));
  if (absent.length === 0) return undefined;
  return (
    `Submodules that you have not checked out are empty in the sandbox too: ${listSome(absent)}. ` +
    'If the work needs them, run `git submodule update --init --recursive` and start again.'
  );
}

function lockfilesLeftOut({ secretLockfiles = [], extras }: Origin): string | undefined {
  const paths = secretLockfiles.filter((path) => !extras.includes(path));
  if (paths.length === 0) return undefined;
  return (
    `${listSome(paths)} stays out of the sandbox, since it is ignored and holds a password or a token. ` +
    'To copy it all the same, name it under "include" in .sandporch.jsonc.'
  );
}

function conflicts({ conflict }: Origin): string | undefined {
  if (!conflict) return undefined;
  const paths = new Set(conflict.stages.map((line) => line.slice(line.indexOf('\t') + 1)));
  return (
    `The project has unresolved conflicts in ${listSome([...paths])}, which the sandbox shows too. ` +
    'Once they are resolved and applied, `git add` those files in the project and go on.'
  );
}
