import { mkdtemp, readFile, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { basename, join } from 'node:path';
import * as vscode from 'vscode';
import { reportAsMarkdown } from '../../companion/protocol/report-text';
import { type Buttons, notify, whileShowing } from '../notify';
import { downloadsFolder, saveReport } from '../save-report';
import { apply, undoApply } from './apply';
import { confirmCaveats } from './caveats';
import { ANY, type Commands, onSelection, onSession } from './command';
import { publish } from './publish';

const { executeCommand } = vscode.commands;

/** Commands that apply, publish or save a session's work. */
export const deliverCommands: Commands = {
  apply: onSession(
    ANY,
    async (services, status) => (await confirmCaveats(services, status, 'Apply')) && apply(services, status),
  ),

  applyFiles: onSelection(
    ANY,
    async (services, status, targets) =>
      (await confirmCaveats(services, status, 'Apply')) &&
      apply(services, status, { files: targets.flatMap(({ path }) => path ?? []) }),
  ),

  undoApply: onSession(ANY, (services, status) => undoApply(services, status)),

  publish: onSession(ANY, publish),

  download: onSession(ANY, async ({ companion }, { session, name }) => {
    const { artifacts } = await companion.request('session.report', { session });
    if (artifacts.length === 0) {
      return notify('info', `The agent in ${name} has named nothing to download. Ask it for the file that you want.`);
    }
    const stage = await mkdtemp(join(tmpdir(), 'sandporch-download-'));
    try {
      const { files } = await whileShowing('Fetching', companion.request('work.download', { session, to: stage }));
      await (files.length === 1 ? saveAs(files[0]!, basename(files[0]!), true) : saveAs(stage, name, false));
    } finally {
      await rm(stage, { recursive: true, force: true });
    }
  }),

  saveReport: onSession(ANY, async ({ companion }, { session, name, outcome }) => {
    const report = await companion.request('session.report', { session });
    await saveReport(name, reportAsMarkdown(report, outcome === undefined));
  }),
};

/** In a remote window, only the editor's save dialog and its own copying reach the user's machine. */
async function saveAs(source: string, name: string, isFile: boolean): Promise<void> {
  const target = await vscode.window.showSaveDialog({
    title: isFile ? 'Save the download' : 'Save the download as a new folder',
    defaultUri: vscode.Uri.file(join(downloadsFolder(), name)),
  });
  if (!target) return;
  // A browser grants only the one file, and copying would look at its folder.
  if (isFile && target.scheme !== 'file') await vscode.workspace.fs.writeFile(target, await readFile(source));
  // The dialog has asked before a file is replaced. A folder never is.
  else await vscode.workspace.fs.copy(vscode.Uri.file(source), target, { overwrite: isFile });
  const reveal: Buttons = { Reveal: () => executeCommand('revealFileInOS', target) };
  notify('info', `Saved ${target.fsPath}.`, vscode.env.remoteName ? {} : reveal);
}
