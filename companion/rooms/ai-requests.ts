import type { Journal } from '../session/log/journal';

/** Whether the `/ai` message with this number has had its reply. */
export function isAnswered({ events }: Journal, seq: number): boolean {
  return events.slice(seq).some((event) => event.kind === 'chat' && event.replyTo === seq);
}

/** The latest message to this agent, if it still waits. */
export function unansweredBy(journal: Journal, agent: string): number | undefined {
  const asked = journal.events.findLast((event) => event.kind === 'chat' && event.ask?.agent === agent);
  return asked && !isAnswered(journal, asked.seq) ? asked.seq : undefined;
}

/** Those who asked an agent that is leaving would otherwise wait for ever. */
export function failRequestsTo(journal: Journal, agent: string): void {
  const waiting = new Set<number>();
  for (const event of journal.events) {
    if (event.kind !== 'chat') continue;
    if (event.ask?.agent === agent) waiting.add(event.seq);
    if (event.replyTo) waiting.delete(event.replyTo);
  }
  const text = `${agent} left the room before it answered.`;
  for (const replyTo of waiting) journal.emit({ kind: 'chat', by: 'sandporch', text, replyTo, failed: true });
}
