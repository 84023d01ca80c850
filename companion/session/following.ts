import type { Writable } from 'node:stream';
import type { SessionEvent } from '../protocol/events';
import type { Result } from '../protocol/link/methods';
import type { Methods } from '../protocol/methods';
import { markedFor } from '../protocol/room-state';
import { WriteBatch } from '../system/write-batch';
import type { Journal } from './log/journal';
import type { Session } from './session';

const BATCH_CHARS = 64 * 1024;
const PAGE_CHARS = 4 * 1024 * 1024;
/** These come with every step, and nobody who only watches is waiting for one. */
const ROUTINE = /^(verb\.|terminal\.(busy|idle)|checkpoint)/;

/** Who reads a log. A member of a room is not shown how the session was set up, which can hold the owner's own values. */
export interface Reader {
  name: string;
  isMember?: boolean;
  onlyWatches?(): boolean;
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
  const output = new WriteBatch((text) => void (channel.writable && channel.write(text)));
  const mayWait = (): boolean => !joining && reader.onlyWatches?.() === true;
  const catchUp = (): void => {
    scheduled = false;
    while (sent < journal.events.length && channel.writable && !channel.writableNeedDrain) {
      let batch = '';
      let isRoutine = true;
      while (sent < journal.events.length && batch.length < BATCH_CHARS) {
        const event = journal.events[sent++]!;
        isRoutine &&= ROUTINE.test(event.kind);
        batch += `${JSON.stringify(shownTo(reader, event))}\n`;
      }
      output.write(batch, isRoutine && mayWait());
    }
    if (!joining || sent < journal.events.length || !channel.writable) return;
    joining = false;
    for (const live of journal.live.replay()) output.write(`${JSON.stringify(live)}\n`, false);
  };
  const unlisten = journal.listen((update) => {
    if ('live' in update && !joining) {
      catchUp();
      if (!channel.writableNeedDrain)
        output.write(`${JSON.stringify(update)}\n`, update.live !== 'presence' && mayWait());
    } else if (!scheduled) {
      scheduled = true;
      setImmediate(catchUp);
    }
  });
  const end = (): void => {
    catchUp();
    output.flush();
    channel.end();
  };
  removed.addEventListener('abort', end);
  channel.on('drain', catchUp).once('close', () => {
    unlisten();
    removed.removeEventListener('abort', end);
  });
  catchUp();
}
