import * as vscode from 'vscode';
import type { SessionStatus } from '../companion/protocol/methods/session';
import { isHostMode } from '../companion/protocol/sandboxes';
import { MAIN_TERMINAL } from '../companion/protocol/status';
import type { Companion } from './companion';
import { DisposableOwner } from './disposable-owner';
import { type Sessions, titleOf } from './sessions';
import { SharedTerminal, type TerminalSpec } from './shared-terminal';

const REMEMBERED = 'terminals.v1';

/** This window's terminals on sessions. The editor does not restore an extension's terminals, so this does. */
export class Terminals extends DisposableOwner {
  private readonly open = new Map<vscode.Terminal, TerminalSpec>();
  private readonly toRestore: TerminalSpec[];

  constructor(
    private readonly companion: Companion,
    private readonly sessions: Sessions,
    private readonly memory: vscode.Memento,
  ) {
    super();
    this.toRestore = memory.get(REMEMBERED, []);
    this.own(sessions.onDidChange((transitions) => transitions.length > 0 && this.restore()));
    this.own(sessions.onDidSwitch((session) => this.switchTo(session)));
    this.own(sessions.onDidRemove((session) => this.closeAll(session)));
    this.own(
      vscode.window.onDidCloseTerminal((terminal) => {
        if (this.open.delete(terminal) && terminal.exitStatus?.reason !== vscode.TerminalExitReason.Shutdown) {
          this.remember();
        }
      }),
    );
  }

  show(status: SessionStatus, { terminal = MAIN_TERMINAL, readOnly = false, preserveFocus = false } = {}): void {
    const [existing] = [...this.open].find(
      ([, spec]) => spec.session === status.session && spec.terminal === terminal && spec.readOnly === readOnly,
    ) ?? [this.create(status, { session: status.session, terminal, readOnly })];
    existing.show(preserveFocus);
  }

  /** Another session's terminal must not stay under this one's panel. The user's own terminals are left alone. */
  private switchTo(session: string): void {
    const { activeTerminal } = vscode.window;
    const status = this.sessions.get(session);
    const shown = activeTerminal && this.open.get(activeTerminal);
    if (!status || !shown || shown.session === session) return;
    const [own] = [...this.open].find(([, spec]) => spec.session === session) ?? [];
    if (own) own.show(true);
    else if (status.state === 'ended') activeTerminal.hide();
    else this.show(status, { preserveFocus: true });
  }

  private create(status: SessionStatus, spec: TerminalSpec): vscode.Terminal {
    const which = spec.terminal === MAIN_TERMINAL ? '' : `: ${spec.terminal}`;
    const terminal = vscode.window.createTerminal({
      name: `${titleOf(status)}${which}${spec.readOnly ? ' (read-only)' : ''}`,
      iconPath: new vscode.ThemeIcon(isHostMode(status.sandbox) ? 'warning' : 'shield'),
      pty: new SharedTerminal(spec, this.companion, this.sessions),
      isTransient: true,
    });
    this.open.set(terminal, spec);
    this.remember();
    return terminal;
  }

  private restore(): void {
    for (const { session, terminal, readOnly } of this.toRestore.splice(0)) {
      const status = this.sessions.get(session);
      if (status && status.state !== 'ended') this.show(status, { terminal, readOnly, preserveFocus: true });
    }
  }

  private closeAll(session: string): void {
    for (const [terminal, spec] of this.open) if (spec.session === session) terminal.dispose();
  }

  private remember(): void {
    void this.memory.update(REMEMBERED, [...this.open.values()]);
  }
}
