import * as vscode from 'vscode';
import type { Client } from '../companion/client';
import { messageOf } from '../companion/protocol/errors';
import type { Channel } from '../companion/protocol/link/channel';
import { VIEWER_CANNOT_TYPE } from '../companion/protocol/phase-text';
import type { Companion } from './companion';
import { inEditorWords } from './editor-words';
import { notify } from './notify';
import { DisposableOwner } from './disposable-owner';
import type { Sessions } from './sessions';

export interface TerminalSpec {
  session: string;
  terminal: string;
  readOnly: boolean;
}

/** Leaves the alternate screen, mouse reporting and bracketed paste, and shows the cursor. */
const RESET_MODES = '\x1b[?1047l\x1b[?1000l\x1b[?1002l\x1b[?1003l\x1b[?1006l\x1b[?2004l\x1b[?25h\x1b[0m';
/** The companion draws the history and the screen anew for each viewer. */
const CLEAR = '\x1b[H\x1b[2J\x1b[3J';

const EXPLAIN_AGAIN_MS = 15_000;

const withinLimits = (cells: number): number => Math.min(1000, Math.max(2, cells));

/** Connects an integrated terminal to one of a session's tmux panes. It attaches again whenever the session reopens. */
export class SharedTerminal extends DisposableOwner implements vscode.Pseudoterminal {
  private readonly written = this.own(new vscode.EventEmitter<string>());
  readonly onDidWrite = this.written.event;
  private explainedAt = 0;
  private size = { cols: 80, rows: 24 };
  /** Keys typed before the companion has accepted the channel wait in it. */
  private link?: { client: Client; channel: Channel; attached: boolean };

  constructor(
    private readonly spec: TerminalSpec,
    private readonly companion: Companion,
    private readonly sessions: Sessions,
  ) {
    super();
  }

  open(dimensions: vscode.TerminalDimensions | undefined): void {
    if (dimensions) this.setDimensions(dimensions);
    this.own({ dispose: () => this.link?.channel.destroy() });
    this.own(
      this.sessions.onDidChange((transitions) => {
        const change = transitions.find(({ after }) => after.session === this.spec.session);
        if (change && change.after.state !== 'ended' && (change.before?.state ?? 'ended') === 'ended') {
          void this.attach();
        }
      }),
    );
    void this.attach();
  }

  close(): void {
    this.dispose();
  }

  handleInput(data: string): void {
    if (!this.link) {
      if (data === '\r') void this.attach();
    } else if (this.sessions.get(this.spec.session)?.room?.role === 'viewer') {
      // The terminal also sends reports of its own, such as on focus. They start with an escape.
      if (data.startsWith('\x1b') || Date.now() - this.explainedAt < EXPLAIN_AGAIN_MS) return;
      this.explainedAt = Date.now();
      notify('info', VIEWER_CANNOT_TYPE);
    } else if (!this.spec.readOnly) {
      this.link.channel.write(data);
    }
  }

  setDimensions({ columns, rows }: vscode.TerminalDimensions): void {
    this.size = { cols: withinLimits(columns), rows: withinLimits(rows) };
    this.sendSize();
  }

  private sendSize(): void {
    if (this.link?.attached)
      this.link.client.notify('terminal.resize', { ...this.size, channel: this.link.channel.id });
  }

  private async attach(): Promise<void> {
    const { client } = this.companion;
    if (this.link) return;
    if (!client?.isOpen) return this.say('Sandporch is not running.');
    const link = { client, channel: client.openChannel(), attached: false };
    this.link = link;
    try {
      await client.request('session.wait', { session: this.spec.session, until: 'ready' });
      const size = this.size;
      await client.request('terminal.attach', { ...this.spec, ...size, channel: link.channel.id });
      link.attached = true;
      if (size !== this.size) this.sendSize();
      this.written.fire(CLEAR);
      link.channel.setEncoding('utf8').on('data', (text: string) => this.written.fire(text));
      if (!link.channel.destroyed) await new Promise((done) => link.channel.once('end', done).once('close', done));
      this.say('Detached. It comes back when the session is resumed, or press Enter to try now.');
    } catch (error) {
      this.say(inEditorWords(messageOf(error)).text);
    } finally {
      link.channel.destroy();
      this.link = undefined;
    }
  }

  private say(text: string): void {
    this.written.fire(`${RESET_MODES}\r\n\x1b[2m${text.replace(/[\x00-\x1f\x7f-\x9f]+/g, ' ')}\x1b[0m\r\n`);
  }
}
