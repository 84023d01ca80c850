import type { Git } from './git';

/** Relative to a repository's `.git`. */
export const REFS_FILE = 'packed-refs';
export const MAIN_BRANCHES = ['main', 'master', 'trunk', 'develop'];
const BRANCH_PATTERNS = [
  ...MAIN_BRANCHES.flatMap((name) => [`refs/heads/${name}`, `refs/remotes/*/${name}`]),
  'refs/remotes/*/HEAD',
];

export interface Refs {
  /** In the form of git's own file. */
  text: string;
  /** The annotated tags, which are objects of their own. */
  tagObjects: string[];
}

/**
 * The tags in a commit's history, since builds take their version from a tag. And the main branches, since tests are
 * picked by what differs from one. A branch that has moved on is given as the commit where the two parted.
 */
export async function listRefs(git: Git, commit: string): Promise<Refs> {
  const list = async (...args: string[]): Promise<string[][]> => {
    // A damaged tag is no reason to refuse a session.
    const { exitCode, stdout } = await git.attempt([
      'for-each-ref',
      '--format=%(objectname) %(refname) %(objecttype)',
      ...args,
    ]);
    return (exitCode === 0 ? stdout.toString().split('\n').slice(0, -1) : []).map((line) => line.split(' '));
  };
  const [within, beyond] = await Promise.all([
    list(`--merged=${commit}`, 'refs/tags', ...BRANCH_PATTERNS),
    list(`--no-merged=${commit}`, ...BRANCH_PATTERNS),
  ]);
  const forks = new Map<string, string>();
  for (const id of new Set(beyond.map(([id]) => id!)))
    forks.set(id, (await git.attempt(['merge-base', commit, id])).stdout.toString().trim());
  const refs = [...within, ...beyond.map(([id, name]) => [forks.get(id!), name])];
  return {
    text: refs.map(([id, name]) => (id ? `${id} ${name}\n` : '')).join(''),
    tagObjects: within.flatMap(([id, , type]) => (type === 'tag' ? [id!] : [])),
  };
}

/** `main` for `refs/heads/main`, and `origin/main` for `refs/remotes/origin/main`. */
export function shortRef(ref: string): string {
  return ref.replace(/^refs\/(heads|remotes)\//, '');
}
