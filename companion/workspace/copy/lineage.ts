import { Storage } from '../state';
import type { Store } from '../git/store';

export interface Ancestor {
  commit: string;
  /** Whether its history holds files that the user never committed or agreed to publish. */
  hasUncommitted: boolean;
}

/**
 * Gives a plain folder's session the history of an earlier one, so that a forge sees one project and not several. The
 * history is copied, since either session may be removed first.
 */
export async function inheritHistory(
  { repositoryGit }: Store,
  earlierStorageDirs: string[],
): Promise<Ancestor | undefined> {
  const earlier = earlierStorageDirs.flatMap((dir) => {
    try {
      return [new Storage(dir).read()];
    } catch {
      return [];
    }
  });
  const own = earlier.filter(({ origin }) => origin.isOwnStorage && origin.trustedCommit === origin.startCommit);
  const chosen = own.find(({ progress }) => progress.appliedHead) ?? own[0];
  if (!chosen) return undefined;
  const { origin, progress } = chosen;
  const commit = progress.appliedHead ?? origin.startCommit;
  const source = repositoryGit.with({ env: { GIT_DIR: origin.repository.commonDir } });
  const pack = source.stream(['pack-objects', '--stdout', '--revs', '-q'], { input: `${commit}\n` });
  const { exitCode } = await repositoryGit
    .attempt(['index-pack', '--stdin'], { input: pack })
    .finally(() => pack.destroy());
  return exitCode === 0 ? { commit, hasUncommitted: origin.hasUncommitted } : undefined;
}
