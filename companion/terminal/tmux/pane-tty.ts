import { closeSync, constants, openSync } from 'node:fs';
import { ReadStream } from 'node:tty';
import { LIMITS } from '../../protocol/limits';
import { Backlog } from './backlog';

/** Asks for the terminal's status. Its reply shows that everything written before it has been drawn. */
const STATUS_QUERY = '\x1b[5n';
const STATUS_REPLY = '\x1b[0n';
const REPLY =
  /(\x1b(?:\[(?:0n|[?>][\d;]+c|\d+;\d+R|8;\d+;\d+t|\?[\d;]+\$y)|(?:P>\||\]1[01];)[^\x07\x1b]*(?:\x07|\x1b\\)))/;
const BEGUN_REPLY = /\x1b(?:\[[?>]?[\d;]{0,30}\$?|[P\]][^\x07\x1b]{0,60}\x1b?)?$/;
const MOST_QUERIES = 256;
const MOST_SENT_BYTES = 8 * 1024 * 1024;
/** The history, and twice the tallest screen. */
const KEPT_LINES = LIMITS.scrollbackLines + 2000;
/** Small writes are batched for this long, so that tmux does not compete for the CPU with a keystroke's echo. */
const GATHER_MS = 2;
const GATHER_CHARS = 16 * 1024;
/** In a flood that no tmux client shows, tmux gets the latest lines this often. */
const FLOOD_MS = 300;

interface Query {
  replies: string;
  answer(replies: string): void;
}

/** The device of a tmux pane. What is written is drawn. What is read is keys, or tmux's replies to queries. */
export class PaneTty {
  onKeys?: (keys: Buffer) => void;
  onDrain?: () => void;
  /** Unlike `tty.WriteStream`, this stream writes without blocking. */
  private readonly stream: ReadStream;
  private readonly queries: Query[] = [];
  private readonly unsent = new Backlog(KEPT_LINES);
  private isFlooded = false;
  private unread = '';
  private frozen = false;
  private gathering?: NodeJS.Timeout;

  constructor(path: string) {
    const fd = openSync(path, constants.O_RDWR | constants.O_NOCTTY | constants.O_NONBLOCK);
    this.stream = new ReadStream(fd);
    // libuv opens the device again and closes only its own descriptor.
    if ((this.stream as unknown as { _handle: { fd: number } })._handle.fd !== fd) closeSync(fd);
    this.stream.on('data', (data: Buffer) => this.read(data));
    this.stream.on('error', () => undefined);
    this.stream.on('close', () => {
      for (const { answer } of this.queries.splice(0)) answer('');
      this.onDrain?.();
    });
  }

  get isBackedUp(): boolean {
    return !this.stream.destroyed && (this.unsent.isFull || this.stream.writableLength > MOST_SENT_BYTES);
  }

  write(output: string, atOnce: boolean): void {
    this.unsent.push(output);
    if (atOnce) this.isFlooded = false;
    this.flushSoon(atOnce);
  }

  /** Forwards a program's terminal query to tmux, in order with the output. */
  ask(query: string, answer: (reply: string) => void): void {
    if (this.queries.length >= MOST_QUERIES) return;
    if (query === STATUS_QUERY) this.enqueue('', () => answer(STATUS_REPLY));
    else this.enqueue(query, answer);
  }

  /** Resolves once tmux has drawn all that was written, and the keys that it sent before have been read. */
  drawn(): Promise<void> {
    return new Promise((resolve) => this.enqueue('', () => resolve()));
  }

  /** Keeps the screen at exactly the output so far while `look` runs. One at a time. */
  async freeze<T>(look: () => Promise<T>): Promise<T> {
    const drawn = this.drawn();
    this.frozen = true;
    try {
      await drawn;
      return await look();
    } finally {
      this.frozen = false;
      this.flush();
    }
  }

  close(): void {
    this.stream.destroy();
  }

  private enqueue(query: string, answer: Query['answer']): void {
    if (this.stream.destroyed) return answer('');
    this.queries.push({ replies: '', answer });
    this.unsent.push(query + STATUS_QUERY);
    this.flush();
  }

  private flushSoon(atOnce: boolean): void {
    // The pending write will call this again when it finishes.
    if (this.stream.writableLength > 0 || this.unsent.length === 0) return;
    if (atOnce || this.unsent.isFull || (!this.isFlooded && this.unsent.length >= GATHER_CHARS)) this.flush();
    else this.gathering ??= setTimeout(() => this.flush(), this.isFlooded ? FLOOD_MS : GATHER_MS);
  }

  private flush(): void {
    clearTimeout(this.gathering);
    this.gathering = undefined;
    if (this.frozen || this.unsent.length === 0) return;
    this.isFlooded = this.unsent.hasSkipped;
    const output = this.unsent.take();
    if (this.stream.destroyed) return;
    this.stream.write(output, () => {
      this.flushSoon(false);
      this.onDrain?.();
    });
  }

  private read(data: Buffer): void {
    if (this.queries.length === 0) return this.onKeys?.(data);
    const parts = (this.unread + data.toString('latin1')).split(REPLY);
    this.unread = '';
    for (const [index, part] of parts.entries()) {
      const query = this.queries[0];
      if (query && part === STATUS_REPLY) this.queries.shift()?.answer(query.replies);
      else if (query && index % 2 === 1) query.replies += part;
      else {
        // A reply is still to come, so nothing is held back for long.
        if (query && index === parts.length - 1) this.unread = BEGUN_REPLY.exec(part)?.[0] ?? '';
        const keys = part.slice(0, part.length - this.unread.length);
        if (keys) this.onKeys?.(Buffer.from(keys, 'latin1'));
      }
    }
  }
}
