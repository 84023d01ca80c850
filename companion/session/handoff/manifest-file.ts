import { createHash } from 'node:crypto';
import { mkdirSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Document, isMap, isNode, isSeq, LineCounter, parseDocument } from 'yaml';
import { messageOf, SandporchError } from '../../protocol/errors';
import { LIMITS } from '../../protocol/limits';
import { describeIssues } from '../../protocol/link/methods';
import { Manifest, MANIFEST_VERSION } from '../../protocol/manifest';
import { readText } from '../../settings/text';
import { MADE_FROM, manifestAsMarkdown } from './markdown';

const LISTS = ['done', 'todo', 'blockers', 'checks', 'history'];

export interface StoredManifest {
  manifest: Manifest;
  /** Changes with the manifest's meaning, and not with its layout. */
  digest: string;
  /** The file as it was written, comments and all. */
  document: Document;
}

/** Undefined if the folder has none. With `root`, the file must be inside that folder. */
export async function readManifest(folder: string, root?: string): Promise<StoredManifest | undefined> {
  const file = join(folder, 'manifest.yaml');
  const text = await readText(file, root);
  if (text === undefined) return undefined;
  const mistake = (what: string): SandporchError =>
    new SandporchError('setup', `${file}: ${what} Mend the file, or delete it.`);
  let document: Document;
  let fields: Record<string, unknown>;
  try {
    const lineCounter = new LineCounter();
    // With the failsafe schema, `status: no` and `- 1.10` stay the text that was typed.
    document = parseDocument(text.replace(/\r(?!\n)/g, '\n'), { schema: 'failsafe', prettyErrors: false, lineCounter });
    const [error] = document.errors;
    if (error) throw new Error(`line ${lineCounter.linePos(error.pos[0]).line}: ${error.message}`);
    if (document.contents === null) return undefined;
    if (!isMap(document.contents)) throw new Error('It must be a list of fields, such as "purpose: …"');
    fields = normalizeFields(document.toJS() as typeof fields);
  } catch (error) {
    throw mistake(`${messageOf(error)}.`);
  }
  if (Number(fields.version) > MANIFEST_VERSION) {
    throw new SandporchError('version', `${file} was written by a newer Sandporch. Upgrade to read it.`);
  }
  const parsed = Manifest.safeParse(fields);
  if (!parsed.success) throw mistake(describeIssues(parsed.error));
  return { manifest: parsed.data, digest: digestOf(parsed.data), document };
}

/** Many projects have an AGENT.md of their own. */
export async function refuseForeignPage(folder: string): Promise<void> {
  const file = join(folder, 'AGENT.md');
  const text = await readText(file);
  if (!text?.trim() || text.includes(MADE_FROM)) return;
  throw new SandporchError('refused', `${file} was not made by Sandporch. Move it, or push to another --folder.`);
}

/** Writes manifest.yaml and AGENT.md. Fields and items that did not change keep their layout and comments. */
export function writeManifest(folder: string, manifest: Manifest, stored: StoredManifest | undefined): void {
  const document = stored?.document ?? new Document({}, { schema: 'failsafe' });
  const { version, revision, ...rest } = manifest;
  for (const [key, value] of Object.entries({ version: String(version), revision: String(revision), ...rest })) {
    const isSame =
      stored && document.has(key) && JSON.stringify(stored.manifest[key as keyof Manifest]) === JSON.stringify(value);
    if (value === undefined || isSame) continue;
    const node = document.get(key, true);
    if (isSeq(node) && node.items.length > 0 && Array.isArray(value)) {
      const written = new Map(node.items.filter(isNode).map((item) => [asLine(item.toJS(document)), item]));
      node.items = value.map((item) => written.get(asLine(item)) ?? document.createNode(item));
    } else document.set(key, value);
  }
  const text = document.toString();
  if (Buffer.byteLength(text) > LIMITS.manifestBytes) {
    throw new SandporchError(
      'too-large',
      `A manifest holds at most ${LIMITS.manifestBytes >> 10} KB. Shorten its lists.`,
    );
  }
  const files = Object.entries({ 'AGENT.md': manifestAsMarkdown(manifest), 'manifest.yaml': text });
  // The names are fixed, so that the next push clears what a crash left.
  const draftOf = (name: string): string => join(folder, `.sandporch-${name}`);
  const clearDrafts = (): void => files.forEach(([name]) => rmSync(draftOf(name), { force: true }));
  try {
    mkdirSync(folder, { recursive: true });
    clearDrafts();
    try {
      // Both are written before either is replaced, so that a full disk changes neither.
      for (const [name, content] of files) writeFileSync(draftOf(name), content, { flag: 'wx', flush: true });
      for (const [name] of files) renameSync(draftOf(name), join(folder, name));
    } finally {
      clearDrafts();
    }
  } catch (error) {
    throw new SandporchError('failed', `Cannot write in ${folder} (${messageOf(error)}). Push to another --folder.`);
  }
}

export function digestOf(manifest: Manifest): string {
  return createHash('sha256')
    .update(JSON.stringify(Manifest.parse(manifest)))
    .digest('hex')
    .slice(0, 16);
}

/** People leave fields out, leave lists empty, and write `- Parser: handle dates` without quotes. */
function normalizeFields(fields: Record<string, unknown>): Record<string, unknown> {
  const lists = LISTS.map((key): [string, unknown[]] => {
    const items = [fields[key]]
      .flat()
      .filter((item) => item !== undefined && item !== null && !/^(~|null|)$/.test(String(item).trim()));
    return [key, key === 'history' ? items : items.map(asLine)];
  });
  return {
    purpose: fields.purpose || 'Not stated',
    status: fields.status || 'in progress',
    version: Number(fields.version || MANIFEST_VERSION),
    revision: Number(fields.revision || 0),
    branch: fields.branch || undefined,
    ...Object.fromEntries(lists),
  };
}

/** An item with whatever is indented under it. */
function asLine(item: unknown): string {
  if (typeof item !== 'object' || item === null) return typeof item === 'string' ? item : '';
  const parts = Array.isArray(item)
    ? item.map(asLine)
    : Object.entries(item).map(([key, value]) => `${key}: ${asLine(value)}`);
  return parts.join(', ');
}
