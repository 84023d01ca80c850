import { relative } from 'node:path';
import type { GuestLink } from '../../protocol/guest';
import { capabilitiesOf } from '../../protocol/sandboxes';
import { shellWord } from '../../protocol/shell';
import type { SessionState } from '../../protocol/state';
import { runCommand } from '../../terminal';
import type { Gap } from '../../workspace/copy/requests';
import type { Workspace } from '../../workspace/types';
import type { Journal } from '../log/journal';

const PROBE_MS = 60_000;
const MOST_GAPS = 10;

/** Lends a sandbox in which nothing has run. */
export type WithGuest = <T>(use: (guest: GuestLink) => Promise<T>) => Promise<T>;

/** What works for the user and will not in their sandboxes, each with its fix. A sandbox is asked what it can see. */
export async function describeGaps(
  { root, dir, options, sandbox, windows }: SessionState,
  workspace: Workspace,
  withGuest: WithGuest,
  signal: AbortSignal,
): Promise<string[]> {
  const gaps = await workspace.findGaps(capabilitiesOf(sandbox).isolated);
  const probes = gaps.flatMap(({ paths }, index) =>
    // A Windows machine has none of the host's files.
    paths && !windows ? [`${paths.map((path) => `test -e ${shellWord(path)}`).join(' && ')} && echo ${index}`] : [],
  );
  const command = [`cd ${shellWord(relative(dir, root) || '.')}`, ...probes].join('\n');
  const probed =
    probes.length > 0 &&
    (await withGuest((guest) => runCommand(guest, { command, timeoutMs: PROBE_MS, signal, noInput: true })));
  const seen = probed ? probed.output.split('\n') : [];
  const mayDownload = (preset: string): boolean =>
    !!options.setup || !!options.allow?.some((rule) => rule === preset || rule === 'public');
  const isMended = ({ preset, variable, isFixedBySetup }: Gap, index: number): boolean =>
    (!!isFixedBySetup && !!options.setup) ||
    seen.includes(`${index}`) ||
    (!!preset && mayDownload(preset)) ||
    (!!variable && variable in (options.env ?? {}));
  const messages = gaps.filter((gap, index) => !isMended(gap, index)).map(({ message }) => message);
  const untold = messages.splice(MOST_GAPS).length;
  return untold > 0 ? [...messages, `${untold} more paths that the project needs are not in the sandbox.`] : messages;
}

export async function warnOfGaps(
  journal: Journal,
  workspace: Workspace,
  guest: GuestLink,
  signal: AbortSignal,
): Promise<void> {
  const messages = await describeGaps(journal.state, workspace, (use) => use(guest), signal);
  for (const message of messages) journal.notice('warning', message);
  if (messages.length > 0 && journal.state.options.model)
    journal.emit({ kind: 'agent.told', text: `The user was told at the start:\n${messages.join('\n')}` });
}
