import * as vscode from 'vscode';
import { attemptLook, groupLook, isUnderWay, testsOnOffer } from '../../companion/protocol/attempts-text';
import type { GroupStatus } from '../../companion/protocol/methods/attempts';
import type { SessionStatus } from '../../companion/protocol/methods/session';
import { countOf } from '../../companion/protocol/proof-text';
import { type Command, type Commands, onSession, type Scope } from '../commands/command';
import { requireTrust } from '../trust';
import { notify, whileShowing } from '../notify';
import { cancellable } from '../progress';
import type { Services } from '../services';
import { uriOf } from '../session-files';
import { excerpt } from '../text';

const ATTEMPT: Scope = {
  fits: ({ group }) => group !== undefined,
  none: 'There are no attempts yet.',
  alwaysAsk: true,
};

export const attemptCommands: Commands = {
  showAttempts: onGroup(({ grids }, status) => grids.show(status)),
  stopAttempts: onGroup(async ({ companion, groups }, { group, name }) =>
    groups.update(await whileShowing(`Stopping ${name}`, companion.request('attempts.stop', { group }))),
  ),
  resumeAttempts: onGroup(({ groups }, { group }) => (requireTrust(), groups.resume(group))),
  removeAttempts: onGroup((_services, { attempts }) => {
    const rows = attempts.flatMap(({ session }) => (session ? { session } : []));
    return vscode.commands.executeCommand('sandporch.remove', rows[0], rows);
  }),
  compareAttempts: onSession(ATTEMPT, compare),
  keepAttempt: onSession(ATTEMPT, keep),
};

/** A command for the group of the row that was clicked, or else for one that the user picks. */
function onGroup(run: (services: Services, status: GroupStatus) => unknown): Command {
  return async (services, target?: { group?: string }) => {
    const { companion } = services;
    if (target?.group) return run(services, await companion.request('attempts.status', { group: target.group }));
    const items = (await companion.request('attempts.list', {})).reverse().map((status) => ({
      status,
      label: status.name,
      description: groupLook(status).label,
      detail: excerpt(status.task, 200),
    }));
    if (items.length === 0)
      return notify('info', 'There are no attempts yet. Choose "Try several…" when you start a session.');
    const picked =
      items.length === 1 ? items[0] : await vscode.window.showQuickPick(items, { placeHolder: 'Which attempts?' });
    return picked && run(services, picked.status);
  };
}

async function compare({ companion }: Services, { session, name }: SessionStatus): Promise<void> {
  const { attempts } = await companion.request('attempts.status', { group: session });
  const items = attempts.flatMap((one) =>
    one.session && one.session !== session
      ? { other: one.session, label: one.name, description: `${one.model} · ${attemptLook(one).label}` }
      : [],
  );
  if (items.length === 0) return notify('info', `There is no other attempt to compare ${name} with.`);
  const picked =
    items.length === 1 ? items[0] : await vscode.window.showQuickPick(items, { title: `Compare ${name} with` });
  if (!picked) return;
  const { other, label } = picked;
  const changes = await whileShowing('Comparing', companion.request('attempts.changes', { session, other }));
  if (changes.length === 0) return notify('info', `${name} and ${label} have the same files.`);
  const files = changes.map(({ path, status }) => {
    const before = status === 'added' ? undefined : uriOf({ session, path, side: 'latest' });
    const after = status === 'deleted' ? undefined : uriOf({ session: other, path, side: 'latest' });
    return [after ?? before, before, after];
  });
  await vscode.commands.executeCommand('vscode.changes', `${name} ↔ ${label}`, files);
}

async function keep({ companion, keys, groups, panels }: Services, status: SessionStatus): Promise<void> {
  requireTrust();
  const { session, name } = status;
  const group = await companion.request('attempts.status', { group: session });
  const at = group.attempts.findIndex((one) => one.session === session);
  const others = group.attempts.filter((one) => one.session && one.session !== session);
  const tests = testsOnOffer(group.grid, at).filter(({ author = -1 }) => group.attempts[author]?.session);
  const bring = {
    label: `Bring the others' ${countOf(tests.length, 'passing test')} along`,
    detail: excerpt(tests.map((test) => test.name).join(', '), 200),
    picked: true,
  };
  const remove = {
    label: others.length > 1 ? `Remove the other ${others.length} attempts` : 'Remove the other attempt',
    detail: 'Logs and working copies are deleted. Branches in your repository stay.',
    picked: true,
  };
  const offers = [...(tests.length > 0 ? [bring] : []), ...(others.length > 0 ? [remove] : [])];
  const title = `Keep ${name}${isUnderWay(group) ? ', and stop the others' : ''}`;
  const picked =
    offers.length > 0
      ? await vscode.window.showQuickPick(offers, { title, canPickMany: true, placeHolder: 'Press Enter to keep it' })
      : [];
  if (!picked) return;
  const request = {
    session,
    withTests: picked.includes(bring),
    removeOthers: picked.includes(remove),
    env: await keys.environment(),
  };
  const { leftOut } = await cancellable(`Keeping ${name}`, (signal) =>
    companion.request('attempts.keep', request, signal),
  );
  groups.follow(group.group);
  panels.show(status);
  if (leftOut.length > 0)
    notify(
      'warning',
      `These did not pass among the tests of ${name}, and were left out: ${excerpt(leftOut.join(', '), 300)}`,
    );
}
