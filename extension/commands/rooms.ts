import * as vscode from 'vscode';
import { isLocalRelay } from '../../companion/protocol/invitation';
import type { SessionStatus } from '../../companion/protocol/methods/session';
import { capabilitiesOf } from '../../companion/protocol/sandboxes';
import { confirm, notify, whileShowing } from '../notify';
import type { Services } from '../services';
import { isJoined } from '../sessions';
import { pickModel } from '../start/models';
import { type Commands, onSession, requireTrust, type Scope } from './command';
import { type JoinDetails, showJoinDialog } from './join-dialog';

const OWN: Scope = { fits: (status) => !isJoined(status), none: 'There is no session to share yet.' };
const SHARED: Scope = { fits: ({ room }) => room?.role === 'owner', none: 'No session is shared.' };

export const roomCommands: Commands = {
  share: onSession(OWN, share),

  join: (services) => showJoinDialog((details) => join(services, details)),

  manageMember: onSession(SHARED, async ({ companion }, { session, sandbox }, target) => {
    const { members } = await companion.request('room.roster', { session });
    const guests = members
      .filter(({ role }) => role !== 'owner')
      .map(({ name, role }) => ({ label: name, description: role }));
    const member = target.member ?? (await vscode.window.showQuickPick(guests, { title: 'Which member?' }))?.label;
    const choices = [
      { label: 'Viewer', description: 'Watches and chats', role: 'viewer' as const },
      ...(capabilitiesOf(sandbox).root === 'always'
        ? []
        : [{ label: 'Driver', description: 'Also types, runs and gives tasks', role: 'driver' as const }]),
      { label: 'Driver with root', description: 'Where the sandbox allows root', role: 'driver' as const, root: true },
      { label: '$(sign-out) Remove', description: 'Also withdraws their invitation', role: undefined },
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

async function share({ companion, keys }: Services, { session, room }: SessionStatus): Promise<void> {
  requireTrust();
  const password = await vscode.window.showInputBox({
    title: 'Share the session',
    prompt: 'A password that guests need beside the invitation, if you want one.',
    password: true,
  });
  if (password === undefined) return;
  const relay = (!room && vscode.workspace.getConfiguration('sandporch').get<string>('relay')) || undefined;
  const asked = { session, relay, password: password || undefined, env: await keys.environment() };
  const shared = await whileShowing('Opening the room', companion.request('room.share', asked));
  await vscode.env.clipboard.writeText(shared.invite);
  const copied = 'The invitation is copied. For a day, its holder can join as a viewer.';
  if (!isLocalRelay(shared.relay)) return notify('info', copied);
  notify('warning', `${copied} With no relay set, only this machine can reach the room.`, {
    'Set a Relay': () => vscode.commands.executeCommand('workbench.action.openSettings', 'sandporch.relay'),
  });
}

async function join(services: Services, { invite, name: as, password }: JoinDetails): Promise<void> {
  const { companion, keys, sessions, panels, terminals } = services;
  const enter = async (name: string, more: object = {}): Promise<{ session: string }> =>
    whileShowing(
      'Joining',
      companion.request('room.join', { invite, as: name, password, env: await keys.environment(), ...more }),
    );
  const status = await companion.request('session.status', await enter(as));
  sessions.update([status], []);
  panels.show(status);
  if (status.state !== 'ended') terminals.show(status, { preserveFocus: true });
  notify('info', `You joined ${status.name} as a viewer.`, {
    'Bring Your Agent': async () => {
      const model = await pickModel(services);
      if (model) await enter(`${as.slice(0, 29)}-ai`, { model });
    },
  });
}
