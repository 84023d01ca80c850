import * as vscode from 'vscode';
import { toFailure } from '../../companion/protocol/errors';
import type { SessionStatus } from '../../companion/protocol/methods/session';
import { countOf } from '../../companion/protocol/report-text';
import { MAIN_TERMINAL } from '../../companion/protocol/status';
import { inEditorWords } from '../editor-words';
import { confirm, remedyIn, whileShowing } from '../notify';
import type { Services } from '../services';
import { isJoined } from '../sessions';
import { startAgain } from '../start/commands';
import { pickModel } from '../start/models';
import { someOf } from '../text';
import { ANY, type Commands, ENDED, onSelection, onSession, OPEN, type Scope } from './command';
import { requireTrust } from '../trust';

const AT_WORK: Scope = {
  fits: ({ state }) => state !== 'ended' && state !== 'ready',
  none: 'No agent is at work.',
};

export const sessionCommands: Commands = {
  show: onSession({ ...ANY, alwaysAsk: true }, ({ panels }, status) => panels.show(status)),

  openTerminal: onSession(OPEN, async (services, status, { terminal }) => {
    terminal ??= await pickTerminal(services, status);
    if (terminal !== undefined) services.terminals.show(status, { terminal });
  }),

  watchTerminal: onSession(OPEN, ({ terminals }, status) => terminals.show(status, { readOnly: true })),

  takeOver: onSession(OPEN, async ({ companion, terminals }, status) => {
    await companion.request('session.takeover', { session: status.session });
    terminals.show(status);
  }),

  handBack: onSession(OPEN, ({ companion }, { session }) => companion.request('session.handback', { session })),

  cancel: onSession(AT_WORK, ({ companion }, { session }) => companion.request('session.cancel', { session })),

  stop: onSession(OPEN, ({ companion }, { session, name }) =>
    whileShowing(`Saving and closing ${name}`, companion.request('session.stop', { session })),
  ),

  resume: onSession(ENDED, async ({ companion, keys, panels, terminals }, status) => {
    requireTrust();
    panels.show(status);
    await companion.request('session.resume', { session: status.session, env: await keys.environment() });
    terminals.show(status, { preserveFocus: true });
  }),

  continue: onSession(ANY, async (services, { session, state, dir, task = '' }) => {
    requireTrust();
    if (state !== 'ready' && state !== 'ended') return;
    const { companion, feeds, keys } = services;
    // A session that never became ready has no files to go on with.
    if ((await feeds.stateOf(session))?.startCommit === undefined) return startAgain(services, dir, task);
    const env = await keys.environment();
    await companion.request('session.say', { session, text: 'Go on with the task.', intent: 'task', env });
  }),

  remove: onSelection({ ...ANY, alwaysAsk: true }, (services, status, targets) =>
    remove(
      services,
      targets.length > 1 ? targets.flatMap(({ session }) => services.sessions.get(session) ?? []) : [status],
    ),
  ),

  changeModel: onSession(OPEN, async (services, { session, model: present }, target) => {
    const roles = [
      { label: 'For tasks', description: present, role: 'task' as const },
      { label: 'For answers to your questions', role: 'chat' as const },
    ];
    const role = target.role ?? (await vscode.window.showQuickPick(roles, { title: 'Change the model' }))?.role;
    const model = role && (await pickModel(services));
    if (!model) return;
    const env = await services.keys.environment();
    await services.companion.request('session.setModel', { session, role, model, env });
    if (role === 'task') await services.memory.setModel(model);
  }),
};

async function pickTerminal({ feeds }: Services, { session }: SessionStatus): Promise<string | undefined> {
  const names = new Set([MAIN_TERMINAL, ...((await feeds.stateOf(session))?.terminals ?? [])]);
  return names.size === 1 ? MAIN_TERMINAL : vscode.window.showQuickPick([...names], { placeHolder: 'Which terminal?' });
}

async function remove(services: Services, chosen: SessionStatus[]): Promise<void> {
  const [first, second] = chosen;
  if (!first) return;
  if (!second && isJoined(first)) {
    const leaves = await confirm(`Leave ${first.name}?`, 'Coming back takes an invitation.', 'Leave');
    return leaves && removeOne(services, first);
  }
  const question = `Remove ${second ? countOf(chosen.length, 'session') : first.name}?`;
  const stopping = chosen.every(({ state }) => state === 'ended') ? '' : 'Open work is saved and closed first. ';
  const detail = second
    ? `${stopping}Their logs and working copies are deleted. These branches are not touched:\n\n${someOf(chosen.map(({ branch }) => branch))}`
    : `${stopping}Its log and working copy are deleted. The branch ${first.branch} is not touched.`;
  if (!(await confirm(question, detail, 'Remove'))) return;
  for (const status of chosen) await removeOne(services, status);
}

async function removeOne({ companion }: Services, { session, name }: SessionStatus): Promise<void> {
  const request = (force: boolean): Promise<unknown> =>
    whileShowing(`Removing ${name}`, companion.request('session.remove', { session, force }));
  try {
    await request(false);
  } catch (error) {
    const { code, message } = toFailure(error);
    // Another window, or its parent's removal, was first.
    if (code === 'not-found') return;
    if (code !== 'refused' && code !== 'conflict') throw error;
    const ways = remedyIn(message);
    const question = `${name} holds work that is saved nowhere else.`;
    const answer = await confirm(question, inEditorWords(message).text, ...Object.keys(ways), 'Remove Anyway');
    if (answer) await (answer === 'Remove Anyway' ? request(true) : ways[answer]?.());
  }
}
