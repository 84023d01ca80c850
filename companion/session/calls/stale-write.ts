import { posix } from 'node:path';
import { SandporchError } from '../../protocol/errors';
import type { SessionEvent } from '../../protocol/events';
import type { SessionState } from '../../protocol/state';
import type { Verb } from '../../verbs/verb';

/** The target of `>` or `tee`. It may find too much, which matters only if a person changed that very file. */
const OVERWRITTEN = /(?:(?<![<>])>\|?|\btee\s)[ \t]*(?:'([^'\n]+)'|"([^"\n]+)"|([^\s<>|&;()'"]+))/g;

/**
 * Refuses a call that would replace a whole file which a person changed after the agent chose that call.
 * `unseen` are the events that the agent did not know of then.
 */
export function refuseStaleWrite(
  verb: Verb,
  args: Record<string, unknown>,
  unseen: readonly SessionEvent[],
  { root, dir }: Pick<SessionState, 'root' | 'dir'>,
): void {
  const changed = unseen.flatMap((event) => (event.kind === 'control.returned' ? event.files : []));
  if (changed.length === 0) return;
  const targets =
    verb.name === 'write_file'
      ? [String(args.path)]
      : Array.from((verb.commandOf?.(args) ?? '').matchAll(OVERWRITTEN), (match) => match.slice(1).join(''));
  const replaced = new Set(targets.map((target) => posix.relative(root, posix.resolve(dir, target))));
  const lost = changed.find(({ path }) => replaced.has(path));
  if (!lost) return;
  throw new SandporchError(
    'conflict',
    `Nothing was done: the user took over and changed ${lost.path}, which this call would replace. Read it first.`,
  );
}
