import { describeMissing, findMissingPrograms } from '../../proof';
import { SandporchError } from '../../protocol/errors';
import type { GuestLink } from '../../protocol/guest';
import { runCommand } from '../../terminal';
import type { Journal } from '../log/journal';

const LOOK_TIMEOUT_MS = 60_000;

/**
 * Logs the user's checks that name a program which the sandbox lacks. Gives an error if no work could mend that: the
 * name is a typing mistake, or the session has no way to install anything.
 */
export async function inspectChecks(
  journal: Journal,
  guest: GuestLink,
  signal: AbortSignal,
): Promise<SandporchError | undefined> {
  const { checks = [], allow = [], setup } = journal.state.options;
  const missing = await findMissingPrograms(
    checks,
    (command) => runCommand(guest, { command, signal, timeoutMs: LOOK_TIMEOUT_MS, noInput: true }),
    journal.state.windows,
  );
  for (const one of missing) journal.emit({ kind: 'check.unusable', command: one.command, text: describeMissing(one) });
  const mayBeInstalled = allow.length > 0 || setup !== undefined;
  const hopeless = missing.filter(({ suggestion }) => suggestion !== undefined || !mayBeInstalled);
  if (hopeless.length === 0) return undefined;
  const way = 'Correct the check, or give the sandbox that program with a setup command or another image.';
  return new SandporchError('setup', `${hopeless.map(describeMissing).join(' ')} ${way}`);
}
