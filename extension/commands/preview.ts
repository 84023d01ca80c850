import * as vscode from 'vscode';
import { confirm } from '../notify';
import { previewAddress } from '../preview-address';
import { refusesFraming } from '../preview-framing';
import { type Commands, onSession, type Scope } from './command';

const SERVING: Scope = { fits: ({ ports }) => ports.length > 0, none: 'No session has a port that listens.' };

export const previewCommands: Commands = {
  preview: onSession(SERVING, async ({ companion }, { session, ports }, { port }) => {
    const items = ports.map(({ port }) => ({ label: `Port ${port}`, port }));
    port ??= (items.length === 1 ? items[0] : await vscode.window.showQuickPick(items))?.port;
    if (port === undefined) return;
    const forwarded = await companion.request('network.forward', { session, port });
    await showPage(forwarded.port);
  }),
};

/** Shows, beside the active editor, the page that a sandbox serves on this port of the host. A page that refuses frames opens in the browser. */
export async function showPage(port: number): Promise<void> {
  const offered = await vscode.env.asExternalUri(vscode.Uri.parse(`http://127.0.0.1:${port}/`));
  const { address, sharesOrigin } = previewAddress(offered.toString(true), port);
  const risk =
    "This editor serves ports at its own address, so the page's scripts could act as you in the editor. " +
    'Give code-server a --proxy-domain to keep them apart.';
  if (sharesOrigin && !(await confirm('Open a page from the sandbox?', risk, 'Open Anyway'))) return;
  if (await refusesFraming(port)) return void (await vscode.env.openExternal(vscode.Uri.parse(address)));
  await vscode.commands.executeCommand('simpleBrowser.api.open', vscode.Uri.parse(address), {
    viewColumn: vscode.ViewColumn.Beside,
  });
}
