import { SandporchError } from '../../protocol/errors';
import type { Environment } from '../../protocol/shapes';
import { Git } from '../git/git';
import type { Project, StartPoint } from '../types';

/** Finds the commit that a branch, tag or other revision names, and the branch that it stands for. */
export async function findStartPoint(project: Project, name: string, env: Environment): Promise<StartPoint> {
  if (!project.isRepository) {
    throw new SandporchError(
      'usage',
      `${project.root} is not in a git repository, so it has no ${name} to start from.`,
    );
  }
  return resolveStartPoint(Git.at(project.root, env), name);
}

export async function resolveStartPoint(git: Git, name: string): Promise<StartPoint> {
  const refs = await matchingRefs(git, name);
  const exact = refs.filter((ref) => ['heads', 'tags', 'remotes'].some((kind) => ref === `refs/${kind}/${name}`));
  if (exact.length > 1) throw ambiguous(name, exact);
  const found = await resolveRevision(git, exact[0] ?? name);
  if (found) return found;
  // As with `git switch`, a bare name may mean a branch that only a remote has.
  if (refs.length > 1) throw ambiguous(name, refs);
  const onRemote = refs[0] && (await resolveRevision(git, refs[0]));
  if (onRemote) return onRemote;
  const way = 'Name a branch, tag or commit. If only a remote has it, run `git fetch` first.';
  throw new SandporchError('usage', `The repository has no commit ${JSON.stringify(name)}. ${way}`);
}

async function matchingRefs(git: Git, name: string): Promise<string[]> {
  if (/[*?[\\]/.test(name)) return [];
  const patterns = ['heads', 'tags', 'remotes', 'remotes/*'].map((kind) => `refs/${kind}/${name}`);
  const refs = await git.text(['for-each-ref', '--format=%(refname)', ...patterns]);
  return refs.split('\n').filter((ref) => ref.endsWith(`/${name}`));
}

async function resolveRevision(git: Git, name: string): Promise<StartPoint | undefined> {
  const parse = (...args: string[]): Promise<string | undefined> =>
    git.answer(['rev-parse', '--verify', '--quiet', ...args]);
  const id = /^[-^]/.test(name) ? undefined : await parse(name);
  const commit = id && (await parse(`${id}^{commit}`));
  if (!commit) return undefined;
  const ref = await parse('--symbolic-full-name', name);
  const branch = /^refs\/(?:heads|remotes\/[^/]+)\/(.+)/.exec(ref ?? '')?.[1];
  return branch ? { commit, branch, ref } : { commit };
}

function ambiguous(name: string, refs: string[]): SandporchError {
  return new SandporchError('usage', `${name} could mean ${refs.join(' or ')}. Name one of those in full.`);
}
