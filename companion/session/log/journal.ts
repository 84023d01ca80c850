import { SandporchError } from '../../protocol/errors';
import type { EventBody, SessionEvent } from '../../protocol/events';
import { applyEvent, foldEvents, type SessionState } from '../../protocol/state';
import { type Live, LiveText, type Update } from '../../protocol/update';

const REWRITE_MS = 1000;

export interface Log {
  readonly events: SessionEvent[];
  readonly isWritten: boolean;
  append(body: EventBody): SessionEvent;
  flush(): void;
  tryToFlush(): void;
  release(): void;
}

/** A journal that is never written down. An event that has a time already keeps it. */
export function journalInMemory(first: EventBody): Journal {
  const events: SessionEvent[] = [];
  const append = (body: EventBody): SessionEvent => {
    const event = { time: new Date().toISOString(), ...body, seq: events.length + 1 };
    events.push(event);
    return event;
  };
  append(first);
  const nothing = (): void => undefined;
  return new Journal({ events, append, isWritten: true, flush: nothing, tryToFlush: nothing, release: nothing });
}

/** A session's log, the state folded from it, and those who follow it. */
export class Journal {
  readonly live = new LiveText();
  private current: SessionState;
  private readonly listeners = new Set<(update: Update) => void>();
  private rewrite?: NodeJS.Timeout;

  constructor(private readonly log: Log) {
    const state = foldEvents(log.events);
    if (!state) throw new SandporchError('failed', "This session's log has lost its first line. Remove the session.");
    this.current = state;
  }

  get state(): SessionState {
    return this.current;
  }

  get events(): readonly SessionEvent[] {
    return this.log.events;
  }

  /** False only while the disk is full. */
  get isWritten(): boolean {
    return this.log.isWritten;
  }

  readonly emit = (body: EventBody): SessionEvent => {
    const event = this.log.append(body);
    this.current = applyEvent(this.current, event);
    this.settle();
    this.show(event);
    return event;
  };

  readonly show = (update: Live | SessionEvent): void => {
    this.live.take(update);
    for (const listener of [...this.listeners]) listener(update);
  };

  notice(level: 'info' | 'warning' | 'error', text: string): void {
    this.emit({ kind: 'notice', level, text });
  }

  /** Throws unless every event so far is on disk. */
  flush(): void {
    this.log.flush();
  }

  /** Returns the function that ends the listening. */
  listen(listener: (update: Update) => void): () => void {
    this.listeners.add(listener);
    return () => void this.listeners.delete(listener);
  }

  /** Resolves as soon as the state satisfies the condition. */
  until(condition: (state: SessionState) => boolean, signal: AbortSignal): Promise<void> {
    if (condition(this.current)) return Promise.resolve();
    return new Promise((resolve, reject) => {
      signal.throwIfAborted();
      const abort = (): void => {
        unlisten();
        reject(signal.reason);
      };
      const unlisten = this.listen(() => {
        if (!condition(this.current)) return;
        unlisten();
        signal.removeEventListener('abort', abort);
        resolve();
      });
      signal.addEventListener('abort', abort, { once: true });
    });
  }

  /** Keeps trying to write what a full disk refused. The timer also keeps an ended session's journal in memory. */
  private settle(): void {
    if (this.current.ended) this.log.release();
    if (this.isWritten) return;
    this.rewrite ??= setTimeout(() => {
      this.rewrite = undefined;
      this.log.tryToFlush();
      this.settle();
    }, REWRITE_MS).unref();
  }
}
