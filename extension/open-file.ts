import * as vscode from 'vscode';

/** A file that was added has no `before`, and one that was deleted no `after`. */
export interface Sides {
  before?: vscode.Uri;
  after?: vscode.Uri;
}

/** `line` is counted from 1. */
export async function openAt(uri: vscode.Uri | undefined, line?: number, title?: string): Promise<void> {
  await vscode.commands.executeCommand('vscode.open', uri, optionsFor(line), title);
}

/** Opens the diff editor, or the only side that there is. `line` is on the new side. */
export async function openSides({ before, after }: Sides, title: string, line?: number): Promise<void> {
  if (before && after) await vscode.commands.executeCommand('vscode.diff', before, after, title, optionsFor(line));
  else await openAt(after ?? before, line, title);
}

function optionsFor(line = 0): vscode.TextDocumentShowOptions {
  return line > 0 ? { selection: new vscode.Range(line - 1, 0, line - 1, 0) } : {};
}
