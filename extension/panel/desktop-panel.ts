import * as vscode from 'vscode';
import { messageOf } from '../../companion/protocol/errors';
import type { Channel } from '../../companion/protocol/link/channel';
import type { SessionStatus } from '../../companion/protocol/methods/session';
import type { FromDesktop, ToDesktop } from '../../companion/protocol/panel';
import type { Companion } from '../companion';
import { showFailure } from '../notify';
import { DisposableOwner } from '../disposable-owner';
import { pageFor } from './page';

const open = new Map<string, vscode.WebviewPanel>();

export function showDesktop(extensionUri: vscode.Uri, companion: Companion, { session, name }: SessionStatus): void {
  const existing = open.get(session);
  if (existing) return existing.reveal();
  const dist = vscode.Uri.joinPath(extensionUri, 'dist');
  const options = { enableScripts: true, retainContextWhenHidden: true, localResourceRoots: [dist] };
  const view = vscode.window.createWebviewPanel(
    'sandporch.desktop',
    `${name}: desktop`,
    vscode.ViewColumn.Active,
    options,
  );
  const bridge = new DesktopBridge(view.webview, companion, session);
  view.webview.html = pageFor(view.webview, dist, 'desktop');
  open.set(session, view);
  view.onDidDispose(() => {
    open.delete(session);
    bridge.dispose();
  });
}

/** Carries VNC between the page and the companion. */
class DesktopBridge extends DisposableOwner {
  private channel?: Channel;
  private holdsAgent = false;

  constructor(
    private readonly page: vscode.Webview,
    private readonly companion: Companion,
    private readonly session: string,
  ) {
    super();
    this.own(page.onDidReceiveMessage((message: FromDesktop) => this.receive(message).catch(showFailure)));
    this.own({ dispose: () => this.channel?.destroy() });
    // Closing the tab must not leave the agent waiting.
    this.own({ dispose: () => this.holdsAgent && companion.client?.notify('session.handback', { session }) });
  }

  private async receive(message: FromDesktop): Promise<void> {
    if (message.type === 'bytes') return void this.channel?.write(Buffer.from(message.bytes, 'base64'));
    if (message.type === 'connect') return this.connect();
    this.holdsAgent = message.taken;
    await this.companion.request(message.taken ? 'session.takeover' : 'session.handback', { session: this.session });
  }

  private async connect(): Promise<void> {
    const client = await this.companion.ensure();
    const [old, channel] = [this.channel, client.openChannel()];
    this.channel = channel;
    old?.destroy();
    let reason = 'The screen is gone. The machine may be restarting.';
    try {
      await client.request('desktop.attach', { session: this.session, channel: channel.id });
      await this.post({ type: 'open' });
      for await (const bytes of channel as AsyncIterable<Buffer>)
        await this.post({ type: 'bytes', bytes: bytes.toString('base64') });
    } catch (error) {
      if (!channel.destroyed) reason = messageOf(error);
    }
    channel.destroy();
    if (this.channel === channel) await this.post({ type: 'closed', reason });
  }

  private async post(message: ToDesktop): Promise<void> {
    if (!this.disposed) await this.page.postMessage(message);
  }
}
