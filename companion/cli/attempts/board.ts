import type { Client } from '../../client';
import { attemptLook, groupLook, isUnderWay } from '../../protocol/attempts-text';
import { messageOf } from '../../protocol/errors';
import type { GroupStatus } from '../../protocol/methods/attempts';
import type { Question } from '../../protocol/shapes';
import type { Output } from '../output';
import { askQuestion } from '../prompts';
import { renderAttemptState } from '../view/attempts';
import { StatusLine } from '../view/status-line';
import { styleFor } from '../view/style';
import { oneLine } from '../view/text';

/** Shows on standard error how each attempt gets on, and puts their questions to the person there. */
export class Board {
  private readonly line: StatusLine;
  private readonly style = styleFor(2);
  private readonly shown = new Set<string>();
  private readonly questions = new Map<string, AbortController>();
  private asking = Promise.resolve();

  constructor(private readonly out: Output) {
    this.line = new StatusLine(() => out.stderr);
  }

  /** Resolves once the group is no longer under way. */
  async follow(client: Client, first: GroupStatus, signal: AbortSignal): Promise<GroupStatus> {
    for (let status = first; ;) {
      this.show(client, status);
      if (!isUnderWay(status)) return status;
      status = await client.request('attempts.status', { group: status.group, after: status.revision }, signal);
    }
  }

  say(text: string): void {
    this.line.print(this.style.warning(text));
  }

  async close(): Promise<void> {
    for (const question of this.questions.values()) question.abort();
    await this.asking;
    this.line.close();
  }

  private show(client: Client, status: GroupStatus): void {
    const { style, out } = this;
    const width = Math.max(...status.attempts.map(({ name }) => name.length));
    for (const notice of status.notices) this.tell(style.warning(notice));
    status.attempts.forEach((attempt) => {
      const { name, model, state } = attempt;
      const isNews = state !== 'ready' && state !== 'queued' && (!out.json || out.interactive);
      if (isNews)
        this.tell(
          `${style.strong(name.padEnd(width))}  ${renderAttemptState(attempt, style)}  ${style.dim(oneLine(model, 40))}`,
        );
    });
    const active = status.attempts.filter(({ state }) => state !== 'ended');
    this.line.update(
      [groupLook(status).label, ...active.map((one) => `${one.name.at(-1)}: ${attemptLook(one).label}`)].join(' · '),
    );

    const open = status.attempts.flatMap(({ session = '', name, questions }) =>
      questions.map((question) => ({
        key: `${session} ${question.id}`,
        session,
        question: { ...question, text: `${name}: ${question.text}` },
      })),
    );
    for (const [key, question] of this.questions) if (!open.some((one) => one.key === key)) question.abort();
    for (const { key, session, question } of open)
      if (!this.questions.has(key)) this.ask(client, key, session, question);
  }

  /** Each line once, since an attempt goes back and forth between working and checking. */
  private tell(text: string): void {
    if (!this.shown.has(text)) this.line.print(text);
    this.shown.add(text);
  }

  /** Questions take turns. One that is answered elsewhere is withdrawn here. */
  private ask(client: Client, key: string, session: string, question: Question): void {
    const withdrawn = new AbortController();
    this.questions.set(key, withdrawn);
    if (!this.out.interactive) return this.say(`? ${question.text}`);
    this.asking = this.asking
      .then(async () => {
        if (withdrawn.signal.aborted) return;
        const answer = await this.line.hold(() => askQuestion(this.out, question, withdrawn.signal));
        if (answer !== undefined) await client.request('session.answer', { session, id: question.id, answer });
      })
      .catch((error: unknown) => this.say(messageOf(error)));
  }
}
