import * as vscode from 'vscode';
import { type ErrorCode, toFailure } from '../companion/protocol/errors';
import { PRESS_DELAY_MS } from '../companion/protocol/panel';
import { inEditorWords } from './editor-words';
import { installLineIn, withoutLinks } from './text';

/** A notification's buttons, by title. */
export type Buttons = Record<string, () => unknown>;

const command =
  (name: string): Buttons[string] =>
  () =>
    vscode.commands.executeCommand(name);

const REMEDIES: Partial<Record<ErrorCode, Buttons>> = {
  setup: { 'Check Set-up': command('sandporch.doctor') },
  sandbox: { 'Check Set-up': command('sandporch.doctor') },
  model: { 'Set Key': command('sandporch.setKey'), 'Choose Model': command('sandporch.chooseModel') },
  version: { 'Restart Companion': command('sandporch.restartCompanion') },
  disconnected: { Reconnect: command('sandporch.connect') },
  failed: { 'Show Log': command('sandporch.showLog') },
};

/** Shows a notification, and does not wait for it. */
export function notify(level: 'info' | 'warning' | 'error', text: string, buttons: Buttons = {}): void {
  const { showInformationMessage, showWarningMessage, showErrorMessage } = vscode.window;
  const show = { info: showInformationMessage, warning: showWarningMessage, error: showErrorMessage }[level];
  Promise.resolve(show(withoutLinks(inEditorWords(text).text), ...Object.keys(buttons)))
    // A closing window refuses every notification, including one about that refusal.
    .catch(() => undefined)
    .then((title) => title && buttons[title]?.())
    .catch(showFailure);
}

/** Says what went wrong, with a button that fixes it where there is one. */
export function showFailure(error: unknown): void {
  showFailureWith({}, error);
}

export function showFailureWith(buttons: Buttons, error: unknown): void {
  if (error instanceof Error && error.name === 'Canceled') return;
  const { code, message } = toFailure(error);
  if (code !== 'cancelled') notify('error', message, { ...remedyIn(message), ...REMEDIES[code], ...buttons });
}

/** Buttons for the install line, the file position or the commands that a message names. */
export function remedyIn(message: string): Buttons {
  const install = installLineIn(message);
  if (install) return { 'Install…': () => typeInTerminal(install) };
  const [, file, line = '1'] = /^(\/.*?\.jsonc?), line (\d+):/.exec(message) ?? [];
  if (!file) return commandsIn(message);
  const selection = new vscode.Range(Number(line) - 1, 0, Number(line) - 1, 0);
  return { 'Open Settings': () => vscode.window.showTextDocument(vscode.Uri.file(file), { selection }) };
}

function commandsIn(message: string): Buttons {
  return Object.fromEntries(
    inEditorWords(message).remedies.map(({ title, command: name, session }) => [
      title,
      () => vscode.commands.executeCommand(`sandporch.${name}`, { session }),
    ]),
  );
}

/** It is typed but not run: the user reads it and presses Enter. */
function typeInTerminal(line: string): void {
  const terminal = vscode.window.createTerminal('Install for Sandporch');
  terminal.show();
  terminal.sendText(line, false);
}

/** Asks in a dialog, and resolves with the button that was pressed. An answer too quick to have been read is asked again. */
export async function confirm<T extends string>(text: string, detail: string, ...buttons: T[]): Promise<T | undefined> {
  for (;;) {
    const shownAt = performance.now();
    const options = { modal: true, detail: withoutLinks(detail) };
    const answer = await vscode.window.showWarningMessage(withoutLinks(text), options, ...buttons);
    if (answer === undefined || performance.now() - shownAt >= PRESS_DELAY_MS) return answer;
  }
}

/** Shows in the status bar that something is under way. */
export async function whileShowing<T>(title: string, work: Promise<T>): Promise<T> {
  return vscode.window.withProgress({ location: vscode.ProgressLocation.Window, title }, () => work);
}
