import * as vscode from 'vscode';

/** A tree's change event that fires only when its appearance differs. A redraw closes hovers and menus. */
export class Redraw extends vscode.EventEmitter<void> {
  private shown?: string;

  ifChanged(appearance: unknown): void {
    const text = JSON.stringify(appearance);
    if (text === this.shown) return;
    this.shown = text;
    this.fire();
  }
}
