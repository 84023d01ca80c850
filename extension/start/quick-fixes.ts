import * as vscode from 'vscode';
import { DisposableOwner } from '../disposable-owner';
import { aboutProblems, folderOf } from './context';

const TITLE = 'Fix with Sandporch';
/** The Problems view keeps a quick fix for each problem that was hovered. */
const MOST_OFFERS = 500;

/**
 * Offers a quick fix for the problems that the editor asks about, which a hover or the Problems view may have far from
 * the cursor. Each offer is a command of its own: the editor forgets a command's arguments when the file is checked
 * again, even while its menu is open.
 */
export class QuickFixes extends DisposableOwner implements vscode.CodeActionProvider {
  /** By what they are about, the least recently offered first. */
  private readonly offers = new Map<string, { command: string; registration: vscode.Disposable }>();
  private count = 0;

  constructor() {
    super();
    const providedCodeActionKinds = [vscode.CodeActionKind.QuickFix];
    this.own(vscode.languages.registerCodeActionsProvider({ scheme: 'file' }, this, { providedCodeActionKinds }));
    this.own({ dispose: () => this.offers.forEach(({ registration }) => void registration.dispose()) });
  }

  provideCodeActions(
    { uri }: vscode.TextDocument,
    _range: vscode.Range,
    { diagnostics }: vscode.CodeActionContext,
  ): vscode.CodeAction[] {
    const problems = diagnostics.filter(({ severity }) => severity <= vscode.DiagnosticSeverity.Warning);
    if (problems.length === 0 || folderOf(uri) === undefined) return [];
    const action = new vscode.CodeAction(TITLE, vscode.CodeActionKind.QuickFix);
    action.command = { command: this.commandFor(uri, problems), title: TITLE };
    return [action];
  }

  private commandFor(uri: vscode.Uri, problems: vscode.Diagnostic[]): string {
    const key = `${uri.toString()}\n${aboutProblems(uri, problems).text}`;
    const command = `_sandporch.fix.${++this.count}`;
    const start = (): unknown => vscode.commands.executeCommand('sandporch.startFromProblems', uri, problems);
    const offer = this.offers.get(key) ?? { command, registration: vscode.commands.registerCommand(command, start) };
    this.offers.delete(key);
    this.offers.set(key, offer);
    for (const [oldKey, { registration }] of [...this.offers].slice(0, -MOST_OFFERS)) {
      this.offers.delete(oldKey);
      registration.dispose();
    }
    return offer.command;
  }
}
