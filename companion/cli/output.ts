import { Transform, type Writable } from 'node:stream';
import { StringDecoder } from 'node:string_decoder';
import { isatty } from 'node:tty';
import { errnoOf, messageOf } from '../protocol/errors';
import { printable } from '../protocol/report-text';
import { type Style, styleFor } from './view/style';

/** Whether there is a person to ask. */
export function hasPerson(): boolean {
  return isatty(0) && isatty(2);
}

/** Results go to standard output, as JSON or for people. Everything else goes to standard error. */
export class Output {
  json = false;
  readonly interactive = hasPerson();
  private readonly opened = new Set<NodeJS.WriteStream>();

  get stdout(): NodeJS.WriteStream {
    return this.open(process.stdout, (error) => {
      // The reader has seen enough, as with `| head`, or the terminal is gone.
      if (['EPIPE', 'EIO'].includes(errnoOf(error) ?? '')) process.exit();
      this.stderr.write(`Cannot write the output: ${messageOf(error)}\n`, () => process.exit(1));
    });
  }

  /** Write errors are ignored, so a closed standard error never stops the work. */
  get stderr(): NodeJS.WriteStream {
    return this.open(process.stderr, () => undefined);
  }

  /** Prints a command's result. `render` must pass untrusted text through `style` or `printable`. */
  result(value: unknown, render?: (style: Style) => string): void {
    const text = this.json ? toJson(value) : render?.(styleFor(1));
    if (text) this.stdout.write(`${text}\n`);
  }

  /** A sandbox's text: exact in a pipe, and without its control sequences on a terminal. */
  data(text: string): void {
    if (text) this.stdout.write(isatty(1) ? printable(text) : text);
  }

  /** The same for a stream of bytes. */
  dataSink(): Writable {
    const decoder = isatty(1) ? new StringDecoder('utf8') : undefined;
    const sink = new Transform({
      transform: (chunk: Buffer, _encoding, done) => done(null, decoder ? printable(decoder.write(chunk)) : chunk),
    });
    sink.pipe(this.stdout, { end: false });
    return sink;
  }

  note(text: string, tone: 'dim' | 'warning' | 'bad' = 'dim'): void {
    this.stderr.write(`${styleFor(2)[tone](text)}\n`);
  }

  async flush(): Promise<void> {
    const waiting = [...this.opened].filter((stream) => stream.writableLength > 0 || stream.errored);
    await Promise.all(waiting.map((stream) => new Promise((resolve) => stream.write('', () => setImmediate(resolve)))));
  }

  /** Node creates a standard stream on first use, which takes time, so unused ones are left alone. */
  private open(stream: NodeJS.WriteStream, onError: (error: Error) => void): NodeJS.WriteStream {
    if (!this.opened.has(stream)) this.opened.add(stream.on('error', onError));
    return stream;
  }
}

/** JSON leaves these characters bare, and a terminal would act on them. */
export function toJson(value: unknown): string {
  return JSON.stringify(value).replace(
    /[\x7f-\x9f\u202a-\u202e\u2066-\u2069]/g,
    (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`,
  );
}
