import type { Git } from './git';

/** Relative to a repository's `.git`. */
export const REFS_FILE = 'packed-refs';
export const MAIN_BRANCHES = ['main', 'master', 'trunk', 'develop'];

/**
 * The tags and main branches, in the form of git's own file, since builds take their version from a tag and tests are
 * picked by what differs from a branch. With `within`, only those in that commit's history.
 */
export async function listRefs(git: Git, within?: string): Promise<string> {
  const patterns = MAIN_BRANCHES.flatMap((name) => [`refs/heads/${name}`, `refs/remotes/*/${name}`]);
  const filter = within ? [`--merged=${within}`] : [];
  const args = ['for-each-ref', '--format=%(objectname) %(refname)', ...filter, 'refs/tags', 'refs/remotes/*/HEAD'];
  // A damaged tag is no reason to refuse a session.
  const { exitCode, stdout } = await git.attempt([...args, ...patterns]);
  return exitCode === 0 ? stdout.toString() : '';
}
