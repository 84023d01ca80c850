import { LIMITS } from '../../protocol/limits';
import { frameHeader, frameReader, type Transport, type TransportListener } from '../../protocol/link/transport';
import { TokenBucket } from '../token-bucket';
import { Farewell } from './handshake';
import type { Wire } from './encrypted-socket';

/** A record is its type, how many data records its sender has had, and a body. */
const Record = { data: 0, ack: 1, farewell: 2 } as const;
const HEAD_BYTES = 7;
const BODY_BYTES = 64 * 1024;
const WINDOW_BYTES = 2 * 1024 * 1024;
/** Small records count for this much, so that the window also bounds their number. */
const LEAST_WEIGHT = 512;
const ACK_BYTES = WINDOW_BYTES / 8;
const BEAT_MS = 3000;
const MISSED_BEATS = 4;
const UNHURRIED_MS = 100;
const MESSAGE_BURST = 500;
/** A message costs one, and one more for each of these. */
const BYTES_PER_COST = 16 * 1024;

/** Links whose streams wait for one timer, so that many watchers cost the host one burst and not one each step. */
const unhurried = new Set<() => void>();

/**
 * Messages that arrive once and in order, over one wire after another. Each side keeps what it has sent until the other
 * has had it, and on a new wire they go on from there. The peers above see only a pause.
 */
export class Link implements Transport {
  /** How many data records have come. */
  received = 0;
  /** Streams may wait a moment, to leave together. Calls and answers never do. */
  isUnhurried = false;
  /** What comes faster than this waits at its sender. */
  readonly intake = new TokenBucket(MESSAGE_BURST, LIMITS.driverMessagesPerSecond);
  onWireChange: () => void = () => undefined;
  onFarewell: (farewell: Farewell) => void = () => undefined;

  private wire?: Wire;
  private listener?: TransportListener;
  private isClosed = false;
  private unsent: Buffer[] = [];
  private unsentBytes = 0;
  private readonly unacknowledged: Buffer[] = [];
  private acknowledged = 0;
  private inFlight = 0;
  private owed = 0;
  private isFlushDue = false;
  private readonly inbox: (string | Buffer)[] = [];
  private readonly read = frameReader((message) => this.inbox.push(message));
  private readonly waitingForRoom: (() => void)[] = [];
  private missedBeats = 0;
  private beat?: NodeJS.Timeout;
  private expiry?: NodeJS.Timeout;
  private throttle?: NodeJS.Timeout;

  constructor(readonly id: string) {}

  get isOpen(): boolean {
    return !this.isClosed;
  }

  get isConnected(): boolean {
    return this.wire !== undefined;
  }

  listen(listener: TransportListener): void {
    this.listener = listener;
  }

  /** `theyHave` is the other side's `received`. */
  attach(wire: Wire, theyHave: number): void {
    this.detach();
    if (this.isClosed || !this.acknowledge(theyHave)) return wire.socket.close();
    clearTimeout(this.expiry);
    this.wire = wire;
    this.missedBeats = 0;
    this.beat = setInterval(() => this.keepAlive(), BEAT_MS);
    void wire.socket.ended.then(() => this.wire === wire && this.detach());
    for (const body of this.unacknowledged) this.write(Record.data, body);
    this.flush();
    this.onWireChange();
    wire.listen((record) => this.wire === wire && this.take(record));
  }

  /** From now on `received` stands still, so it can be told to the other side. */
  detach(): void {
    const { wire } = this;
    if (!wire) return;
    this.wire = undefined;
    clearInterval(this.beat);
    wire.socket.close();
    if (this.isClosed) return;
    const seconds = LIMITS.roomOutageSeconds;
    this.expiry = setTimeout(() => this.fail(`it has been out of reach for ${seconds / 60} minutes`), seconds * 1000);
    this.onWireChange();
  }

  send(data: string | Buffer): void {
    if (this.isClosed) return;
    const body = typeof data === 'string' ? Buffer.from(data) : data;
    const header = frameHeader(data, body.length);
    this.unsent.push(header, body);
    this.unsentBytes += header.length + body.length;
    if (this.unsentBytes > LIMITS.roomBacklogBytes) return this.fail('it does not read what it asks for');
    if (this.isUnhurried && typeof data !== 'string' && this.unsentBytes < BODY_BYTES) return flushLater(this.flush);
    if (!this.isFlushDue) process.nextTick(this.flush);
    this.isFlushDue = true;
  }

  /** Resolves once there is no backlog to speak of. */
  async hasRoom(): Promise<void> {
    while (this.unsentBytes > WINDOW_BYTES) await new Promise<void>((wake) => this.waitingForRoom.push(wake));
  }

  /** Tells the other side that there is no coming back, if it can be reached. Resolves once that has left. */
  async end(farewell: Farewell, reason: string): Promise<void> {
    const ended = this.wire?.socket.ended;
    this.flush();
    this.write(Record.farewell, Buffer.from(farewell));
    this.fail(reason);
    await ended;
  }

  close(): void {
    this.isClosed = true;
    this.detach();
    clearTimeout(this.expiry);
    clearTimeout(this.throttle);
    this.unsent = [];
    this.unsentBytes = this.unacknowledged.length = this.inbox.length = 0;
    for (const wake of this.waitingForRoom.splice(0)) wake();
  }

  fail(reason: string): void {
    if (this.isClosed) return;
    this.close();
    this.listener?.closed(reason);
  }

  private readonly flush = (): void => {
    this.isFlushDue = false;
    if (this.unsentBytes === 0) return;
    while (this.wire && this.unsentBytes > 0 && this.inFlight < WINDOW_BYTES) {
      const body = this.nextBody();
      this.unacknowledged.push(body);
      this.inFlight += weightOf(body);
      this.write(Record.data, body);
    }
    if (this.unsentBytes <= WINDOW_BYTES) this.waitingForRoom.shift()?.();
  };

  private nextBody(): Buffer {
    const size = Math.min(this.unsentBytes, BODY_BYTES);
    let [count, bytes] = [0, 0];
    while (bytes < size) bytes += this.unsent[count++]?.length ?? size;
    const parts = this.unsent.splice(0, count);
    const last = parts.at(-1);
    if (last && bytes > size) this.unsent.unshift(last.subarray(size - bytes));
    this.unsentBytes -= size;
    return Buffer.concat(parts, size);
  }

  private write(type: number, ...body: Buffer[]): void {
    const head = Buffer.allocUnsafe(HEAD_BYTES);
    head[0] = type;
    head.writeUIntBE(this.received, 1, HEAD_BYTES - 1);
    this.owed = 0;
    this.wire?.send(head, ...body);
  }

  private keepAlive(): void {
    // Beats are counted and not time, so that a machine that slept or stalled does not blame the other.
    if (!this.throttle && ++this.missedBeats > MISSED_BEATS) return this.detach();
    this.write(Record.ack);
    if (this.unsentBytes <= WINDOW_BYTES) for (const wake of this.waitingForRoom.splice(0)) wake();
  }

  private take(record: Buffer): void {
    this.missedBeats = 0;
    if (record.length < HEAD_BYTES) return this.fail('it sent a malformed frame');
    if (!this.acknowledge(record.readUIntBE(1, HEAD_BYTES - 1))) return;
    const body = record.subarray(HEAD_BYTES);
    if (record[0] === Record.farewell) return this.onFarewell(Farewell.catch('closed').parse(body.toString()));
    if (record[0] === Record.data) {
      this.received++;
      this.owed += weightOf(body);
      if (!this.read(body)) return this.fail('it sent a malformed frame');
    }
    this.intake.charge(1 + body.length / BYTES_PER_COST);
    if (this.throttle) this.wire?.socket.pause();
    else this.deliver();
    this.flush();
    if (this.owed >= ACK_BYTES) this.write(Record.ack);
  }

  private deliver(): void {
    this.throttle = undefined;
    for (let message; this.intake.waitMs === 0 && (message = this.inbox.shift()) !== undefined;) {
      this.intake.charge(1);
      this.listener?.message(message);
    }
    const { waitMs } = this.intake;
    if (this.isClosed || (waitMs === 0 && this.inbox.length === 0)) return this.wire?.socket.resume();
    this.wire?.socket.pause();
    this.throttle = setTimeout(() => this.deliver(), Math.max(waitMs, 10));
  }

  private acknowledge(theyHave: number): boolean {
    const count = theyHave - this.acknowledged;
    if (count < 0 || count > this.unacknowledged.length) {
      this.fail('it lost count of the frames');
      return false;
    }
    this.acknowledged = theyHave;
    for (const body of this.unacknowledged.splice(0, count)) this.inFlight -= weightOf(body);
    return true;
  }
}

function weightOf(body: Buffer): number {
  return Math.max(body.length, LEAST_WEIGHT);
}

function flushLater(flush: () => void): void {
  if (unhurried.size === 0) {
    setTimeout(() => {
      const due = [...unhurried];
      unhurried.clear();
      for (const one of due) one();
    }, UNHURRIED_MS);
  }
  unhurried.add(flush);
}
