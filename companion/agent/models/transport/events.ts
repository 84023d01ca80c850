import { createParser, type EventSourceMessage } from 'eventsource-parser';
import { isFields, parseJson } from '../../text';
import { connectionDropped, notUnderstood } from '../errors';
import type { Endpoint } from '../types';
import { refusal } from './refusal';
import { isError, isMarkup, readServerError } from './server-error';

export type ServerEvent = Record<string, unknown>;

/** How one API's stream ends, and what must be repaired in it before the SDK reads it. It lasts for one reply. */
export interface StreamFormat {
  /** Whether this event says that the reply is whole. */
  completes(event: ServerEvent): boolean;
  /** The count of tokens may follow that event. */
  hasTrailer?: boolean;
  /** `[DONE]` alone says so too. */
  trustsDone?: boolean;
  /** A JSON value a line, rather than server-sent events. */
  isLines?: boolean;
  /** Whether an event is of this API at all, where the SDK would not notice. */
  recognizes?(event: ServerEvent): boolean;
  /** What the SDK gets in an event's place: nothing, if undefined. */
  repair?(event: ServerEvent): unknown;
}

/**
 * Turns a body of status 200 into the well-formed stream that the SDK expects, and throws the server's own error
 * however that is framed. The SDK alone would skip what is not a `data:` line, and with it the cause.
 */
export class EventReader {
  /** Nothing more is needed from the server. */
  isOver = false;
  private isWhole = false;
  private isBroken = false;
  private hasReplied = false;
  /** The latest event that is of some other API, or an error in a form of the server's own. */
  private foreign?: ServerEvent;
  private output = '';
  /** Text that is no event of the API. If the reply does not complete, this says why. */
  private stray = '';
  /** The lines so far of a JSON value that is spread over several. */
  private pending = '';
  private readonly parser = createParser({
    onEvent: (message) => this.readMessage(message),
    onError: ({ line = '' }) => this.readBareLine(line),
  });

  constructor(
    private readonly endpoint: Endpoint,
    private readonly format: StreamFormat,
  ) {}

  /** Gives what this text adds to the SDK's stream. */
  read(text: string): string {
    this.parser.feed(text);
    const { output } = this;
    this.output = '';
    return output;
  }

  /** Gives the end of the SDK's stream. Throws unless the reply is whole. */
  end(): string {
    const rest = this.read('\n\n');
    const { endpoint, format, pending, foreign } = this;
    if (foreign && !this.hasReplied) throw notUnderstood(endpoint, readServerError(foreign).messages.join(': '));
    if (this.isWhole && !this.isBroken) return rest;
    // Where every event is a bare line, one that is cut short is only the end of a dropped stream.
    const stray = this.stray + (format.isLines ? '' : pending);
    if (!stray.trim()) throw connectionDropped(endpoint);
    if (!isMarkup(stray) && parseJson(stray) === undefined) throw refusal(endpoint, stray);
    throw notUnderstood(endpoint, readServerError(stray).messages.join(': '));
  }

  private readMessage({ event, data }: EventSourceMessage): void {
    if (this.isOver || event === 'ping') return;
    const value = parseJson(data);
    if (event === 'error') throw refusal(this.endpoint, value ?? data);
    if (typeof value === 'object') return this.readValue(value);
    if (data.trim() === '[DONE]') {
      this.isWhole ||= this.format.trustsDone === true && !this.stray.trim();
      this.isOver = true;
    } else if (data.includes('\n')) {
      // Events with no blank line between them arrive as one.
      for (const line of data.split('\n')) this.readMessage({ data: line });
    } else if (data.trimStart().startsWith('{')) this.isBroken = true;
    else this.stray += `${data}\n`;
  }

  private readBareLine(line: string): void {
    if (this.isOver) return;
    if (!this.pending && line.startsWith('error:')) throw refusal(this.endpoint, line.slice('error:'.length));
    if (!this.pending && !/^\s*(\{|\[\s*([{"]|$))/.test(line)) return void (this.stray += `${line}\n`);
    // Inside a value that is spread over lines, only one without indentation can be the last.
    const mayEnd = !this.pending || /^(\S.*)?[}\]]\s*$/.test(line);
    this.pending += `${line}\n`;
    const value = mayEnd ? parseJson(this.pending) : undefined;
    if (value === undefined) return;
    if (!this.format.isLines && !this.stray) this.stray = this.pending;
    this.pending = '';
    this.readValue(value);
  }

  private readValue(value: unknown): void {
    for (const event of [value].flat()) {
      if (typeof event === 'string' || (isFields(event) && isError(event))) throw refusal(this.endpoint, value);
      if (!isFields(event)) continue;
      if (this.format.recognizes?.(event) === false) this.foreign = event;
      else this.hasReplied = true;
      this.isWhole ||= this.format.completes(event);
      this.isOver = this.isWhole && !this.format.hasTrailer;
      this.output += this.frame(this.format.repair ? this.format.repair(event) : event);
    }
  }

  private frame(event: unknown): string {
    if (event === undefined) return '';
    return this.format.isLines ? `${JSON.stringify(event)}\n` : `data: ${JSON.stringify(event)}\n\n`;
  }
}
