import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { withAgentAccess } from '../../agent';
import { parseJson } from '../../agent/text';
import { checkNetworkOptions } from '../../egress';
import { installedAgentOf } from '../../protocol/agent-choice';
import { errnoOf, SandporchError } from '../../protocol/errors';
import { Options, RunLimits } from '../../protocol/options';
import type { Environment } from '../../protocol/shapes';
import type { SessionRecord } from '../record';

type Key = keyof Options;

/** They made the session's files, or say who works on them, so no later setting changes them. */
const FIXED: Key[] = ['sandbox', 'base', 'image', 'build', 'kubernetes', 'multipass', 'include', 'agent', 'model'];
const LIMIT_KEYS = RunLimits.keyof().options;

export const UNMETERED =
  "Sandporch cannot see what an installed agent spends, so it cannot hold it to a cost limit. Use that agent's own.";

/** Stores what the user asked for by flags, apart from the settings. It is not in the log, which may be shared. */
export function saveRequested(session: SessionRecord, requested: Options): void {
  writeFileSync(fileOf(session), JSON.stringify(requested), { mode: 0o600 });
}

/**
 * Lays the session's flags, and any new limits, over the settings as they are now. A running sandbox cannot change,
 * so an open session takes only the limits.
 */
export async function applyPresentSettings(
  session: SessionRecord,
  env: Environment,
  limits: RunLimits = {},
): Promise<void> {
  const { journal } = session;
  const { root, dir, sandbox } = journal.state;
  if (limits.maxCostUsd !== undefined && installedAgentOf(journal.state.options))
    throw new SandporchError('usage', UNMETERED);
  const stored = readRequested(session);
  const requested = { ...stored, ...limits };
  // Children, imports and sessions of 0.1.0 have no record of their flags.
  const present = stored && (await session.shared.settings.resolve({ root, dir }, { ...requested, sandbox }, env));

  const { options: before, ended } = journal.state;
  let options = { ...before, ...limits };
  if (present && !ended) options = withValuesOf(present.options, LIMIT_KEYS, before);
  else if (present) {
    const chosenSince = journal.events.flatMap((event): Key[] => {
      if (event.kind === 'model.changed' && event.role === 'chat') return ['chatModel'];
      return event.kind === 'checks.changed' ? ['checks', 'allowFailing'] : [];
    });
    options = withValuesOf(before, [...FIXED, ...chosenSince], present.options);
    // A price belongs to the model that it was given for.
    const { id, price } = present.options.model ?? {};
    if (price && options.model && options.model.id === id) options.model = { ...options.model, price };
    options = withAgentAccess(options, sandbox, root, env);
    checkNetworkOptions(options, env);
    for (const notice of present.notices) journal.notice('warning', notice);
  }
  if (stored && Object.keys(limits).length > 0) saveRequested(session, requested);
  const changed = Options.keyof().options.filter(
    (key) => !isDeepStrictEqual(asStored(before[key]), asStored(options[key])),
  );
  if (changed.length === 0) return;
  journal.emit({ kind: 'options.changed', options });
  journal.notice('info', `The session now has new settings for ${changed.join(', ')}.`);
}

function withValuesOf(source: Options, keys: readonly Key[], rest: Options): Options {
  return { ...rest, ...Object.fromEntries(keys.map((key) => [key, source[key]])) };
}

function asStored(value: unknown): unknown {
  return JSON.parse(JSON.stringify(value ?? null));
}

function readRequested(session: SessionRecord): Options | undefined {
  try {
    return Options.safeParse(parseJson(readFileSync(fileOf(session), 'utf8'))).data;
  } catch (error) {
    if (errnoOf(error) === 'ENOENT') return undefined;
    throw error;
  }
}

function fileOf({ storage }: SessionRecord): string {
  return join(storage.dir, 'requested.json');
}
