import { createHash } from 'node:crypto';
import { SandporchError } from '../protocol/errors';
import { LIMITS } from '../protocol/limits';
import { TagTakenError } from './api';
import type { Download } from './downloads';
import type { Release } from './forges/types';
import type { Hosted } from './repository';
import { evidenceOf, titleOf } from './text';

/** Unlike the project's own `v1.2` tags, which often start a deployment. */
const TAG_PREFIX = 'sandporch-';

export interface ReleaseSpec {
  commit: string;
  /** What else tells this release from others: the session and its artifacts. */
  identity: string[];
  title: string;
  body: string;
  /** The remote's tags, since not each has a release. */
  tags: string[];
}

/** The release of this result, made with the next number if there is none. It may be a draft. */
export function openRelease({ api, type, forge, repository }: Hosted, spec: ReleaseSpec): Promise<Release> {
  const key = createHash('sha256').update([spec.commit, ...spec.identity].join('\0'));
  const marker = `<!-- sandporch:release ${key.digest('hex').slice(0, 32)} -->`;
  const taken = new Set(spec.tags);

  async function step(): Promise<Release> {
    for await (const release of forge.releases(repository)) {
      if (release.body.includes(marker)) return release;
      taken.add(release.tag);
    }
    const number = [...taken].reduce((highest, tag) => Math.max(highest, numberOf(tag)), 0) + 1;
    const tag = `${TAG_PREFIX}${number}`;
    const name = titleOf(`Build ${number}: ${spec.title}`);
    const body = `${marker}\n\n${evidenceOf(spec.body)}`;
    return forge.createRelease(repository, { tag, commit: spec.commit, name, body }).catch((error: unknown) => {
      if (error instanceof TagTakenError) taken.add(tag);
      throw error;
    });
  }

  return api.retry(step, (error) => error instanceof TagTakenError || Boolean(type.isCatchingUp?.(error)));
}

/** A draft has no tag yet, so its number may have been taken since. It then gets the next. */
export function publishDraft({ api, forge, repository }: Hosted, draft: Release): Promise<Release> {
  let number = numberOf(draft.tag);
  async function step(): Promise<Release> {
    const renamed = { tag: `${TAG_PREFIX}${number}`, name: draft.name.replace(/^Build \d+/, `Build ${number}`) };
    try {
      return (await forge.publishDraft?.(repository, { ...draft, ...renamed })) ?? draft;
    } catch (error) {
      if (error instanceof TagTakenError) number++;
      throw error;
    }
  }
  return api.retry(step, (error) => error instanceof TagTakenError);
}

export async function attach({ api, forge, repository }: Hosted, release: Release, download: Download): Promise<void> {
  if (download.size >= LIMITS.releaseFileBytes) {
    throw new SandporchError('too-large', 'A release takes files under 2 GiB. Save it with `sandporch download`.');
  }
  await api.retry(() => forge.attach(repository, release, download));
}

function numberOf(tag: string): number {
  return Number(new RegExp(`^${TAG_PREFIX}(\\d{1,9})$`).exec(tag)?.[1] ?? 0);
}
