import { frameHeader, frameReader, type Transport, type TransportListener } from './transport';

/** A record is its type, how many data records its sender has received, and a body. */
const RecordType = { data: 0, ack: 1 } as const;
const HEAD_BYTES = 7;
const RECORD_BODY_BYTES = 64 * 1024;
const WINDOW_BYTES = 2 * 1024 * 1024;
/** Small records count for this much, so that the window also bounds their number. */
const MIN_RECORD_WEIGHT = 512;
const ACK_BYTES = WINDOW_BYTES / 8;
const HEARTBEAT_MS = 3000;
const MISSED_HEARTBEATS = 4;
/** Credit windows keep an honest peer far below this. */
const MAX_BACKLOG_BYTES = 256 * 1024 * 1024;

/**
 * Delivers messages once and in order over one connection after another, to a pod or through a relay. Each side keeps
 * what it has sent until the other acknowledges it, and sends the rest again on the next connection.
 */
export class ResumableTransport implements Transport {
  /** How many data records have arrived. */
  received = 0;
  /** Called when a connection is lost, with whether the other side had answered on it. */
  onInterrupted: (wasLive: boolean) => void = () => undefined;

  protected listener?: TransportListener;
  private unsentBytes = 0;
  protected missedHeartbeats = 0;
  private connection?: Transport;
  /** False until the other side has said, for this connection, where to resume. */
  private isLive = false;
  private isClosed = false;
  private unsent: Buffer[] = [];
  private readonly unacknowledged: Buffer[] = [];
  private acknowledged = 0;
  private inFlightBytes = 0;
  private bytesToAcknowledge = 0;
  private isFlushScheduled = false;
  private heartbeat?: NodeJS.Timeout;
  private readonly readFrames = frameReader((message) => this.deliver(message));

  constructor(private readonly maxBacklogBytes = MAX_BACKLOG_BYTES) {}

  get isOpen(): boolean {
    return !this.isClosed;
  }

  get isInterrupted(): boolean {
    return !this.isLive;
  }

  listen(listener: TransportListener): void {
    this.listener = listener;
  }

  /** `theyReceived` is the other side's `received`, if a handshake gave it. Otherwise each side opens with its count. */
  attach(connection: Transport, theyReceived?: number): void {
    this.detach();
    if (this.isClosed) return connection.close();
    this.connection = connection;
    const lose = (): void => {
      if (this.connection !== connection) return;
      const wasLive = this.isLive;
      this.detach();
      this.onInterrupted(wasLive);
    };
    this.missedHeartbeats = 0;
    // Heartbeats are counted and not time, so that a machine that slept does not blame the other.
    this.heartbeat = setInterval(
      () => (++this.missedHeartbeats > MISSED_HEARTBEATS ? lose() : this.write(RecordType.ack)),
      HEARTBEAT_MS,
    );
    if (theyReceived === undefined) this.write(RecordType.ack);
    else this.acknowledge(theyReceived);
    connection.listen({ closed: lose, message: (record) => this.connection === connection && this.receive(record) });
  }

  /** From now on `received` stands still, so it can be told to the other side. */
  detach(): void {
    const { connection } = this;
    [this.connection, this.isLive] = [undefined, false];
    clearInterval(this.heartbeat);
    connection?.close();
  }

  send(data: string | Buffer): void {
    if (this.isClosed) return;
    const body = typeof data === 'string' ? Buffer.from(data) : data;
    const header = frameHeader(data, body.length);
    this.unsent.push(header, body);
    this.unsentBytes += header.length + body.length;
    if (this.unsentBytes > this.maxBacklogBytes) this.fail('it does not read what it is sent');
    else this.scheduleFlush();
  }

  close(): void {
    this.flush();
    this.isClosed = true;
    this.detach();
    this.unsent = [];
    this.unsentBytes = this.unacknowledged.length = 0;
  }

  fail(reason: string): void {
    if (this.isClosed) return;
    this.close();
    this.listener?.closed(reason);
  }

  protected deliver(message: string | Buffer): void {
    if (!this.isClosed) this.listener?.message(message);
  }

  /** Messages of one tick leave in one record. */
  private scheduleFlush(): void {
    if (!this.isFlushScheduled) process.nextTick(this.flush);
    this.isFlushScheduled = true;
  }

  protected readonly flush = (): void => {
    this.isFlushScheduled = false;
    while (this.isLive && this.unsentBytes > 0 && this.inFlightBytes < WINDOW_BYTES) {
      const body = this.nextBody();
      this.unacknowledged.push(body);
      this.inFlightBytes += weightOf(body);
      this.write(RecordType.data, body);
    }
  };

  protected write(type: number, body: Buffer = Buffer.alloc(0)): void {
    const record = Buffer.allocUnsafe(HEAD_BYTES + body.length);
    record[0] = type;
    record.writeUIntBE(this.received, 1, HEAD_BYTES - 1);
    body.copy(record, HEAD_BYTES);
    this.bytesToAcknowledge = 0;
    this.connection?.send(record);
  }

  protected handleRecord(type: number, body: Buffer): void {
    if (type !== RecordType.data) return;
    this.received++;
    this.bytesToAcknowledge += weightOf(body);
    if (!this.readFrames(body)) this.fail('it sent a malformed frame');
    else if (this.bytesToAcknowledge >= ACK_BYTES) this.write(RecordType.ack);
  }

  private receive(record: string | Buffer): void {
    this.missedHeartbeats = 0;
    if (typeof record === 'string' || record.length < HEAD_BYTES) return this.fail('it sent a malformed frame');
    this.acknowledge(record.readUIntBE(1, HEAD_BYTES - 1));
    if (!this.isClosed) this.handleRecord(record.readUInt8(0), record.subarray(HEAD_BYTES));
  }

  private acknowledge(theyReceived: number): void {
    const count = theyReceived - this.acknowledged;
    if (count < 0 || count > this.unacknowledged.length) return this.fail('it lost count of the frames');
    this.acknowledged = theyReceived;
    for (const body of this.unacknowledged.splice(0, count)) this.inFlightBytes -= weightOf(body);
    if (!this.isLive) for (const body of this.unacknowledged) this.write(RecordType.data, body);
    this.isLive = true;
    this.flush();
  }

  private nextBody(): Buffer {
    const size = Math.min(this.unsentBytes, RECORD_BODY_BYTES);
    let [count, bytes] = [0, 0];
    while (bytes < size) bytes += this.unsent[count++]?.length ?? size;
    const parts = this.unsent.splice(0, count);
    const last = parts.at(-1);
    if (last && bytes > size) this.unsent.unshift(last.subarray(size - bytes));
    this.unsentBytes -= size;
    return Buffer.concat(parts, size);
  }
}

function weightOf(body: Buffer): number {
  return Math.max(body.length, MIN_RECORD_WEIGHT);
}
