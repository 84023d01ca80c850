import type { Writable } from 'node:stream';
import type { SessionEvent } from '../protocol/events';
import type { Result } from '../protocol/link/methods';
import type { Methods } from '../protocol/methods';
import { markedFor } from '../protocol/room-state';
import type { Journal } from './log/journal';
import type { Session } from './session';

const BATCH_CHARS = 64 * 1024;
const PAGE_CHARS = 4 * 1024 * 1024;

/** Who reads a log. A member of a room is not shown how the session was set up, which can hold the owner's own values. */
export interface Reader {
  name: string;
  isMember?: boolean;
}

function shownTo({ name, isMember }: Reader, event: SessionEvent): SessionEvent {
  if (!isMember) return markedFor(name, event);
  if (event.kind === 'model.changed') return { ...event, model: { id: event.model.id } };
  if (!('options' in event)) return event;
  const { model, agent, checks } = event.options;
  return { ...event, options: { model: model && { id: model.id }, agent: agent && { name: agent.name }, checks } };
}

/** The events after `since`, as many as fit in one answer. */
export async function nextEvents(
  journal: Journal,
  { since, wait, limit = Infinity }: { since: number; wait: boolean; limit?: number },
  reader: Reader,
  signal: AbortSignal,
): Promise<Result<Methods, 'session.events'>> {
  if (wait) await journal.until(({ lastSeq, ended }) => lastSeq > since || ended !== undefined, signal);
  journal.flush();
  const { events, state } = journal;
  let end = since;
  const last = Math.min(events.length, since + limit);
  for (let size = 0; end < last && size < PAGE_CHARS; end++) size += JSON.stringify(events[end]).length;
  return {
    events: events.slice(since, end).map((event) => shownTo(reader, event)),
    lastSeq: state.lastSeq,
    ended: state.ended !== undefined,
  };
}

/** Streams the log after `since`, then news. A slow reader costs only its place in the log, and misses live text. */
export function streamUpdates(
  session: Pick<Session, 'journal' | 'removed'>,
  since: number,
  reader: Reader,
  channel: Writable,
): void {
  const { journal, removed } = session;
  let sent = Math.min(since, journal.events.length);
  let scheduled = false;
  let joining = true;
  const catchUp = (): void => {
    scheduled = false;
    while (sent < journal.events.length && channel.writable && !channel.writableNeedDrain) {
      let batch = '';
      while (sent < journal.events.length && batch.length < BATCH_CHARS) {
        batch += `${JSON.stringify(shownTo(reader, journal.events[sent++]!))}\n`;
      }
      channel.write(batch);
    }
    if (!joining || sent < journal.events.length || !channel.writable) return;
    joining = false;
    for (const live of journal.live.replay()) channel.write(`${JSON.stringify(live)}\n`);
  };
  const unlisten = journal.listen((update) => {
    if ('live' in update && !joining) {
      catchUp();
      if (channel.writable && !channel.writableNeedDrain) channel.write(`${JSON.stringify(update)}\n`);
    } else if (!scheduled) {
      scheduled = true;
      setImmediate(catchUp);
    }
  });
  const end = (): void => {
    catchUp();
    channel.end();
  };
  removed.addEventListener('abort', end);
  channel.on('drain', catchUp).once('close', () => {
    unlisten();
    removed.removeEventListener('abort', end);
  });
  catchUp();
}
