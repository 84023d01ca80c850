import type * as vscode from 'vscode';

/** A line of the start dialog, which shows one fact and lets the user change it. */
export interface Field extends vscode.QuickPickItem {
  change(): Promise<unknown>;
}
