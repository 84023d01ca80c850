import { createReadStream } from 'node:fs';
import { open } from 'node:fs/promises';
import { SandporchError } from '../../protocol/errors';
import type { Git } from './git';
import type { ObjectFormat } from './repository';
import type { Store } from './store';
import type { BundleSource } from '../types';

const LONGEST_HEADER = 4096;
/** One branch, and no line that asks for commits from elsewhere. */
const HEADER =
  /^# v[23] git bundle\n(?:@object-format=(sha1|sha256)\n)?([0-9a-f]{40}|[0-9a-f]{64}) refs\/heads\/[^\n]+\n\n/;
/** Harmless faults, which many old histories have. */
const TOLERATED = [
  'zeroPaddedFilemode',
  'badTimezone',
  'badDate',
  'badEmail',
  'missingEmail',
  'missingSpaceBeforeDate',
];

export interface BundleHeader {
  format: ObjectFormat;
  bytes: number;
}

function refusal(why: string): SandporchError {
  return new SandporchError(
    'refused',
    `The session's commits cannot be taken in: ${why}. Copy or export the file again.`,
  );
}

export async function readBundleHeader({ bundleFile, head, startCommit }: BundleSource): Promise<BundleHeader> {
  const file = await open(bundleFile);
  const { buffer } = await file.read(Buffer.alloc(LONGEST_HEADER), 0, LONGEST_HEADER, 0).finally(() => file.close());
  const [header, format, tip] = HEADER.exec(buffer.toString('latin1')) ?? [];
  if (!header) throw refusal('the file is not a whole git bundle of one branch');
  if (tip !== head || !/^[0-9a-f]+$/.test(startCommit) || startCommit.length !== head.length) {
    throw refusal('they are not those that the session names');
  }
  return { format: format === 'sha256' ? format : 'sha1', bytes: header.length };
}

/** Checks a bundle from anywhere. Its objects go among the session's own, where the user's repository does not see them. */
export async function quarantine(
  store: Store,
  source: BundleSource,
  header: BundleHeader,
  signal: AbortSignal,
): Promise<void> {
  const { git, repository } = store;
  if (header.format !== repository.format)
    throw refusal(`they use ${header.format}, and this repository ${repository.format}`);
  const input = createReadStream(source.bundleFile, { start: header.bytes });
  const strict = `--strict=${TOLERATED.map((fault) => `${fault}=ignore`).join(',')}`;
  const { exitCode, stderr } = await git
    .attempt(['index-pack', '--stdin', strict], { input, signal })
    .finally(() => input.destroy());
  if (/did not receive expected object/.test(stderr)) {
    throw new SandporchError(
      'refused',
      "The session's history is incomplete, as from a shallow clone. Take it in from a clone of its project.",
    );
  }
  if (exitCode !== 0) throw refusal(`git finds them damaged or unsafe (${stderr.trim().split('\n')[0]})`);
  const kinds = await git.text(['cat-file', '--batch-check=%(objecttype)'], {
    input: `${source.startCommit}\n${source.head}\n`,
  });
  const ancestry = await git.attempt(['merge-base', '--is-ancestor', source.startCommit, source.head], { signal });
  if (kinds !== 'commit\ncommit' || ancestry.exitCode !== 0)
    throw refusal("they do not follow from the session's start");
}

/** Returns the repository what the head needs, and nothing else that the bundle held. */
export async function copyToRepository(
  { git, repositoryGit }: Store,
  head: string,
  signal: AbortSignal,
): Promise<void> {
  const pack = git.stream(['pack-objects', '--stdout', '--revs', '--local', '-q'], { input: `${head}\n`, signal });
  await repositoryGit.run(['index-pack', '--stdin'], { input: pack, signal }).finally(() => pack.destroy());
}

/** The last commit that the user's own history shares with it, if any. */
export async function sharedCommit(
  git: Git,
  commit: string,
  usersHead: string | undefined,
): Promise<string | undefined> {
  if (!usersHead) return undefined;
  return (await git.attempt(['merge-base', commit, usersHead])).stdout.toString().trim() || undefined;
}
