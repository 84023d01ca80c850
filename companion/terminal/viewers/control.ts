import type { Duplex } from 'node:stream';
import { WriteBatch } from '../../system/write-batch';
import { Modes } from '../modes';
import type { Pane } from '../pane';
import type { Size } from '../types';
import type { AttachRequest, Viewer } from './viewer';

const SCROLLBACK_LINES = 2000;
const BACKLOG_BYTES = 256 * 1024;
/** Output waits this long for a viewer. One that is slower skips ahead, and gets the present screen when it can. */
const TIMEOUT_MS = 250;
const REPAINT_MS = 100;
/** The scrollback is cleared too, since the capture includes it. */
const CLEAR = '\x1b[H\x1b[2J\x1b[3J';

/**
 * A viewer that draws the pane's output itself, and so has its own scrollback and selection. The first capture and the
 * size go through the control-mode connection. Later output is handed over as it is written to the pane, because
 * having tmux echo it back as `%output` costs more than twice the time.
 */
export class ControlViewer implements Viewer {
  readonly transport = 'control';
  readonly attached: Promise<void>;
  availableSize: Size;
  private readonly stream: Duplex;
  private state: 'behind' | 'catching-up' | 'live' = 'behind';
  /** Output that arrived while the screen was being captured. */
  private missed = '';
  private slowTimer?: NodeJS.Timeout;
  private repaint?: NodeJS.Timeout;
  private hasCapture = false;
  private isDetached = false;
  private readonly output = new WriteBatch((text) => this.send(text));
  private readonly onOutput = (output: string): void => this.take(output);

  constructor(
    private readonly pane: Pane,
    private readonly request: AttachRequest,
  ) {
    const { stream, cols, rows, member } = request;
    this.stream = stream;
    this.availableSize = { cols, rows };
    stream.on('data', (keys: Buffer) => {
      if (this.readOnly) return;
      member?.onKeys();
      pane.press(keys);
    });
    stream.on('drain', () => this.drained());
    stream.on('end', () => this.detach()).on('close', () => this.detach());
    pane.on('output', this.onOutput);
    pane.addViewer(this);
    this.attached = this.catchUp();
  }

  get readOnly(): boolean {
    return this.request.readOnly || this.request.member?.mayType() === false;
  }

  get isBackedUp(): boolean {
    return this.slowTimer !== undefined;
  }

  resize(size: Size): void {
    this.availableSize = size;
    this.pane.fit();
  }

  detach(): void {
    if (this.isDetached) return;
    this.isDetached = true;
    clearTimeout(this.slowTimer);
    clearTimeout(this.repaint);
    this.pane.off('output', this.onOutput);
    this.pane.removeViewer(this);
    this.output.flush();
    if (this.stream.writable) this.stream.end(Modes.undoAll());
  }

  private async catchUp(): Promise<void> {
    this.output.flush();
    this.state = 'catching-up';
    clearTimeout(this.slowTimer);
    this.slowTimer = undefined;
    this.pane.checkDrained();
    const picture = await this.pane.capture(this.availableSize, SCROLLBACK_LINES, () => (this.missed = ''));
    if (this.isDetached) return;
    const blank = this.hasCapture ? Modes.undoAll() + CLEAR : '\x1b[H\x1b[2J';
    const { missed } = this;
    this.missed = '';
    this.hasCapture = true;
    this.state = 'live';
    this.send(blank + picture);
    if (missed) this.take(missed);
  }

  private take(output: string): void {
    if (this.state === 'catching-up') this.missed += output;
    else if (this.state === 'behind') return;
    else if (this.repaint || this.isTooSmall()) this.repaintSoon();
    else this.output.write(output, this.request.member?.mayType() === false);
  }

  /** A full-screen program's output only makes sense on a terminal that holds the whole pane. */
  private isTooSmall(): boolean {
    const { cols, rows } = this.pane.size;
    return (
      (this.availableSize.cols < cols || this.availableSize.rows < rows) &&
      this.pane.modes()?.onAlternateScreen === true
    );
  }

  private repaintSoon(): void {
    this.repaint ??= setTimeout(() => {
      this.repaint = undefined;
      if (this.state === 'live') this.catchUp().catch(() => this.detach());
    }, REPAINT_MS);
  }

  private send(output: string): void {
    this.stream.write(output);
    if (this.stream.writableLength < BACKLOG_BYTES) return;
    // A room member's slow connection must never hold up the session.
    if (this.request.member) return void (this.state = 'behind');
    this.slowTimer ??= setTimeout(() => {
      this.state = 'behind';
      this.slowTimer = undefined;
      this.pane.checkDrained();
    }, TIMEOUT_MS);
  }

  private drained(): void {
    clearTimeout(this.slowTimer);
    this.slowTimer = undefined;
    if (this.state === 'behind') this.catchUp().catch(() => this.detach());
    this.pane.checkDrained();
  }
}
