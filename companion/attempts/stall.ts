import type { SessionEvent } from '../protocol/events';

/** A refusal comes sooner than this. A request that lasts longer is taken to be getting its answer. */
const REFUSAL_MS = 3000;
/** A model may think for minutes, which looks the same as one that is gone. */
const SILENCE_MS = 300_000;
const SIGNS_OF_LIFE = ['agent.started', 'agent.reply', 'agent.stopped'];

/** When an attempt's model began to refuse it or went silent. Undefined if the attempt is not held up by that now. */
export function stalledSince(events: readonly SessionEvent[], now: number): number | undefined {
  const since = events.slice(events.findLastIndex(({ kind }) => SIGNS_OF_LIFE.includes(kind)) + 1);
  const retries = since.filter((event) => event.kind === 'agent.retrying');
  const [first, last] = [retries[0], retries.at(-1)];
  if (first && last && now < Date.parse(last.time) + last.waitMs + REFUSAL_MS) return Date.parse(first.time);
  const pause = since.findLast(({ kind }) => kind === 'agent.paused' || kind === 'agent.continued');
  return pause?.kind === 'agent.paused' && now > Date.parse(pause.time) + SILENCE_MS
    ? Date.parse(pause.time)
    : undefined;
}
