import * as vscode from 'vscode';
import type { SessionStatus } from '../../companion/protocol/methods/session';
import { showFailure } from '../notify';
import { DisposableOwner } from '../disposable-owner';
import { titleOf } from '../sessions';
import { type PanelServices, SessionPanel } from './session-panel';

const VIEW_TYPE = 'sandporch.session';

/** At most one panel for each session. They come back after a reload. */
export class Panels extends DisposableOwner {
  private readonly open = new Map<string, SessionPanel>();

  constructor(private readonly services: PanelServices) {
    super();
    this.own(services.sessions.onDidRemove((session) => void this.open.get(session)?.view.dispose()));
    this.own({ dispose: () => this.open.forEach((panel) => panel.dispose()) });
    this.own(
      vscode.window.registerWebviewPanelSerializer(VIEW_TYPE, {
        deserializeWebviewPanel: async (view, saved: { session?: unknown } | undefined) => {
          if (typeof saved?.session === 'string' && !this.has(saved.session)) this.adopt(view, saved.session);
          else return void view.dispose();
          services.sessions.load().catch(showFailure);
        },
      }),
    );
  }

  has(session: string): boolean {
    return this.open.has(session);
  }

  isVisible(session: string): boolean {
    return this.open.get(session)?.view.visible ?? false;
  }

  show(status: SessionStatus): void {
    const existing = this.open.get(status.session);
    if (existing) return existing.view.reveal();
    const options = { retainContextWhenHidden: true, enableFindWidget: true };
    const view = vscode.window.createWebviewPanel(VIEW_TYPE, titleOf(status), vscode.ViewColumn.Active, options);
    this.adopt(view, status.session);
  }

  private adopt(view: vscode.WebviewPanel, session: string): void {
    const panel = new SessionPanel(view, session, this.services);
    this.open.set(session, panel);
    view.onDidDispose(() => {
      this.open.delete(session);
      panel.dispose();
    });
  }
}
