import { createHash } from 'node:crypto';
import { createReadStream, createWriteStream } from 'node:fs';
import { link, open, rename, stat, writeFile } from 'node:fs/promises';
import { dirname } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { z } from 'zod';
import { errnoOf, messageOf, SandporchError } from '../../protocol/errors';
import { LIMITS } from '../../protocol/limits';
import { openRegular } from '../../settings/text';
import type { Drafts } from '../../system/drafts';
import { syncPaths } from '../../system/durable';

const CAUSES: Record<string, string> = {
  EEXIST: 'It exists.',
  ENOENT: 'Its folder does not exist.',
  EACCES: 'You may not write there.',
  ENOSPC: 'The disk is full.',
};

export const ARCHIVE_VERSION = 1;
const FORMAT = 'sandporch-session';
const LONGEST_HEADER_BYTES = 4096;

const Commit = z.string().regex(/^([0-9a-f]{40}|[0-9a-f]{64})$/);
const Header = z.object({
  startCommit: Commit,
  head: Commit,
  hasUncommitted: z.boolean(),
  /** The folder in the project where the session started. */
  subfolder: z.string(),
  logBytes: z.int().positive(),
  logSha256: z.string(),
  bundleBytes: z.int().positive(),
});

/** An exported session is one line of JSON, then its log, then a git bundle of its branch. */
export interface Archive extends Pick<z.infer<typeof Header>, 'startCommit' | 'head' | 'hasUncommitted' | 'subfolder'> {
  log: Buffer;
  bundleFile: string;
}

/** Overwrites nothing, and leaves no half-written file. Returns the size. */
export async function writeArchive(
  file: string,
  { log, bundleFile, ...facts }: Archive,
  drafts: Drafts,
): Promise<number> {
  const sizes = { logBytes: log.length, logSha256: sha256(log), bundleBytes: (await stat(bundleFile)).size };
  refuseOversized(sizes);
  const header = `${JSON.stringify({ format: FORMAT, version: ARCHIVE_VERSION, ...facts, ...sizes })}\n`;
  const write = async (draft: string): Promise<void> => {
    await pipeline(
      async function* () {
        yield* [header, log];
        yield* createReadStream(bundleFile);
      },
      createWriteStream(draft, { flags: 'wx', mode: 0o600 }),
    );
    await syncPaths([draft]);
    await link(draft, file).catch(async (error: unknown) => {
      if (errnoOf(error) === 'EEXIST') throw error;
      // A memory stick has no hard links. An empty file claims the name instead.
      await writeFile(file, '', { flag: 'wx' });
      await rename(draft, file);
    });
    await syncPaths([dirname(file)]);
  };
  try {
    await drafts.use(dirname(file), write);
    return (await stat(file)).size;
  } catch (error) {
    if (error instanceof SandporchError) throw error;
    const cause = CAUSES[errnoOf(error) ?? ''] ?? `${messageOf(error)}.`;
    throw new SandporchError('failed', `Cannot write ${file}. ${cause} Choose another place with --to.`);
  }
}

/** Checks the frame, and puts the bundle in `bundleFile`. What the parts say is still untrusted. */
export async function readArchive(file: string, bundleFile: string): Promise<Archive> {
  const opened = await openRegular(file);
  if (!opened) throw new SandporchError('not-found', `There is no file ${file}.`);
  try {
    const first = await opened.file.read(Buffer.alloc(LONGEST_HEADER_BYTES), 0, LONGEST_HEADER_BYTES, 0);
    const logStart = first.buffer.indexOf('\n') + 1;
    const { logBytes, logSha256, bundleBytes, ...facts } = parseHeader(
      file,
      first.buffer.toString('utf8', 0, logStart),
    );
    refuseOversized({ logBytes, bundleBytes });
    const damaged = new SandporchError('failed', `${file} is cut short or damaged. Copy it again.`);
    if (logStart + logBytes + bundleBytes !== opened.size) throw damaged;
    const { buffer: log } = await opened.file.read(Buffer.alloc(logBytes), 0, logBytes, logStart);
    if (sha256(log) !== logSha256) throw damaged;
    const bundle = opened.file.createReadStream({ start: logStart + logBytes, autoClose: false });
    await pipeline(bundle, (await open(bundleFile, 'wx')).createWriteStream());
    bundle.destroy();
    return { ...facts, log, bundleFile };
  } finally {
    await opened.file.close();
  }
}

function parseHeader(file: string, text: string): z.infer<typeof Header> {
  let fields: Record<string, unknown> = {};
  try {
    fields = { ...(JSON.parse(text) as object) };
  } catch {
    // It is refused below, like any other file that is not ours.
  }
  if (fields.format === FORMAT && Number(fields.version) > ARCHIVE_VERSION) {
    throw new SandporchError('version', `${file} was exported by a newer Sandporch. Upgrade to import it.`);
  }
  const header = fields.format === FORMAT ? Header.safeParse(fields).data : undefined;
  if (header) return header;
  throw new SandporchError('usage', `${file} is not an exported session. Make one with \`sandporch export\`.`);
}

function refuseOversized({ logBytes, bundleBytes }: { logBytes: number; bundleBytes: number }): void {
  if (logBytes <= LIMITS.exportedLogBytes && bundleBytes <= LIMITS.exportedBranchBytes) return;
  const most = `${LIMITS.exportedLogBytes / 2 ** 20} MB of log and ${LIMITS.exportedBranchBytes / 2 ** 30} GB of history`;
  throw new SandporchError('too-large', `An exported session holds at most ${most}. Publish the branch instead.`);
}

function sha256(bytes: Buffer): string {
  return createHash('sha256').update(bytes).digest('hex');
}
