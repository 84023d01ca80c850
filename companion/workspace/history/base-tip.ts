import { SandporchError } from '../../protocol/errors';
import { LIMITS } from '../../protocol/limits';
import type { Environment } from '../../protocol/shapes';
import { resolveStartPoint } from '../copy/start-point';
import { Git } from '../git/git';
import { shortRef } from '../git/refs';
import { baseRefOf, type Origin } from '../state';
import type { BaseTip } from '../types';

interface Upstream {
  remote: string;
  /** The branch's ref on the remote, and the ref that tracks it here. */
  remoteRef: string;
  trackingRef: string;
}

/** The latest commit of the session's base branch or of `from`: the remote's, unless the local branch has more. */
export async function findBaseTip(
  origin: Origin,
  { from, env, signal }: { from?: string; env: Environment; signal: AbortSignal },
): Promise<BaseTip> {
  if (origin.isOwnStorage)
    throw new SandporchError('usage', `${origin.root} is not in a git repository, so there is no branch to merge.`);
  const git = Git.at(origin.root, env);
  const baseRef = baseRefOf(origin);
  if (from === undefined && !(baseRef && (await git.answer(['rev-parse', '--verify', '--quiet', baseRef])))) {
    const why = baseRef ? `The branch ${shortRef(baseRef)} is gone.` : 'This session did not start from a branch.';
    throw new SandporchError('usage', `${why} Name the one to merge with --from.`);
  }
  const { commit, ref } = await resolveStartPoint(git, from ?? baseRef!);
  const local = { commit, name: ref ? shortRef(ref) : from! };
  const upstream = ref && (await upstreamOf(git, ref));
  if (!upstream) return local;

  const name = shortRef(upstream.trackingRef);
  const fetched = await fetchTip(git, upstream, signal);
  const remote = fetched ?? (await git.answer(['rev-parse', '--verify', '--quiet', upstream.trackingRef]));
  const note = fetched ? undefined : `${name} could not be fetched, so only the commits that are here were used.`;
  if (!remote || remote === commit) return { ...local, note };
  const shared = await git.answer(['merge-base', commit, remote]);
  if (shared === commit || ref === upstream.trackingRef) return { commit: remote, name, note };
  if (shared === remote) return { ...local, note };
  return { ...local, note: `${local.name} and ${name} have diverged. For the remote's commits, pass --from ${name}.` };
}

async function upstreamOf(git: Git, ref: string): Promise<Upstream | undefined> {
  const [, remoteName, branch] = /^refs\/remotes\/([^/]+)\/(.+)/.exec(ref) ?? [];
  if (remoteName) return { remote: remoteName, remoteRef: `refs/heads/${branch}`, trackingRef: ref };
  const format = '--format=%(upstream:remotename) %(upstream:remoteref) %(upstream)';
  const [remote, remoteRef, trackingRef] = (await git.text(['for-each-ref', format, ref])).split(' ');
  return remote && remote !== '.' && remoteRef && trackingRef ? { remote, remoteRef, trackingRef } : undefined;
}

/** Downloads the commits and moves no ref, since `git push --force-with-lease` relies on the user's own fetches. */
async function fetchTip(git: Git, { remote, remoteRef }: Upstream, signal: AbortSignal): Promise<string | undefined> {
  const listed = await git.answer(['ls-remote', '--', remote, remoteRef], {
    signal,
    timeoutMs: LIMITS.historyDownloadSeconds * 1000,
  });
  const id = listed
    ?.split('\n')
    .find((line) => line.endsWith(`\t${remoteRef}`))
    ?.split('\t')[0];
  if (!id) return undefined;
  const flags = ['--quiet', '--no-tags', '--no-recurse-submodules', '--no-write-fetch-head', '--refmap='];
  await git
    .with({ settings: ['gc.auto=0', 'maintenance.auto=false'] })
    .attempt(['fetch', ...flags, '--', remote, remoteRef], { signal, timeoutMs: LIMITS.pushSeconds * 1000 });
  return git.answer(['rev-parse', '--verify', '--quiet', `${id}^{commit}`]);
}
