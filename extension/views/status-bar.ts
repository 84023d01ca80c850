import * as vscode from 'vscode';
import { currentTask, lookOf } from '../../companion/protocol/phase-text';
import { isHostMode } from '../../companion/protocol/sandboxes';
import { DisposableOwner } from '../disposable-owner';
import { type Sessions, titleOf } from '../sessions';
import { iconNameOf } from './icons';

/** Shows a session that waits for the user, or else the current one. */
export class StatusBar extends DisposableOwner {
  private readonly item = this.own(vscode.window.createStatusBarItem('status', vscode.StatusBarAlignment.Left));

  constructor(private readonly sessions: Sessions) {
    super();
    this.item.name = 'Sandporch';
    this.own(sessions.onDidChange(() => this.refresh()));
    this.refresh();
    this.item.show();
  }

  private refresh(): void {
    const status = this.sessions.all.find(({ state }) => state === 'waiting') ?? this.sessions.current;
    const alarming = status?.state === 'waiting' || (isHostMode(status?.sandbox) && status?.state !== 'ended');
    this.item.backgroundColor = alarming ? new vscode.ThemeColor('statusBarItem.warningBackground') : undefined;
    if (!status) {
      this.item.text = '$(shield) Sandporch';
      this.item.tooltip = 'Start a Sandporch session';
      this.item.command = 'sandporch.start';
      return;
    }
    const { session, tasks, state } = status;
    const look = lookOf(status);
    const current = state === 'working' && currentTask(tasks);
    const progress = current ? ` ${tasks.indexOf(current) + 1}/${tasks.length}` : '';
    this.item.text = `$(${iconNameOf(look)}) ${titleOf(status)}: ${look.label}${progress}`;
    this.item.tooltip = 'Show this Sandporch session';
    this.item.command = { command: 'sandporch.show', title: 'Show Session', arguments: [{ session }] };
  }
}
