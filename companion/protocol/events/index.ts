import { z } from 'zod';
import { Seq } from '../shapes';
import { agentEvents } from './agent';
import { familyEvents } from './family';
import { forgeEvents } from './forge';
import { networkEvents } from './network';
import { reviewEvents } from './review';
import { roomEvents } from './room';
import { sessionEvents } from './session';
import { terminalEvents } from './terminal';

/** An event before the log has numbered it. */
export const EventBody = z.discriminatedUnion('kind', [
  ...sessionEvents,
  ...agentEvents,
  ...terminalEvents,
  ...networkEvents,
  ...familyEvents,
  ...forgeEvents,
  ...roomEvents,
  ...reviewEvents,
]);
export type EventBody = z.infer<typeof EventBody>;

/** `seq` counts from 1 with no gaps. `time` is ISO 8601. */
export const SessionEvent = z.intersection(z.object({ seq: Seq, time: z.string() }), EventBody);
export type SessionEvent = z.infer<typeof SessionEvent>;

export type EventKind = EventBody['kind'];
export type EventOf<K extends EventKind> = Extract<SessionEvent, { kind: K }>;

/** Writes an event to the session's log. */
export type Emit = (event: EventBody) => void;
