import type { Task } from '../../protocol/shapes';
import type { Message } from '../models/types';
import { NOTES_SHARE, Summary } from './summary';
import { abridge, fairShare } from '../text';
import { bytesOf, IMAGE_BYTES, messagesOf, type Said, type Style, type Turn } from './turn';

/** Room is made in large steps, since each change to old turns costs the provider's cache. */
const FILL_AFTER_SHRINKING = 0.6;
const SUMMARY_SHARE = 0.15;
const LASTING_SHARE = 0.3;
const FEWEST_LASTING = 4;
const RECENT_TURNS = 3;
const OLD_TEXT_CHARACTERS = 300;

interface Rendered {
  messages: Message[];
  bytes: number;
}

/** Turns that have left the context, and that the model's notes do not cover yet. */
export interface Dropped {
  turns: Turn[];
  notes: string;
  /** The room that new notes will have. */
  notesBytes: number;
}

/** The turns that a model is shown, kept within its budget. */
export class Context {
  private readonly opening: Turn = { results: new Map(), said: [] };
  private readonly turns: Turn[] = [this.opening];
  private readonly summary = new Summary();
  /** Where the summary stands in the opening turn, once there is one. */
  private summarySaid?: Said;
  private isSummaryStale = false;
  private unnoted: Turn[] = [];
  /** Set when turns are dropped, until the notes on them have been asked for. */
  private notesBytes?: number;
  private rendered = new WeakMap<Turn, Rendered>();
  private style: Style = { tools: true, images: true };

  get latest(): Turn {
    return this.turns.at(-1) ?? this.opening;
  }

  get hasAttachedImages(): boolean {
    return this.latest.said.some(({ images }) => images);
  }

  add(turn: Turn): void {
    this.turns.push(turn);
  }

  /** Every change to a turn goes through here, so that it is rendered anew. */
  change(turn: Turn, edit: (turn: Turn) => void): void {
    edit(turn);
    this.rendered.delete(turn);
  }

  /** Leaves out the reasoning of the turns so far. Later turns keep theirs. */
  dropReasoning(): void {
    for (const turn of this.turns) this.change(turn, ({ reply }) => delete reply?.reasoning);
  }

  /** Defined once after each time that turns were dropped. */
  takeDropped(): Dropped | undefined {
    const { notesBytes, unnoted: turns } = this;
    this.notesBytes = undefined;
    return notesBytes && turns.length > 0 ? { turns, notes: this.summary.notes, notesBytes } : undefined;
  }

  /** Replaces the turns up to event `upTo` with notes on them. In a replayed log, they have yet to be dropped. */
  useNotes(notes: string, upTo: number): void {
    const isCovered = ({ seq = Infinity }: Turn): boolean => seq <= upTo;
    this.drop(this.turns.slice(1, -1).filter(isCovered).length);
    this.unnoted = this.unnoted.filter((turn) => !isCovered(turn));
    this.summary.notes = notes;
    this.isSummaryStale = true;
  }

  /** The messages to send. They exceed `bytes` only if what must stay does. */
  fit(bytes: number, style: Style, tasks: Task[]): Rendered {
    if (JSON.stringify(style) !== JSON.stringify(this.style)) this.rendered = new WeakMap();
    this.style = { ...style };
    if (this.isSummaryStale) this.writeSummary(tasks, bytes * SUMMARY_SHARE);
    if (this.size() > bytes) this.makeRoom(bytes, tasks);
    const messages: Message[] = [];
    for (const turn of this.turns) messages.push(...this.render(turn).messages);
    return { messages, bytes: this.size() };
  }

  private makeRoom(bytes: number, tasks: Task[]): void {
    const target = bytes * FILL_AFTER_SHRINKING;
    this.shortenLasting(bytes * LASTING_SHARE);
    let size = this.size();
    for (const turn of this.turns.slice(1, -RECENT_TURNS)) {
      if (size <= target) return;
      size -= this.shrink(turn, OLD_TEXT_CHARACTERS);
    }
    // The recent turns may hold most of the output. Summarising everything else would gain little then.
    for (const turn of this.turns.slice(1, -1).slice(1 - RECENT_TURNS)) {
      if (size > target && this.render(turn).bytes > bytes / 8) size -= this.shrink(turn, OLD_TEXT_CHARACTERS);
    }
    const latestBytes = this.render(this.latest).bytes;
    if (size - latestBytes > target / 2 && size > target) this.summarise(size - target, bytes * SUMMARY_SHARE, tasks);

    for (let keep = bytes; this.size() > bytes && keep > OLD_TEXT_CHARACTERS; keep = Math.floor(keep * 0.8)) {
      if (this.latest.reply) this.shrink(this.latest, keep);
    }
    if (this.size() > bytes) this.summarise(Infinity, 0, tasks);
    if (this.size() > bytes) this.dropReasoning();
  }

  /** Each names its file, so the agent can read the rest. Of very many, only the latest stay. */
  private shortenLasting(bytes: number): void {
    const lasting = this.turns.flatMap((turn) =>
      turn.said.filter(({ lasts }) => lasts).map((said) => ({ turn, said })),
    );
    const most = Math.max(FEWEST_LASTING, Math.floor(bytes / OLD_TEXT_CHARACTERS));
    for (const { turn, said } of lasting.splice(0, Math.max(0, lasting.length - most)))
      this.change(turn, () => turn.said.splice(turn.said.indexOf(said), 1));
    const share = fairShare(
      lasting.map(({ said }) => said.text.length),
      bytes,
    );
    let pictures = Math.max(1, Math.floor(bytes / IMAGE_BYTES));
    for (const { turn, said } of lasting.reverse()) {
      const text = abridge(said.text, Math.max(share, OLD_TEXT_CHARACTERS));
      const keepsImages = !said.images || pictures-- > 0;
      if (text !== said.text || !keepsImages)
        this.change(turn, () => Object.assign(said, { text, images: keepsImages ? said.images : undefined }));
    }
  }

  /** Gives the bytes saved. */
  private shrink(turn: Turn, keep: number): number {
    if (turn.keep !== undefined && turn.keep <= keep) return 0;
    const before = this.render(turn).bytes;
    this.change(turn, () => (turn.keep = keep));
    return before - this.render(turn).bytes;
  }

  /** Moves the oldest turns, but never the latest, into the summary. What people said in them stays. */
  private summarise(excessBytes: number, summaryBytes: number, tasks: Task[]): void {
    if (this.turns.length <= 2 && !this.summarySaid) return;
    let excess = excessBytes + summaryBytes;
    let count = 0;
    for (const turn of this.turns.slice(1, -1)) {
      if (excess <= 0) break;
      excess -= this.render(turn).bytes;
      count++;
    }
    this.drop(count);
    this.notesBytes = summaryBytes * NOTES_SHARE;
    this.writeSummary(tasks, summaryBytes);
  }

  private drop(count: number): void {
    for (const turn of this.turns.splice(1, count)) {
      this.summary.add(turn);
      this.unnoted.push(turn);
      const kept = [...answersIn(turn), ...turn.said.filter(({ byPerson, lasts }) => byPerson || lasts)];
      this.change(this.opening, ({ said }) => said.push(...kept));
    }
  }

  private writeSummary(tasks: Task[], bytes: number): void {
    const kept = this.opening.said.filter((said) => said !== this.summarySaid);
    const summary = (this.summarySaid = { text: this.summary.text(tasks, bytes), byPerson: false });
    this.change(this.opening, (opening) => (opening.said = [...kept, summary]));
    this.isSummaryStale = false;
  }

  private size(): number {
    return this.turns.reduce((sum, turn) => sum + this.render(turn).bytes, 0);
  }

  private render(turn: Turn): Rendered {
    let rendered = this.rendered.get(turn);
    if (!rendered) {
      const messages = messagesOf(turn, this.style);
      this.rendered.set(turn, (rendered = { messages, bytes: bytesOf(messages) }));
    }
    return rendered;
  }
}

/** The user's answers to the agent's questions are their words too. */
function answersIn({ reply, results }: Turn): Said[] {
  return (reply?.calls ?? []).flatMap(({ id, args }) => {
    const result = results.get(id);
    return result?.byPerson ? [{ text: `You asked: ${JSON.stringify(args)}\n${result.text}`, byPerson: true }] : [];
  });
}
