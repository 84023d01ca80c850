import * as vscode from 'vscode';
import { toFailure } from '../../companion/protocol/errors';
import { isLocalRelay, relayAddress } from '../../companion/protocol/invitation';
import type { SessionStatus } from '../../companion/protocol/methods/session';
import { capabilitiesOf } from '../../companion/protocol/sandboxes';
import { confirm, notify, showFailureWith, whileShowing } from '../notify';
import type { Services } from '../services';
import { isJoined } from '../sessions';
import { pickModel } from '../start/models';
import { type Commands, onSession, type Scope } from './command';
import { requireTrust } from '../trust';
import { type JoinDetails, showJoinDialog } from './join-dialog';

const OWN: Scope = { fits: (status) => !isJoined(status), none: 'There is no session to share yet.' };
const SHARED: Scope = { fits: ({ room }) => room?.role === 'owner', none: 'No session is shared.' };

export const roomCommands: Commands = {
  share: onSession(OWN, share),

  join: (services) => showJoinDialog((details) => join(services, details)),

  manageMember: onSession(SHARED, async ({ companion }, { session, sandbox }, target) => {
    const { members } = await companion.request('room.roster', { session });
    const others = members
      .filter(({ role }) => role !== 'owner')
      .map(({ name, role, broughtBy }) => ({
        label: name,
        description: broughtBy ? `${role}, brought by ${broughtBy}` : role,
      }));
    const member = target.member ?? (await vscode.window.showQuickPick(others, { title: 'Which member?' }))?.label;
    const choices = [
      { label: 'Viewer', description: 'Watches and chats', role: 'viewer' as const },
      ...(capabilitiesOf(sandbox).root === 'always'
        ? []
        : [{ label: 'Driver', description: 'Also types, runs and gives tasks', role: 'driver' as const }]),
      { label: 'Driver with root', description: 'Where the sandbox allows root', role: 'driver' as const, root: true },
      { label: '$(sign-out) Remove', description: 'Also their agents, and their invitation', role: undefined },
    ];
    const picked = member && (await vscode.window.showQuickPick(choices, { title: `What may ${member} do?` }));
    if (!picked) return;
    if (picked.role)
      await companion.request('room.grant', { session, member, role: picked.role, root: 'root' in picked });
    else await companion.request('room.kick', { session, member });
  }),

  unshare: onSession(SHARED, async ({ companion }, { session, name }) => {
    const answer = await confirm(
      `Stop sharing ${name}?`,
      'Withdrawing the invitations lets present members stay.',
      'Close the Room',
      'Withdraw Invitations',
    );
    if (answer) await companion.request(answer === 'Close the Room' ? 'room.close' : 'room.withdraw', { session });
  }),
};

async function share(services: Services, status: SessionStatus): Promise<void> {
  requireTrust();
  const { session, room } = status;
  const roster = room && (await services.companion.request('room.roster', { session }));
  const password = await askPassword(roster?.password ?? false);
  if (password) await invite(services, session, password.value);
}

/** Undefined if the user backed out. An undefined `value` keeps the room's password, and null means none. */
async function askPassword(hasOne: boolean): Promise<{ value?: string | null } | undefined> {
  const title = 'Share the session';
  if (hasOne) {
    const description = 'Withdraws the earlier invitations';
    const picked = await vscode.window.showQuickPick(
      [
        { label: 'Keep the password', choice: {} },
        { label: 'Change the password…', description },
        { label: 'Use no password', description, choice: { value: null } },
      ],
      { title },
    );
    if (!picked || picked.choice) return picked?.choice;
  }
  const prompt = 'A password that members need beside the invitation, if you want one.';
  const typed = await vscode.window.showInputBox({ title, prompt, password: true });
  return typed === undefined ? undefined : { value: typed || null };
}

/** Copies a new invitation. The room moves to the relay that the settings name now. */
async function invite(services: Services, session: string, password?: string | null): Promise<void> {
  const { companion, keys, sessions } = services;
  const setting = vscode.workspace.getConfiguration('sandporch').get<string>('relay')?.trim();
  const relay = setting ? relayAddress(setting) : undefined;
  const roster = sessions.get(session)?.room && (await companion.request('room.roster', { session }));
  if (roster && relay && relay !== roster.relay && roster.members.length > 1) {
    const detail = 'Its members are disconnected, and need the new invitation.';
    if (!(await confirm(`Move the room to ${relay}?`, detail, 'Move the Room'))) return;
  }
  const setRelay = { 'Set a Relay': async () => (await askRelay()) && invite(services, session, password) };
  try {
    const asked = { session, relay, move: true, password, env: await keys.environment() };
    const shared = await whileShowing('Opening the room', companion.request('room.share', asked));
    await vscode.env.clipboard.writeText(shared.invite);
    const copied = `The invitation is copied. For a day, its holder can join as a viewer${shared.password ? ', with the password' : ''}.`;
    if (relay || !isLocalRelay(shared.relay)) return notify('info', `${copied} It goes through ${shared.relay}.`);
    notify('warning', `${copied} With no relay set, only this machine can reach the room.`, setRelay);
  } catch (error) {
    showFailureWith(toFailure(error).code === 'network' ? setRelay : {}, error);
  }
}

/** Not in the Settings editor: in a remote window, that opens on a tab without this machine's settings. */
async function askRelay(): Promise<boolean> {
  const settings = vscode.workspace.getConfiguration('sandporch');
  const typed = await vscode.window.showInputBox({
    title: 'Set a relay',
    prompt: 'Anyone can run one with "sandporch relay". It sees only encrypted traffic.',
    placeHolder: 'wss://relay.example.com',
    value: settings.get<string>('relay'),
    ignoreFocusOut: true,
    validateInput(text) {
      try {
        return void relayAddress(text);
      } catch (error) {
        return toFailure(error).message;
      }
    },
  });
  if (typed) await settings.update('relay', relayAddress(typed), vscode.ConfigurationTarget.Global);
  return Boolean(typed);
}

async function join(services: Services, { invite: invitation, name: as, password }: JoinDetails): Promise<void> {
  const { companion, keys, sessions, panels, terminals } = services;
  const enter = async (name: string, more: object = {}): Promise<{ session: string }> =>
    whileShowing(
      'Joining',
      companion.request('room.join', {
        invite: invitation,
        as: name,
        password,
        env: await keys.environment(),
        ...more,
      }),
    );
  const status = await companion.request('session.status', await enter(as));
  sessions.update([status], []);
  panels.show(status);
  if (status.state !== 'ended') terminals.show(status, { preserveFocus: true });
  notify('info', `You joined ${status.name} as a viewer.`, {
    'Bring Your Agent': async () => {
      const model = await pickModel(services);
      if (model) await enter(`${as.slice(0, 29)}-ai`, { model, broughtBy: as });
    },
  });
}
