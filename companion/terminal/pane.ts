import { EventEmitter } from 'node:events';
import pLimit from 'p-limit';
import { SandporchError } from '../protocol/errors';
import type { Emit } from '../protocol/events';
import { LIMITS } from '../protocol/limits';
import { Activity } from './activity';
import { DEFAULT_SIZE } from './command';
import { PaneTty } from './tmux/pane-tty';
import { captureScreen } from './tmux/capture';
import { type ServerOptions, TmuxServer } from './tmux/server';
import { quote, statusText } from './tmux/settings';
import type { Size, Typing } from './types';
import type { Viewer } from './viewers/viewer';

interface PaneEvents {
  /** `text` is `output` without its escape sequences. */
  output: [output: string, text: string];
  /** The pane can accept output again. */
  drain: [];
  resize: [size: Size];
  viewers: [];
  closed: [];
}

/** Matches a possible key name. Any other word is typed literally, as tmux does. */
const KEY_NAME = /^(?:[CMS]-|\^){0,3}(?:[A-Za-z][\w*+./-]{1,12}|[ -~])$/;

/** A tmux pane as a screen, a keyboard and its viewers. It knows nothing of what runs there. */
export class Pane extends EventEmitter<PaneEvents> {
  readonly activity: Activity;
  readonly viewers = new Set<Viewer>();
  size = DEFAULT_SIZE;
  isClosed = false;
  /** Receives every key, from any viewer or caller. */
  onKeys: (keys: Buffer) => void = () => undefined;
  /** Those of the program in front. */
  modes: () => { redo(): string; onAlternateScreen: boolean } | undefined = () => undefined;
  private readonly tty: PaneTty;
  private divertKeys?: (keys: Buffer) => void;
  private hasTmuxClient = false;
  private resizing?: Promise<void>;
  private readonly queue = pLimit(1);

  static async open(name: string, options: Omit<ServerOptions, 'size'>, emit: Emit): Promise<Pane> {
    const server = await TmuxServer.start({ ...options, size: DEFAULT_SIZE });
    try {
      return new Pane(name, server, emit);
    } catch (error) {
      await server.stop();
      throw error;
    }
  }

  private constructor(
    readonly name: string,
    readonly server: TmuxServer,
    emit: Emit,
  ) {
    super();
    this.setMaxListeners(0);
    this.activity = new Activity(name, emit);
    this.tty = new PaneTty(server.tty);
    this.tty.onKeys = (keys) => (this.divertKeys ? this.divertKeys(keys) : this.press(keys));
    this.tty.onDrain = () => this.checkDrained();
  }

  get isBackedUp(): boolean {
    if (this.tty.isBackedUp) return true;
    for (const viewer of this.viewers) if (viewer.isBackedUp) return true;
    return false;
  }

  /** Whether somebody is attached who could type. */
  get isAttended(): boolean {
    return [...this.viewers].some(({ readOnly }) => !readOnly);
  }

  /** `output` must have been through the filter. */
  write(output: string, text = ''): void {
    if (!output || this.isClosed) return;
    this.emit('output', output, text);
    this.tty.write(output, this.hasTmuxClient);
  }

  ask(query: string, answer: (reply: string) => void): void {
    this.tty.ask(query, answer);
  }

  checkDrained(): void {
    if (!this.isBackedUp) this.emit('drain');
  }

  press(keys: Buffer): void {
    this.activity.noteTyping(keys);
    // Keys must not reach the program before a pending resize does.
    if (this.resizing) void this.resizing.then(() => this.onKeys(keys));
    else this.onKeys(keys);
  }

  /** tmux encodes the keys, since their bytes depend on the screen's modes. With `to`, they go there instead. */
  type({ text, keys = [] }: Typing, to?: (keys: Buffer) => void): Promise<void> {
    if (keys.length > LIMITS.keysPerCall) {
      throw new SandporchError(
        'too-large',
        `At most ${LIMITS.keysPerCall} keys go in one call. Pass long input as text.`,
      );
    }
    const press = to ?? ((bytes: Buffer): void => this.press(bytes));
    return this.queue(async () => {
      if (text) press(Buffer.from(text));
      for (const key of keys) {
        if (!KEY_NAME.test(key)) press(Buffer.from(key));
        else await this.sendKey(key, to);
      }
    });
  }

  async screen(scrollback = 0): Promise<string> {
    await this.tty.drawn();
    const lines = await this.server.run(`capture-pane -pJ -S -${Math.min(scrollback, LIMITS.scrollbackLines)}`);
    return lines
      .map((line) => line.trimEnd())
      .join('\n')
      .trimEnd();
  }

  /** Captures the screen. It holds exactly the output from before `onTaken` is called. */
  capture(viewer: Size, scrollback: number, onTaken: () => void): Promise<string> {
    return this.queue(() => {
      const modes = this.modes()?.redo() ?? '';
      onTaken();
      return this.tty.freeze(() => captureScreen(this.server, { modes, scrollback, viewer }));
    });
  }

  /** Shown at the right of the status line. */
  showState(state: string): void {
    this.server.send(`set -g @state ${quote(statusText(state))}`);
  }

  addViewer(viewer: Viewer): void {
    this.viewers.add(viewer);
    this.viewersChanged();
  }

  removeViewer(viewer: Viewer): void {
    if (this.viewers.delete(viewer)) this.viewersChanged();
  }

  /** Resizes to the largest size that fits every viewer who can type. */
  fit(): void {
    const sizes = [...this.viewers].filter(({ readOnly }) => !readOnly).map(({ availableSize: room }) => room);
    if (sizes.length === 0 || this.isClosed) return;
    const cols = Math.min(...sizes.map((size) => size.cols));
    const rows = Math.min(...sizes.map((size) => size.rows));
    if (cols === this.size.cols && rows === this.size.rows) return;
    this.size = { cols, rows };
    this.activity.noteResize();
    // The program redraws only once tmux has the new size.
    const resizing = (this.resizing = this.server
      .run(`resize-window -x ${cols} -y ${rows}`)
      .then(() => void this.emit('resize', this.size))
      .catch(() => undefined));
    void resizing.then(() => this.resizing === resizing && (this.resizing = undefined));
  }

  async close(): Promise<void> {
    if (this.isClosed) return;
    this.isClosed = true;
    this.activity.stop();
    for (const viewer of [...this.viewers]) viewer.detach();
    this.tty.close();
    this.emit('closed');
    await this.server.stop();
  }

  private viewersChanged(): void {
    this.hasTmuxClient = [...this.viewers].some(({ transport }) => transport === 'pty');
    this.fit();
    this.checkDrained();
    this.emit('viewers');
  }

  private async sendKey(key: string, to?: (keys: Buffer) => void): Promise<void> {
    await this.tty.drawn();
    this.divertKeys = to;
    try {
      await this.server.run(`copy-mode -q ; send-keys -- ${quote(key)}`);
      await this.tty.drawn();
    } finally {
      this.divertKeys = undefined;
    }
  }
}
