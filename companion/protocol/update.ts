import type { SessionEvent } from './events';

export interface Presence {
  online: string[];
  typing: string[];
}

/** Text on its way, which is shown but not logged: the event that follows holds all of it. */
export type Live =
  /** More of the model's words, until `agent.reply`. `agent.retrying` discards them. */
  | { live: 'reply'; text: string }
  /** More of an answer, until `agent.answer`. */
  | { live: 'answer'; text: string }
  /** Who in the room is connected, and who is typing. It replaces the one before. */
  | ({ live: 'presence' } & Presence)
  /** The present end of a running command's output, until its `verb.finished`. It replaces the one before. */
  | { live: 'output'; call: number; text: string };

/** One line of `session.follow`. */
export type Update = SessionEvent | Live;

/** The live text that no event holds yet, as a fold over updates. */
export class LiveText {
  reply = '';
  answer = '';
  /** By the number of the command's `verb.started`. */
  outputs: Record<number, string> = {};

  presence?: Presence;

  take(update: Update): void {
    if ('live' in update) {
      if (update.live === 'output') this.outputs[update.call] = update.text;
      else if (update.live === 'presence') this.presence = { online: update.online, typing: update.typing };
      else this[update.live] += update.text;
      return;
    }
    const { kind } = update;
    const discards = kind === 'agent.retrying' || kind === 'session.ended';
    if (discards || kind === 'agent.reply' || kind === 'agent.stopped') this.reply = '';
    if (
      discards ||
      kind === 'agent.answer' ||
      (kind === 'chat' && update.replyTo) ||
      (kind === 'message' && update.restates)
    )
      this.answer = '';
    if (kind === 'verb.finished') delete this.outputs[update.call];
    if (kind === 'session.ended') this.outputs = {};
  }

  /** What brings someone who joins now up to date. */
  replay(): Live[] {
    const outputs = Object.entries(this.outputs).map(([call, text]): Live => ({ live: 'output', call: +call, text }));
    const all: Live[] = [{ live: 'reply', text: this.reply }, { live: 'answer', text: this.answer }, ...outputs];
    const texts = all.filter((live) => 'text' in live && live.text);
    return this.presence ? [...texts, { live: 'presence', ...this.presence }] : texts;
  }
}
