import { existsSync } from 'node:fs';
import { mkdir, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import * as vscode from 'vscode';
import { countOf } from '../../companion/protocol/report-text';
import type { Diagnosis } from '../../companion/protocol/shapes';
import { inEditorWords } from '../editor-words';
import { confirm, notify, remedyIn, whileShowing } from '../notify';
import type { Services } from '../services';
import { pickModel } from '../start/models';
import type { Commands } from './command';

const ICONS: Record<Diagnosis['status'], string> = { ok: 'pass', limited: 'warning', missing: 'error' };

const EMPTY_SETTINGS = `{
  // Press Ctrl+Space to see what can be set.
}
`;

export const setupCommands: Commands = {
  setKey: ({ keys }) => keys.chooseAndAsk(),
  chooseModel: (services) => pickModel(services).then((model) => model && services.memory.setModel(model)),
  connect: ({ sessions }) => whileShowing('Starting Sandporch', sessions.load()),
  showLog: ({ log }) => log.show(),
  tour: ({ context }) =>
    vscode.commands.executeCommand('workbench.action.openWalkthrough', `${context.extension.id}#tour`),
  doctor,

  openUserSettings: ({ companion }) => openSettings(join(companion.home.configDir, 'settings')),

  openProjectSettings: async () => {
    const folders = vscode.workspace.workspaceFolders ?? [];
    const folder = folders.length > 1 ? await vscode.window.showWorkspaceFolderPick() : folders[0];
    if (folder) await openSettings(join(folder.uri.fsPath, '.sandporch'));
  },

  restartCompanion: async ({ companion, sessions }) => {
    const open = sessions.all.filter(({ state }) => state !== 'ended').length;
    const known = companion.client !== undefined;
    const detail = `${known ? countOf(open, 'open session') : 'Any open session'} will be saved and closed. You can resume them.`;
    if ((!known || open > 0) && !(await confirm('Restart the companion?', detail, 'Restart'))) return;
    await whileShowing('Restarting Sandporch', companion.restart());
  },
};

async function doctor({ companion, keys }: Services): Promise<void> {
  const items = async (): Promise<(vscode.QuickPickItem & Diagnosis)[]> => {
    const found = await companion.request('doctor', { env: await keys.environment() });
    const order = ['missing', 'limited', 'ok'];
    return found
      .sort((a, b) => order.indexOf(a.status) - order.indexOf(b.status))
      .map((one) => ({
        ...one,
        label: `$(${ICONS[one.status]}) ${one.name}`,
        description: one.detail,
        detail: inEditorWords(one.fix ?? '').text,
      }));
  };
  const picked = await vscode.window.showQuickPick(items(), {
    title: 'What works on this machine',
    placeHolder: 'Select a problem to fix it',
  });
  if (!picked?.fix) return;
  const models = { 'Choose Model': () => vscode.commands.executeCommand('sandporch.chooseModel') };
  notify('info', `${picked.description} ${picked.fix}`, /model/i.test(picked.name) ? models : remedyIn(picked.fix));
}

async function openSettings(stem: string): Promise<void> {
  const file = existsSync(`${stem}.json`) ? `${stem}.json` : `${stem}.jsonc`;
  if (!existsSync(file)) {
    await mkdir(dirname(file), { recursive: true });
    await writeFile(file, EMPTY_SETTINGS, { flag: 'wx' });
  }
  await vscode.window.showTextDocument(vscode.Uri.file(file));
}
