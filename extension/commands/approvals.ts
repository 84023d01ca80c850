import { basename } from 'node:path';
import * as vscode from 'vscode';
import type { Params } from '../../companion/protocol/link/methods';
import type { Methods } from '../../companion/protocol/methods';
import { notify } from '../notify';
import type { Services } from '../services';
import { excerpt } from '../text';
import { type Commands } from './command';
import { requireTrust } from '../trust';

type Item = vscode.QuickPickItem & Pick<Params<Methods, 'project.withdraw'>, 'dir' | 'only'>;

export const approvalCommands: Commands = { manageApprovals };

/** Lists what the user has allowed in this window's projects, and withdraws what they select. */
async function manageApprovals(services: Services): Promise<void> {
  requireTrust();
  const { companion, keys, sessions } = services;
  const dirs = (vscode.workspace.workspaceFolders ?? []).map(({ uri }) => uri.fsPath);
  if (dirs.length === 0 && sessions.current) dirs.push(sessions.current.dir);
  const items = (await Promise.all(dirs.map((dir) => itemsOf(services, dir, dirs.length > 1)))).flat();
  if (items.length === 0) return notify('info', 'You have approved no settings and no hosts here.');
  const picked = await vscode.window.showQuickPick(items, {
    title: 'What you have approved',
    placeHolder: 'Select what to withdraw',
    canPickMany: true,
    matchOnDetail: true,
  });
  if (!picked?.length) return;
  const env = await keys.environment();
  for (const { dir, only } of picked) await companion.request('project.withdraw', { dir, only, env });
  const hasSettings = picked.some(({ only }) => only === 'settings');
  notify('info', `Withdrawn.${hasSettings ? ' An open session keeps the settings until you close it.' : ''}`);
}

async function itemsOf({ companion, keys }: Services, dir: string, namesFolder: boolean): Promise<Item[]> {
  const { settings, hosts } = await companion.request('project.approvals', { dir, env: await keys.environment() });
  const project = namesFolder ? `the project ${basename(dir)}` : 'this project';
  const items = hosts.map(({ host, session, name, ...grant }): Item => ({
    label: `$(globe) ${host}`,
    description: `${grant.private ? 'at a private address, ' : ''}for ${name ? `the session ${name}` : project}`,
    dir,
    only: { host, session },
  }));
  if (!settings) return items;
  const detail = excerpt(settings.lines.join('; '), 500) || 'An earlier version of them';
  return [
    { label: '$(settings) Project settings', description: `for ${project}`, detail, dir, only: 'settings' },
    ...items,
  ];
}
