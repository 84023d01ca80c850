import type { SessionEvent } from './events';
import { outlastsRewind } from './room-state';

/** The events that still count, which leaves out those that a rewind skipped. `events` is a whole log. */
export function effectiveEvents(events: readonly SessionEvent[]): SessionEvent[] {
  const kept: SessionEvent[] = [];
  let latest = Infinity;
  for (let index = events.length - 1; index >= 0; index--) {
    const event = events[index];
    if (!event || (event.seq > latest && !outlastsRewind(event))) continue;
    kept.push(event);
    if (event.kind === 'rewound') latest = event.to;
  }
  return kept.reverse();
}
