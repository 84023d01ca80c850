import { existsSync } from 'node:fs';
import { resolve } from 'node:path';
import { SandporchError } from '../protocol/errors';
import { LIMITS } from '../protocol/limits';
import { type Address, parseAddress } from './address';
import type { Credential } from './api';
import type { RunResult, RunOptions, UserTools } from './git';
import type { ProjectRequest } from './types';

const NOT_LOGGED_IN = /could not read (Username|Password)|Authentication failed|credentials for .* not found/i;
/** It reads the token from its environment, so that no argument list holds it. */
const TOKEN_HELPER =
  '!f() { test "$1" != get || printf "username=%s\\npassword=%s\\n" "$FORGE_USER" "$FORGE_SECRET"; }; f';
const FIXES: [RegExp, string][] = [
  [NOT_LOGGED_IN, "Store a log-in with git's credential helper, or renew the one that it has."],
  [/Permission denied \(/, 'Add your key to the SSH agent with ssh-add.'],
  [/Host key verification failed/, 'Connect once with ssh, to accept the host key.'],
  [/not found|Push to create|not appear to be a git repo/i, 'Check the address, or pass --create-repository.'],
  [/shallow update not allowed/, 'Run `git fetch --unshallow`.'],
];

export interface RemoteSpec {
  /** What git is given: a remote's name, or an address. */
  handle: string;
  /** Where a push goes. The user's own git settings may have put a password in it. */
  url: string;
  /** Where git would fetch from, if that is elsewhere. */
  fetchesElsewhere?: boolean;
}

/** The remote that the request names. Undefined if it names none and the repository has no `origin`. */
export async function findRemote({ target, root }: ProjectRequest, tools: UserTools): Promise<RemoteSpec | undefined> {
  const handle = target.remote ?? 'origin';
  const [pushUrl, fetchUrl] = await Promise.all([
    tools.output('remote', 'get-url', '--push', '--', handle),
    tools.output('ls-remote', '--get-url', '--', handle),
  ]);
  if (pushUrl) return { handle, url: pushUrl, fetchesElsewhere: pushUrl !== fetchUrl };
  if (target.remote === undefined) return undefined;
  const url = fetchUrl ?? handle;
  if (!url.startsWith('-') && (/[/:]/.test(url) || existsSync(resolve(root, url)))) return { handle, url };
  throw await noSuchRemote(handle, tools);
}

/** The project's remotes, each with the address that a push goes to. */
export async function listRemotes(tools: UserTools): Promise<Map<string, string>> {
  const listed = (await tools.output('remote', '--verbose')) ?? '';
  return new Map([...listed.matchAll(/^(.+)\t(.+) \(push\)$/gm)].map(([, name, url]) => [name!, url!]));
}

export async function noSuchRemote(name: string, tools: UserTools): Promise<SandporchError> {
  const others = (await tools.output('remote'))?.split('\n').join(', ');
  const fix = others
    ? `Pass --remote with an address, or one of: ${others}.`
    : 'Pass --remote with an address, or --create-repository with --forge or --forge-url.';
  return new SandporchError('not-found', `The project has no remote named ${name}. ${fix}`);
}

/** A git remote, reached with the user's own credential helper or SSH agent. */
export class Remote {
  readonly address: Address;

  constructor(
    readonly spec: RemoteSpec,
    private readonly request: ProjectRequest,
    private readonly tools: UserTools,
    /** The forge's token, for when git has no log-in of its own. */
    private readonly fallback: () => Promise<Credential | undefined>,
  ) {
    this.address = parseAddress(spec.url, request.root);
  }

  /** The commit of each branch and tag, or of the one ref, by full name. */
  async refs(only?: string): Promise<Map<string, string>> {
    const args = only ? ['--', this.pushedTo, only] : ['--heads', '--tags', '--', this.pushedTo];
    const result = await this.git(['ls-remote', '--refs', ...args]);
    if (!result.ok) throw this.failure(result);
    return new Map([...result.stdout.matchAll(/^(\w+)\t(.+)$/gm)].map(([, commit, ref]) => [ref!, commit!]));
  }

  /** Downloads a ref's commits and gives its tip, or undefined if there is no such ref. None of the user's refs moves. */
  async fetch(ref: string): Promise<string | undefined> {
    const commit = (await this.refs(ref)).get(ref);
    if (!commit || (await this.tools.git(['rev-list', '--quiet', '--objects', commit, '--not', '--all'])).ok)
      return commit;
    const flags = [
      '--quiet',
      '--no-tags',
      '--no-recurse-submodules',
      '--no-write-fetch-head',
      '--no-auto-gc',
      '--refmap=',
    ];
    const result = await this.git(['fetch', ...flags, '--', this.pushedTo, ref], { seconds: LIMITS.pushSeconds });
    if (!result.ok) throw this.failure(result);
    return commit;
  }

  /** Moves one branch forward and nothing else, whatever the user's settings say of mirrors and tags. */
  async push(commit: string, branch: string): Promise<void> {
    const { handle, url } = this.spec;
    await this.pushLargeFiles(commit);
    const noMirror = handle === url || handle.includes('=') ? [] : ['-c', `remote.${handle}.mirror=false`];
    const flags = ['--porcelain', '--no-follow-tags', '--recurse-submodules=no'];
    const args = [...noMirror, 'push', ...flags, '--', handle, `${commit}:refs/heads/${branch}`];
    const result = await this.git(args, { seconds: LIMITS.pushSeconds });
    if (result.ok) return;
    if (!/\[rejected\] \((fetch first|non-fast-forward)\)/.test(result.stdout)) throw this.failure(result);
    throw new SandporchError(
      'conflict',
      `${branch} on ${this.address.shown} has commits that this branch lacks, and Sandporch never force-pushes. ` +
        'Merge them into the branch, or rename the branch on the remote.',
    );
  }

  /** Whether the last push or fetch showed that the remote has this commit. */
  async isKnownToHave(commit: string): Promise<boolean> {
    return Boolean(await this.tools.output('for-each-ref', '--contains', commit, `refs/remotes/${this.spec.handle}/`));
  }

  /** Whether an earlier push or fetch showed any branch there. */
  async isKnownToHaveBranches(): Promise<boolean> {
    return Boolean(await this.tools.output('for-each-ref', '--count=1', `refs/remotes/${this.spec.handle}/`));
  }

  /** How to name, for reading, the repository that a push goes to. A password stays out of argument lists. */
  private get pushedTo(): string {
    const { handle, url, fetchesElsewhere } = this.spec;
    return fetchesElsewhere && !/:\/\/[^/]*:[^/]*@/.test(url) ? url : handle;
  }

  /** Git LFS does this from a hook, and hooks are off. */
  private async pushLargeFiles(commit: string): Promise<void> {
    const objects = await this.tools.output('rev-parse', '--git-path', 'lfs/objects');
    if (!objects || !existsSync(objects)) return;
    if (!(await this.tools.output('grep', '-l', 'filter=lfs', commit, '--', ':(top,glob)**/.gitattributes'))) return;
    const result = await this.git(['lfs', 'push', this.spec.handle, commit], { seconds: LIMITS.pushSeconds });
    if (!result.ok) throw this.failure(result);
  }

  private async git(args: string[], options: RunOptions = {}): Promise<RunResult> {
    const result = await this.tools.git(args, options);
    if (result.ok || this.address.transport !== 'http' || !NOT_LOGGED_IN.test(result.stderr)) return result;
    const credential = await this.fallback();
    if (!credential) return result;
    // The user's helpers are set aside, or git would store the token in them.
    const scoped = `credential.${new URL(this.address.shown).origin}.helper=${TOKEN_HELPER}`;
    const env = { FORGE_USER: credential.username ?? 'x-access-token', FORGE_SECRET: credential.secret };
    return this.tools.git(['-c', 'credential.helper=', '-c', scoped, ...args], { ...options, env });
  }

  private failure({ stdout, stderr }: RunResult): SandporchError {
    const lines = [...stderr.split('\n'), ...(stdout.match(/\[(remote )?rejected\].*/g) ?? [])];
    const reason = lines.filter((line) => !/^(hint:|error: failed to push|remote:\s*$|\s*$)/.test(line)).slice(-8);
    const fix = FIXES.find(([pattern]) => pattern.test(reason.join('\n')))?.[1] ?? 'Fix that, and try again.';
    return new SandporchError('git', `git said: "${reason.join(' ').trim()}" ${fix}`);
  }
}
