import { type Client, follow } from '../client';
import { messageOf } from '../protocol/errors';
import type { SessionEvent } from '../protocol/events';
import type { Question } from '../protocol/shapes';
import type { Live } from '../protocol/update';
import type { Cli } from './cli';
import type { Output } from './output';
import { askQuestion } from './prompts';
import { describeCall, Narration, tellNotice } from './view/narration';
import { StatusLine } from './view/status-line';
import { styleFor } from './view/style';
import { lastLines } from './view/text';

export interface ProgressOptions {
  session: string;
  since?: number;
  /** Whether to tell every step, or only notices and slow preparations. */
  showsSteps: boolean;
}

/** Enough of the model's words for one line. */
const LIVE_CHARS = 70;

/** Shows on standard error what a session does, and puts its questions to the person there. */
export class Progress {
  private readonly line: StatusLine;
  private readonly style = styleFor(2);
  private readonly narration = new Narration(this.style);
  private readonly stop = new AbortController();
  private readonly following: Promise<void>;
  private readonly openQuestions = new Map<string, AbortController>();
  private asking = Promise.resolve();
  private seen: number;
  private lastToShow = Infinity;
  private words = '';

  constructor(
    private readonly client: Client,
    private readonly out: Output,
    private readonly options: ProgressOptions,
  ) {
    this.line = new StatusLine(() => out.stderr);
    this.seen = options.since ?? 0;
    // Whatever breaks this also fails the request that the command waits on, which reports it.
    this.following = this.follow().catch(() => undefined);
  }

  say(text: string): void {
    this.line.print(this.style.warning(text));
  }

  /** Shows the events up to `lastSeq`, if given, and gives the terminal back. */
  async finish(lastSeq = 0): Promise<void> {
    this.lastToShow = lastSeq;
    if (this.seen < lastSeq) await this.following;
    this.stop.abort();
    for (const question of this.openQuestions.values()) question.abort();
    await this.asking;
    this.line.close();
  }

  private async follow(): Promise<void> {
    for await (const updates of follow(this.client, this.options.session, this.seen, this.stop.signal)) {
      if (this.stop.signal.aborted) return;
      for (const update of updates) {
        if ('live' in update) this.showLive(update);
        else this.showEvent(update);
      }
      if (this.seen >= this.lastToShow) return;
    }
  }

  private showLive(update: Live): void {
    if (update.live === 'presence') return;
    const { live, text } = update;
    this.words = live === 'output' ? (lastLines(text, 1)[0] ?? '') : (this.words + text).slice(-LIVE_CHARS);
    if (this.words.trim()) this.line.update(this.words);
  }

  private showEvent(event: SessionEvent): void {
    this.seen = event.seq;
    const told =
      this.options.showsSteps || event.kind === 'session.progress'
        ? this.narration.tell(event)
        : tellNotice(event, this.style);
    if (told) this.line.print(told);
    const activity = activityAfter(event);
    if (activity) {
      this.words = '';
      this.line.begin(activity);
    }
    if (event.kind === 'question.asked') this.ask(event.question);
    if (event.kind === 'question.answered') this.openQuestions.get(event.id)?.abort();
  }

  /** Questions take turns. One that is answered elsewhere, such as in the editor, is withdrawn here. */
  private ask(question: Question): void {
    if (!this.out.interactive) return this.line.print(this.style.warning(`? ${question.text}`));
    const open = new AbortController();
    this.openQuestions.set(question.id, open);
    this.asking = this.asking
      .then(async () => {
        if (open.signal.aborted) return;
        const answer = await this.line.hold(() => askQuestion(this.out, question, open.signal));
        if (answer === undefined) return;
        await this.client.request('session.answer', { session: this.options.session, id: question.id, answer });
      })
      .catch((error: unknown) => this.say(messageOf(error)))
      .finally(() => this.openQuestions.delete(question.id));
  }
}

/** Shows what the session does meanwhile. With `showsSteps`, every step. */
export async function withProgress<T>(
  cli: Cli,
  wanted: string,
  showsSteps: boolean,
  work: () => Promise<T>,
): Promise<T> {
  const client = await cli.client();
  const { session, lastSeq } = await client.request('session.status', { session: wanted });
  if (cli.out.interactive) await client.request('session.attend', { session });
  const progress = new Progress(client, cli.out, { session, since: lastSeq, showsSteps });
  try {
    const result = await work();
    await progress.finish((await client.request('session.status', { session })).lastSeq);
    return result;
  } finally {
    await progress.finish();
  }
}

function activityAfter(event: SessionEvent): string | undefined {
  switch (event.kind) {
    case 'session.created':
    case 'session.resumed':
      return 'Starting the sandbox';
    case 'agent.started':
    case 'agent.retrying':
    case 'verb.finished':
      return 'Waiting for the model';
    case 'verb.started':
      return describeCall(event);
    case 'verification.started':
      return 'Checking the result';
    case 'review.started':
      return 'Waiting for the review';
    case 'agent.stopped':
      return 'Saving the work';
    default:
      return undefined;
  }
}
