import * as vscode from 'vscode';
import { rangesOf } from '../companion/protocol/proof-text';
import { holds } from '../companion/protocol/status';
import { type Feeds, LeaseSet } from './feeds';
import { Owner } from './owner';
import { fileOf } from './session-files';

const HOVER = 'Sandporch: no test ran this changed line.';

/** Marks the changed lines that no test ran in a session's files, for as long as the proof holds. */
export class UnexercisedLines extends Owner {
  private decoration?: vscode.TextEditorDecorationType;
  /** The sessions that have a file in sight. */
  private readonly leases: LeaseSet;

  constructor(feeds: Feeds) {
    super();
    this.leases = this.own(
      new LeaseSet(feeds, (feed, updates) => feed.caughtUp && updates.some((one) => 'kind' in one) && this.paint()),
    );
    this.own(vscode.window.onDidChangeVisibleTextEditors(() => this.follow()));
    // A rewind brings the proof back before the editor has read the file again.
    this.own(vscode.workspace.onDidChangeTextDocument(({ document }) => fileOf(document.uri) && this.paint()));
    this.follow();
  }

  private follow(): void {
    this.leases.keepOnly(
      vscode.window.visibleTextEditors.flatMap(({ document }) => fileOf(document.uri)?.session ?? []),
    );
    this.paint();
  }

  private paint(): void {
    for (const editor of vscode.window.visibleTextEditors) {
      const file = fileOf(editor.document.uri);
      if (file?.side !== 'latest') continue;
      const marks = rangesOf(this.linesIn(file.session, file.path)).map(([from, to]) => ({
        range: new vscode.Range(from - 1, 0, to - 1, Number.MAX_SAFE_INTEGER),
        hoverMessage: HOVER,
      }));
      editor.setDecorations((this.decoration ??= this.own(createDecoration())), marks);
    }
  }

  private linesIn(session: string, path: string): number[] {
    const feed = this.leases.feedOf(session);
    const state = feed?.caughtUp ? feed.state : undefined;
    if (!state?.verification || !holds(state.verification, state)) return [];
    return state.verification.proof?.unexercised.find((file) => file.path === path)?.lines ?? [];
  }
}

function createDecoration(): vscode.TextEditorDecorationType {
  const color = new vscode.ThemeColor('editorWarning.foreground');
  return vscode.window.createTextEditorDecorationType({
    isWholeLine: true,
    borderColor: color,
    borderStyle: 'solid',
    borderWidth: '0 0 0 3px',
    overviewRulerColor: color,
    overviewRulerLane: vscode.OverviewRulerLane.Center,
    after: { contentText: 'no test ran this', color, fontStyle: 'italic', margin: '0 0 0 3ch' },
  });
}
