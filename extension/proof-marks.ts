import * as vscode from 'vscode';
import type { Proof } from '../companion/protocol/proof';
import { rangesOf } from '../companion/protocol/proof-text';
import { printable } from '../companion/protocol/report-text';
import { holds } from '../companion/protocol/status';
import { type Feeds, LeaseSet } from './feeds';
import { DisposableOwner } from './disposable-owner';
import { fileOf } from './session-files';

const HOVER = 'Sandporch: no test ran this changed line.';
const SURVIVOR_HOVER = 'Sandporch: the tests still pass with each of these changes to this line.';

/** Marks the changed lines that no test ran, and those whose mutants survived, for as long as the proof holds. */
export class ProofMarks extends DisposableOwner {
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
      const proof = this.proofOf(file.session);
      const marks = proof ? marksIn(proof, file.path) : [];
      editor.setDecorations((this.decoration ??= this.own(createDecoration())), marks);
    }
  }

  private proofOf(session: string): Proof | undefined {
    const feed = this.leases.feedOf(session);
    const state = feed?.caughtUp ? feed.state : undefined;
    return state?.verification && holds(state.verification, state) ? state.verification.proof : undefined;
  }
}

function marksIn({ unexercised, survivors = [] }: Proof, path: string): vscode.DecorationOptions[] {
  const neverRan = unexercised.find((file) => file.path === path)?.lines ?? [];
  const changes = new Map<number, string[]>();
  // A line that never ran has a mark already, and all its mutants survive.
  for (const { line, change } of survivors.filter((one) => one.path === path && !neverRan.includes(one.line)))
    changes.set(line, [...(changes.get(line) ?? []), printable(change)]);
  return [
    ...rangesOf(neverRan).map(([from, to]) => mark(from, to, 'no test ran this', HOVER)),
    ...[...changes].map(([line, all]) => {
      const hover = new vscode.MarkdownString(SURVIVOR_HOVER).appendText(`\n${all.join('\n')}`);
      return mark(line, line, `no test noticed ${all[0]}${all.length > 1 ? ` and ${all.length - 1} more` : ''}`, hover);
    }),
  ];
}

function mark(from: number, to: number, text: string, hover: string | vscode.MarkdownString): vscode.DecorationOptions {
  return {
    range: new vscode.Range(from - 1, 0, to - 1, Number.MAX_SAFE_INTEGER),
    hoverMessage: hover,
    renderOptions: { after: { contentText: text } },
  };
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
    after: { color, fontStyle: 'italic', margin: '0 0 0 3ch' },
  });
}
