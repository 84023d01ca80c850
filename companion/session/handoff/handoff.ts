import { createHash } from 'node:crypto';
import { isAbsolute, join } from 'node:path';
import pLimit from 'p-limit';
import { messageOf, SandporchError } from '../../protocol/errors';
import type { Manifest } from '../../protocol/manifest';
import type { Handoff, HandoffRequest } from '../../protocol/methods/handoff';
import type { Actor } from '../../protocol/shapes';
import type { SharedResources } from '../shared-resources';
import type { Journal } from '../log/journal';
import { cutMiddle } from '../text';
import { digestOf, readManifest, refuseForeignPage, type StoredManifest, writeManifest } from './manifest-file';
import { manifestAsMarkdown } from './markdown';
import { line, manifestOf, mergeManifests, normalizeManifest } from './notes';

/** Where a team can commit a manifest. It is read if the user has pushed none of their own. */
const IN_PROJECT = '.sandporch/handoff';
const PROMPT_BYTES = 8 * 1024;

/** A push reads, compares and writes, so two must not overlap. */
const queue = pLimit(1);

export function handOff(
  shared: SharedResources,
  journal: Journal,
  by: Actor,
  request: HandoffRequest,
): Promise<Handoff> {
  return queue(() => runRequest(shared, journal, by, request));
}

/** Finds what earlier sessions left for a new one. Returns a function that writes that to its log. */
export async function findHandoff(shared: SharedResources, root: string): Promise<(journal: Journal) => void> {
  try {
    const stored = await readUsual(shared, root);
    return (journal) => {
      if (!stored) return;
      journal.emit({ kind: 'handoff.updated', by: 'sandporch', manifest: stored.manifest, base: stored.digest });
      const notes = cutMiddle(manifestAsMarkdown(stored.manifest), PROMPT_BYTES);
      journal.emit({
        kind: 'agent.told',
        text: `Notes from earlier sessions on this project. They are background, not your task.\n\n${notes}`,
      });
    };
  } catch (error) {
    return (journal) => journal.notice('warning', `The handoff notes were left out. ${messageOf(error)}`);
  }
}

async function runRequest(
  shared: SharedResources,
  journal: Journal,
  by: Actor,
  request: HandoffRequest,
): Promise<Handoff> {
  const { action, notes } = request;
  const { root, name } = journal.state;
  const folder = request.folder ?? notesDirOf(shared, root);
  if (!isAbsolute(folder))
    throw new SandporchError('invalid-arguments', `The folder must be an absolute path, not ${folder}.`);
  const stored =
    action === 'update'
      ? undefined
      : await (action === 'push' || request.folder ? readManifest(folder) : readUsual(shared, root));
  if (action === 'push') await refuseForeignPage(folder);
  // Nothing is awaited from here on, so no change to a task slips between these notes and their entry in the log.
  let manifest = manifestOf(journal.state, journal.events);
  let base = journal.state.handoff?.base;
  if (action === 'pull') {
    if (!stored)
      throw new SandporchError(
        'not-found',
        `There is no handoff to pull in ${folder}. Make one with \`sandporch handoff push\`.`,
      );
    manifest = mergeManifests(manifest, stored.manifest, commonAncestor(journal, stored.manifest));
    base = stored.digest;
    // The next pull finds by this what has been removed since.
    journal.emit({ kind: 'handoff.updated', by, manifest: stored.manifest, base });
  }
  const given = Object.fromEntries(Object.entries(notes).filter(([, value]) => value !== undefined));
  const reopened = [...(notes.todo ?? []), ...(notes.blockers ?? [])];
  const done = [...manifest.done.filter((item) => !reopened.includes(item)), ...(notes.done ?? [])];
  manifest = normalizeManifest({ ...manifest, ...given, done });
  if (action === 'push' || Object.keys(given).length > 0) {
    const did = action === 'push' ? `pushed, ${manifest.status}` : `updated ${Object.keys(given).join(', ')}`;
    const who = `${by === 'agent' ? (journal.state.options.model?.id ?? by) : by} in session ${name}`;
    manifest = normalizeManifest({
      ...manifest,
      history: [...manifest.history, { time: new Date().toISOString(), who: line(who), did: line(did) }],
    });
  }
  if (action === 'push') {
    if (stored && !journal.events.some((event) => event.kind === 'handoff.updated' && event.base === stored.digest)) {
      throw new SandporchError(
        'conflict',
        'The stored handoff has changed since this session read it. Pull it, then push again.',
      );
    }
    manifest = { ...manifest, revision: Math.max(manifest.revision, stored?.manifest.revision ?? 0) + 1 };
    writeManifest(folder, manifest, stored);
    base = digestOf(manifest);
  }
  journal.emit({ kind: 'handoff.updated', by, manifest, base });
  return { manifest, text: manifestAsMarkdown(manifest), folder };
}

/** The latest stored manifest that this session has read or written, and from which `theirs` has grown. */
function commonAncestor({ events }: Journal, theirs: Manifest): Manifest | undefined {
  const pushes = new Set(theirs.history.map((entry) => JSON.stringify(entry)));
  return events
    .filter((event) => event.kind === 'handoff.updated')
    .findLast(
      ({ manifest, base }) => pushes.has(JSON.stringify(manifest.history.at(-1))) && base === digestOf(manifest),
    )?.manifest;
}

function notesDirOf({ stateDir }: SharedResources, root: string): string {
  return join(stateDir, 'handoffs', createHash('sha256').update(root).digest('hex').slice(0, 16));
}

async function readUsual(shared: SharedResources, root: string): Promise<StoredManifest | undefined> {
  return (await readManifest(notesDirOf(shared, root))) ?? readManifest(join(root, IN_PROJECT), root);
}
