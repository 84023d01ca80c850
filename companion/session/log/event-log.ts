import { closeSync, existsSync, ftruncateSync, openSync, readFileSync, writeSync } from 'node:fs';
import { SandporchError } from '../../protocol/errors';
import type { EventBody, EventOf, SessionEvent } from '../../protocol/events';
import { LOG_VERSION } from '../../protocol/version';
import { SyncQueue } from '../../system/durable';

const NEWLINE = 0x0a;
/** These tell of work that is saved or handed over. They go to the disk at once, and a client's answer waits for that. */
const URGENT =
  /^(checkpoint|committed|rewound|message|tasks\.changed|verification\.finished|appl|published|downloaded|handoff|session\.(ended|saved|imported))/;
/** Any other event, such as a command that changed no file, goes to the disk this much later. */
const SYNC_DELAY_MS = 1000;

/** A session's events, one JSON object a line. Each is handed to the system before anyone hears of it. */
export class EventLog {
  private fd?: number;
  /** How many of the events are in the file. It falls behind only while the disk is full. */
  private written: number;
  private syncTimer?: NodeJS.Timeout;
  private hasUrgent = false;
  /** Whether lines were lost before it was read. */
  isDamaged = false;

  private constructor(
    private readonly file: string,
    readonly events: SessionEvent[],
    /** Where the last whole line ends. */
    private size: number,
    private readonly syncs: SyncQueue,
  ) {
    this.written = events.length;
  }

  static create(file: string, syncs = new SyncQueue()): EventLog {
    return new EventLog(file, [], 0, syncs);
  }

  /**
   * A last line that a crash tore is left out, and is overwritten by the next event. `findFirst` is asked for the event
   * that made the session, if that is lost.
   */
  static read(file: string, syncs = new SyncQueue(), findFirst?: () => SessionEvent): EventLog {
    const bytes = existsSync(file) ? readFileSync(file) : Buffer.alloc(0);
    const events: SessionEvent[] = [];
    let isDamaged = false;
    let start = 0;
    for (let end = bytes.indexOf(NEWLINE); end >= 0; end = bytes.indexOf(NEWLINE, start)) {
      const event = parseLine(bytes.toString('utf8', start, end));
      isDamaged ||= !event;
      if (!event && bytes.indexOf(NEWLINE, end + 1) < 0) break;
      // A block that the disk lost takes several lines with it. No event is as short as a byte.
      const seq = event && event.seq <= end ? event.seq : 0;
      for (; events.length + 1 < seq; isDamaged = true) events.push(damaged(events));
      events.push(event ? { ...event, seq: events.length + 1 } : damaged(events));
      start = end + 1;
    }
    const [first] = events;
    if (first?.kind === 'session.created' && first.version > LOG_VERSION) {
      throw new SandporchError('version', `${file} was written by a newer Sandporch. Upgrade to open it.`);
    }
    const log = new EventLog(file, events, start, syncs);
    if (findFirst && !isCreated(first)) [events[0], isDamaged] = [findFirst(), true];
    log.isDamaged = isDamaged;
    return log;
  }

  get isWritten(): boolean {
    return this.written === this.events.length;
  }

  /** Never throws: an event that could not be written waits for the next `flush`. */
  append(body: EventBody): SessionEvent {
    const event = { seq: this.events.length + 1, time: new Date().toISOString(), ...body };
    this.events.push(event);
    this.hasUrgent ||= URGENT.test(event.kind);
    this.tryToFlush();
    return event;
  }

  tryToFlush(): void {
    try {
      this.flush();
    } catch {
      // Whoever acknowledges work to a caller flushes first, and fails there.
    }
  }

  /** Throws unless every event so far is in the file. */
  flush(): void {
    for (; this.written < this.events.length; this.written++) {
      if (this.fd === undefined) {
        this.fd = openSync(this.file, 'a', 0o600);
        ftruncateSync(this.fd, this.size);
      }
      const line = Buffer.from(`${JSON.stringify(this.events[this.written])}\n`);
      try {
        for (let done = 0; done < line.length;) done += writeSync(this.fd, line, done);
      } catch (error) {
        this.release();
        throw error;
      }
      this.size += line.length;
      this.scheduleSync();
    }
    this.hasUrgent = false;
  }

  /** Lets go of the file until the next event. */
  release(): void {
    if (this.fd !== undefined) closeSync(this.fd);
    this.fd = undefined;
  }

  private scheduleSync(): void {
    // Whoever answers a client flushes too, and hears of a failure.
    const sync = (): void => void this.syncs.flush().catch(() => undefined);
    if (this.hasUrgent) {
      this.syncs.add(this.file);
      setImmediate(sync);
      return;
    }
    this.syncTimer ??= setTimeout(() => {
      this.syncTimer = undefined;
      this.syncs.add(this.file);
      sync();
    }, SYNC_DELAY_MS).unref();
  }
}

/** Whether it has all that the rest of a session needs of its first event. */
export function isCreated(event: SessionEvent | undefined): event is EventOf<'session.created'> {
  if (event?.kind !== 'session.created') return false;
  const { name, root, dir, branch, sandbox, time, options } = event;
  return [name, root, dir, branch, sandbox, time].every((text) => typeof text === 'string') && Boolean(options);
}

function parseLine(line: string): SessionEvent | undefined {
  try {
    const event = JSON.parse(line) as SessionEvent;
    return typeof event.kind === 'string' ? event : undefined;
  } catch {
    return undefined;
  }
}

/** Stands in for a line in the middle that cannot be read, so that the events after it keep their numbers. */
function damaged(before: SessionEvent[]): SessionEvent {
  const seq = before.length + 1;
  return { seq, time: before.at(-1)?.time ?? '', kind: 'notice', level: 'warning', text: `Event ${seq} is damaged.` };
}
