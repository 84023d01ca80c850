import * as vscode from 'vscode';
import type { SessionStatus } from '../../companion/protocol/methods/session';
import type { Report } from '../../companion/protocol/report';
import { headingOf } from '../../companion/protocol/report-text';
import { notify } from '../notify';
import { cancellable } from '../progress';
import type { Services } from '../services';
import { excerpt, withoutLinks } from '../text';
import { ANY, type Commands, onSession } from './command';
import { requireTrust } from '../trust';

/** Commands that repeat a proof, edit its checks or accept its changed tests. */
export const proofCommands: Commands = {
  proveAgain: onSession(ANY, async (services, status) => {
    const report = await proveAgain(services, status);
    if (!report || services.panels.isVisible(status.session)) return;
    const { label, text } = headingOf(report);
    notify('info', `${status.name}: ${label}. ${text}`, { Show: () => services.panels.show(status) });
  }),

  acceptTests: onSession(ANY, ({ companion }, { session }, { verdict }) => {
    requireTrust();
    return companion.request('proof.accept', { session, verdict });
  }),

  allowFailing: onSession(ANY, async (services, status) => {
    requireTrust();
    await services.companion.request('session.setChecks', { session: status.session, allowFailing: true });
    await proveAgain(services, status);
  }),

  editChecks: onSession(ANY, editChecks),
};

/** With no check to run, it asks for one. Undefined if the user backed out. */
export async function proveAgain(services: Services, status: SessionStatus): Promise<Report | undefined> {
  requireTrust();
  const { companion, feeds, keys } = services;
  const { session, name } = status;
  const state = await feeds.stateOf(session);
  const lastChecks = (state?.verification ?? state?.verdicts.at(-1))?.checks ?? [];
  const hasCheck = Boolean(state?.options.checks?.length) || lastChecks.some(({ source }) => source === 'agent');
  if (!hasCheck && !(await replaceCheck(services, status, []))) return undefined;
  const env = await keys.environment();
  return cancellable(`Proving ${name}`, (signal) => companion.request('proof.repeat', { session, env }, signal));
}

/** A check that cannot run is asked about at once. Otherwise the user picks what to change. */
async function editChecks(services: Services, status: SessionStatus): Promise<void> {
  requireTrust();
  const { session } = status;
  const state = await services.feeds.stateOf(session);
  const { checks = [], allowFailing = false } = state?.options ?? {};
  const [unusable] = state?.unusableChecks ?? [];
  if (unusable) return void (await replaceCheck(services, status, checks, unusable.command, unusable.text));
  const items = [
    ...checks.map((command) => ({
      label: `$(beaker) ${excerpt(command, 200)}`,
      change: () => replaceCheck(services, status, checks, command),
    })),
    { label: '$(add) Add a Check…', change: () => replaceCheck(services, status, checks) },
    {
      label: '$(error) Tests that were red before',
      description: allowFailing ? 'may stay red (select to require them)' : 'must pass (select to let them stay red)',
      change: () => services.companion.request('session.setChecks', { session, allowFailing: !allowFailing }),
    },
  ];
  await (await vscode.window.showQuickPick(items, { title: `The checks of ${status.name}` }))?.change();
}

/** With no `old`, the new check is added. False if the user backed out. */
async function replaceCheck(
  { companion, memory }: Services,
  { session, dir }: SessionStatus,
  checks: string[],
  old?: string,
  problem = 'Sandporch runs it on a clean checkout of the result.',
): Promise<boolean> {
  const typed = await vscode.window.showInputBox({
    title: old === undefined ? 'Add a check' : 'Correct the check',
    prompt: withoutLinks(`${problem}${old === undefined ? '' : ' Leave it empty to remove it.'}`),
    value: old,
    ignoreFocusOut: true,
  });
  const command = typed?.trim();
  if (command === undefined || (!command && old === undefined)) return false;
  const edited = old === undefined ? [...checks, command] : checks.map((one) => (one === old ? command : one));
  await companion.request('session.setChecks', { session, checks: [...new Set(edited)].filter(Boolean) });
  // The start dialog would offer the same mistake next time.
  const choices = memory.choicesFor(dir);
  if (old !== undefined && choices.check === old)
    await memory.setChoices(dir, { ...choices, check: command || undefined });
  return true;
}
