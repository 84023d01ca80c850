import * as vscode from 'vscode';
import type { Upload } from '../../companion/protocol/attachments';
import type { SessionStatus } from '../../companion/protocol/methods/session';
import { type FromPanel, PANEL_COMMANDS, type ToPanel } from '../../companion/protocol/panel';
import type { SessionState } from '../../companion/protocol/state';
import type { Update } from '../../companion/protocol/update';
import { requireTrust } from '../trust';
import type { Companion } from '../companion';
import type { Feed, Feeds } from '../feeds';
import type { Keys } from '../keys';
import { showFailure } from '../notify';
import { DisposableOwner } from '../disposable-owner';
import { type Sessions, titleOf } from '../sessions';
import { loadPanelPage } from './page';
import { Presenter } from './presenter';
import { listProjectFiles } from './project-files';

/** Streamed text reaches the page at most this often. */
const FLUSH_MS = 30;

export interface PanelServices {
  extensionUri: vscode.Uri;
  companion: Companion;
  keys: Keys;
  sessions: Sessions;
  feeds: Feeds;
}

/** The editor tab that shows one session. */
export class SessionPanel extends DisposableOwner {
  private readonly feed: Feed;
  private presenter?: Presenter;
  private loaded = false;
  private flushTimer?: NodeJS.Timeout;
  /** The snapshot whose changed files were last asked for. */
  private listedSnapshot?: string;

  constructor(
    readonly view: vscode.WebviewPanel,
    private readonly session: string,
    private readonly services: PanelServices,
  ) {
    super();
    const { extensionUri, feeds, sessions } = services;
    loadPanelPage(view, extensionUri);

    this.feed = this.own(feeds.lease(session)).feed;
    this.own(this.feed.onDidUpdate((updates) => this.take(updates)));
    this.own(view.webview.onDidReceiveMessage((message: FromPanel) => this.receive(message).catch(showFailure)));
    this.own(view.onDidChangeViewState(() => view.active && sessions.choose(session)));
    this.own(
      sessions.onDidChange((changes) => changes.some(({ after }) => after.session === session) && this.take([])),
    );
    this.own({ dispose: () => clearTimeout(this.flushTimer) });
    if (view.visible) sessions.choose(session);
    this.take([]);
  }

  private get room(): SessionStatus['room'] {
    return this.services.sessions.get(this.session)?.room;
  }

  private take(updates: Update[]): void {
    if (this.presenter) this.presenter.take(updates);
    else if (this.feed.caughtUp && this.services.sessions.get(this.session))
      this.presenter = new Presenter(this.feed.events, this.room?.you);
    this.flushTimer ??= setTimeout(() => this.flush(), FLUSH_MS);
  }

  private flush(): void {
    clearTimeout(this.flushTimer);
    this.flushTimer = undefined;
    const { state, live, problem } = this.feed;
    if (!this.loaded) return;
    if (state && this.presenter) {
      this.view.title = titleOf(state);
      this.listChanges(state, this.presenter);
      for (const message of this.presenter.news(state, live, problem === undefined, this.room)) this.post(message);
    } else if (problem) {
      this.post({ type: 'unavailable', reason: problem });
    }
  }

  private async receive(message: FromPanel): Promise<unknown> {
    const { session } = this;
    switch (message.type) {
      case 'ready':
        this.loaded = true;
        this.presenter?.startOver();
        return this.flush();
      case 'earlier':
        return this.presenter && this.post(this.presenter.earlier());
      case 'typing':
        return this.services.companion.client?.notify('room.typing', { session });
      case 'picture':
        return this.sendPicture(message.call);
      case 'say':
        return this.say(message.text, message.attachments);
      case 'listFiles': {
        const { dir } = await this.services.companion.request('session.status', { session });
        return this.post({ type: 'files', paths: await listProjectFiles(dir) });
      }
      case 'answer':
        return this.services.companion.request('session.answer', { session, id: message.id, answer: message.answer });
      case 'command':
        return (
          PANEL_COMMANDS.includes(message.name) &&
          vscode.commands.executeCommand(`sandporch.${message.name}`, { ...message.target, session })
        );
    }
  }

  /** Files change without a commit in a rewind or by a person's edit, and the result card must list them as they are. */
  private listChanges({ agent, ready, ended, snapshot }: SessionState, presenter: Presenter): void {
    const wanted = agent === 'off' && ready && !ended ? snapshot : undefined;
    if (wanted === this.listedSnapshot) return;
    this.listedSnapshot = wanted;
    if (wanted === undefined) return void (presenter.changes = undefined);
    void this.services.companion.client
      ?.request('work.changes', { session: this.session, scan: false })
      .catch(() => undefined)
      .then((changes) => {
        if (this.disposed || this.listedSnapshot !== wanted) return;
        presenter.changes = changes;
        this.flush();
      });
  }

  private async sendPicture(call: number): Promise<void> {
    const image = await this.services.companion
      .request('session.picture', { session: this.session, call })
      .catch(() => undefined);
    this.post({ type: 'picture', call, url: image && `data:${image.mediaType};base64,${image.base64}` });
  }

  private async say(text: string, attachments?: Upload[]): Promise<void> {
    const { companion, keys } = this.services;
    try {
      requireTrust();
      // In a room, the companion tells chat from a message for the agent.
      const intent = this.room ? undefined : 'auto';
      await companion.request('session.say', {
        session: this.session,
        text,
        attachments,
        intent,
        env: await keys.environment(),
      });
    } catch (error) {
      this.post({ type: 'unsent', text, attachments });
      throw error;
    }
  }

  private post(message: ToPanel): void {
    if (!this.disposed) void this.view.webview.postMessage(message);
  }
}
