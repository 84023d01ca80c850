import * as vscode from 'vscode';
import type { FromGrid, ToGrid } from '../../companion/protocol/attempts-panel';
import type { GroupStatus } from '../../companion/protocol/methods/attempts';
import { inEditorWords } from '../editor-words';
import { notify } from '../notify';
import { DisposableOwner } from '../disposable-owner';
import { loadPanelPage } from '../panel/page';
import { isHere } from '../sessions';
import type { Groups } from './groups';

const COMMANDS: Record<Exclude<FromGrid['type'], 'ready'>, string> = {
  stop: 'sandporch.stopAttempts',
  resume: 'sandporch.resumeAttempts',
  show: 'sandporch.show',
  keep: 'sandporch.keepAttempt',
  compare: 'sandporch.compareAttempts',
  openTest: 'sandporch.openFile',
};

/** The editor tabs that each show one group's attempts against their tests. */
export class Grids extends DisposableOwner {
  private readonly views = new Map<string, vscode.WebviewPanel>();

  constructor(
    private readonly extensionUri: vscode.Uri,
    private readonly groups: Groups,
  ) {
    super();
    this.own({ dispose: () => this.views.forEach((view) => void view.dispose()) });
    this.own(groups.onDidChange(() => this.views.forEach((_, group) => this.draw(group))));
    this.own(
      groups.onDidDecide((status) => {
        if (isHere({ dir: status.root }) && !this.views.get(status.group)?.visible)
          notify('info', status.why ?? '', { 'Show Attempts': () => this.show(status) });
      }),
    );
  }

  show({ group, name }: GroupStatus): void {
    const open = this.views.get(group);
    if (open) return open.reveal();
    const options = { enableFindWidget: true };
    const view = vscode.window.createWebviewPanel(
      'sandporch.attempts',
      `Attempts: ${name}`,
      vscode.ViewColumn.Active,
      options,
    );
    this.views.set(group, view);
    view.onDidDispose(() => this.views.delete(group));
    view.webview.onDidReceiveMessage(({ type, ...target }: FromGrid) => {
      if (type === 'ready') this.draw(group);
      else void vscode.commands.executeCommand(COMMANDS[type], { ...target, group });
    });
    loadPanelPage(view, this.extensionUri, 'attempts');
  }

  private draw(id: string): void {
    const group = this.groups.get(id);
    const attempts =
      group?.attempts.map((one) => ({ ...one, reason: one.reason && inEditorWords(one.reason).text })) ?? [];
    void this.views.get(id)?.webview.postMessage({ group: group && { ...group, attempts } } satisfies ToGrid);
  }
}
