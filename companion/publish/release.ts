import { createHash, randomUUID } from 'node:crypto';
import { createReadStream } from 'node:fs';
import { Readable } from 'node:stream';
import { z } from 'zod';
import { SandporchError } from '../protocol/errors';
import { LIMITS } from '../protocol/limits';
import { type Api, hasStatus, WebUrl } from './api';
import type { Download } from './downloads';
import { pathOf, type Repository } from './repository';
import { evidenceOf, titleOf } from './text';

/** Apart from the project's own `v1.2` tags, whose appearance often ships something. */
const TAG_PREFIX = 'sandporch-';
/** The tag of an immutable release cannot be used again, even after that release was deleted. */
const RETIRED_TAG = /tag_name was used/;

const Release = z.object({
  id: z.int(),
  tag_name: z.string(),
  name: z.string().nullish(),
  body: z.string().nullish(),
  html_url: WebUrl,
  upload_url: z.string().optional(),
  draft: z.boolean().default(false),
});
export type Release = z.infer<typeof Release>;

const Asset = z.object({ id: z.int(), name: z.string(), size: z.number(), state: z.string().default('uploaded') });

export interface ReleaseSpec {
  commit: string;
  /** What else tells this release from others: the session and its artifacts. */
  identity: string[];
  title: string;
  body: string;
  /** The remote's tags, since not each has a release. */
  tags: string[];
}

/**
 * The release of this very result, made with the next number if there is none. On GitHub it starts as a draft, since a
 * published release may be immutable and take no files.
 */
export function openRelease(api: Api, repository: Repository, spec: ReleaseSpec): Promise<Release> {
  const path = `${pathOf(repository)}/releases`;
  const key = createHash('sha256').update([spec.commit, ...spec.identity].join('\0'));
  const mark = `<!-- sandporch:release ${key.digest('hex').slice(0, 32)} -->`;

  const known = [...spec.tags];

  async function step(): Promise<Release> {
    const tags = [...known];
    for await (const release of api.list(path, {}, Release)) {
      if (release.body?.includes(mark)) return release;
      tags.push(release.tag_name);
    }
    const number = tags.reduce((highest, tag) => Math.max(highest, numberOf(tag)), 0) + 1;
    const content = {
      tag_name: `${TAG_PREFIX}${number}`,
      target_commitish: spec.commit,
      name: titleOf(`Build ${number}: ${spec.title}`),
      body: `${mark}\n\n${evidenceOf(spec.body)}`,
      // Unreviewed work must not become the project's "latest".
      prerelease: true,
      draft: api.site.kind === 'github',
    };
    return api.write('POST', path, content, Release).catch((error: unknown) => {
      if (hasStatus(error, 422) && RETIRED_TAG.test(error.message)) known.push(content.tag_name);
      throw error;
    });
  }

  // Another session took the number, or Gitea has yet to notice a first push.
  return api.persist(
    step,
    (error) =>
      hasStatus(error, 409) || isTagTaken(error) || (hasStatus(error, 422) && /repo is empty/i.test(error.message)),
  );
}

/** Gives the release as published. A draft has no tag, so its number may have been taken since: it then gets the next. */
export async function publishDraft(api: Api, repository: Repository, draft: Release): Promise<Release> {
  const path = `${pathOf(repository)}/releases/${draft.id}`;
  let number = numberOf(draft.tag_name);
  let renumbered = {};
  const renumbers = (error: unknown): boolean => {
    if (!isTagTaken(error)) return false;
    number++;
    renumbered = { tag_name: `${TAG_PREFIX}${number}`, name: draft.name?.replace(/^Build \d+/, `Build ${number}`) };
    return true;
  };
  return api.persist(() => api.write('PATCH', path, { draft: false, ...renumbered }, Release), renumbers);
}

/** Uploads a file unless the release has it whole. */
export async function attach(api: Api, repository: Repository, release: Release, download: Download): Promise<void> {
  if (download.size >= LIMITS.releaseFileBytes) {
    throw new SandporchError('too-large', 'A release takes files under 2 GiB. Save it with `sandporch download`.');
  }
  const releases = `${pathOf(repository)}/releases`;
  const assets = `${releases}/${release.id}/assets`;
  const isGitea = api.site.kind === 'gitea';
  await api.persist(async () => {
    for await (const { id, name, size, state } of api.list(assets, {}, Asset)) {
      if (name !== download.name) continue;
      if (state === 'uploaded' && size === download.size) return;
      // What a broken upload left behind.
      await api.send(`${api.root}/${isGitea ? assets : `${releases}/assets`}/${id}`, { method: 'DELETE' });
    }
    const url = (!isGitea && release.upload_url?.replace(/\{.*/, '')) || `${api.root}/${assets}`;
    const { type, before, after } = isGitea
      ? asForm(download)
      : { type: 'application/octet-stream', before: '', after: '' };
    async function* content(): AsyncGenerator<Buffer> {
      if (before) yield Buffer.from(before);
      yield* createReadStream(download.file);
      if (after) yield Buffer.from(after);
    }
    await api.send(`${url}?name=${download.name}`, {
      method: 'POST',
      headers: { 'content-type': type, 'content-length': String(before.length + download.size + after.length) },
      body: Readable.from(content(), { objectMode: false }),
    });
  });
}

function isTagTaken(error: unknown): boolean {
  return hasStatus(error, 422) && (error.message.includes('already_exists') || RETIRED_TAG.test(error.message));
}

function numberOf(tag: string): number {
  return Number(new RegExp(`^${TAG_PREFIX}(\\d{1,9})$`).exec(tag)?.[1] ?? 0);
}

/** The frame of a one-file form, so that the file streams. A download's name is plain ASCII. */
function asForm({ name }: Download): { type: string; before: string; after: string } {
  const boundary = randomUUID();
  return {
    type: `multipart/form-data; boundary=${boundary}`,
    before: `--${boundary}\r\nContent-Disposition: form-data; name="attachment"; filename="${name}"\r\n\r\n`,
    after: `\r\n--${boundary}--\r\n`,
  };
}
