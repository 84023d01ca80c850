import * as vscode from 'vscode';
import { taskLook } from '../../companion/protocol/phase-text';
import type { Task } from '../../companion/protocol/shapes';
import { DisposableOwner } from '../disposable-owner';
import { type Sessions, titleOf } from '../sessions';
import { excerpt } from '../text';
import { iconOf } from './icons';
import { Redraw } from './redraw';

export class TasksView extends DisposableOwner implements vscode.TreeDataProvider<Task> {
  private readonly redraw = this.own(new Redraw());
  readonly onDidChangeTreeData = this.redraw.event;
  private readonly view = this.own(vscode.window.createTreeView('sandporch.tasks', { treeDataProvider: this }));
  private hasCurrent = false;

  constructor(private readonly sessions: Sessions) {
    super();
    this.own(sessions.onDidChange(() => this.refresh()));
  }

  getChildren(parent?: Task): Task[] {
    return parent ? [] : (this.sessions.current?.tasks ?? []);
  }

  getTreeItem({ id, text, status, note }: Task): vscode.TreeItem {
    const look = taskLook(status, this.sessions.current?.state === 'working');
    return {
      id: String(id),
      label: excerpt(text, 200),
      description: note && excerpt(note, 200),
      tooltip: [text, look.label, note].filter(Boolean).join('\n'),
      iconPath: iconOf(look),
      accessibilityInformation: { label: `${excerpt(text, 200)}, ${look.label}` },
    };
  }

  private refresh(): void {
    const { current } = this.sessions;
    if (this.hasCurrent !== Boolean(current)) {
      this.hasCurrent = Boolean(current);
      void vscode.commands.executeCommand('setContext', 'sandporch.hasCurrent', this.hasCurrent);
    }
    this.view.description = current && titleOf(current);
    this.redraw.ifChanged(current?.tasks.map((task) => this.getTreeItem(task)));
  }
}
