import { SandporchError } from '../../protocol/errors';
import { OWNER } from '../../protocol/room-state';
import type { Actor, Question } from '../../protocol/shapes';
import type { Journal } from '../log/journal';

/** With no person connected, a question in words waits this long for a script to look at the session. */
const UNSEEN_QUESTION_MS = 20_000;

const APPROVAL_CHOICES = [
  { id: 'yes', label: 'Allow' },
  { id: 'no', label: 'Deny' },
];

interface Pending {
  question: Question;
  settle(by: Actor, answer?: string): void;
  giveUp?: NodeJS.Timeout;
}

/** The questions and requests for approval that wait on a person. They are events, so they outlast a reload. */
export class Questions {
  private readonly pending = new Map<string, Pending>();

  constructor(
    private readonly journal: Journal,
    private readonly isAttended: () => boolean,
  ) {}

  /** Resolves with undefined if nobody is there. A choice is then refused at once. */
  async ask(asked: Omit<Question, 'id'>, signal: AbortSignal): Promise<string | undefined> {
    signal.throwIfAborted();
    if (asked.choices && !this.isAttended()) return undefined;
    const question = { id: String(this.journal.state.lastSeq + 1), ...asked };
    const answer = await new Promise<string | undefined>((resolve) => {
      const withdraw = (): void => entry.settle('sandporch');
      const entry: Pending = {
        question,
        giveUp: this.isAttended() ? undefined : setTimeout(() => this.isAttended() || withdraw(), UNSEEN_QUESTION_MS),
        settle: (by, given) => {
          this.pending.delete(question.id);
          clearTimeout(entry.giveUp);
          signal.removeEventListener('abort', withdraw);
          this.journal.emit({ kind: 'question.answered', id: question.id, by, answer: given });
          resolve(given);
        },
      };
      this.pending.set(question.id, entry);
      signal.addEventListener('abort', withdraw);
      this.journal.emit({ kind: 'question.asked', question });
    });
    signal.throwIfAborted();
    return answer;
  }

  async requireApproval(asked: Omit<Question, 'id' | 'choices'>, signal: AbortSignal): Promise<void> {
    const answer = await this.ask({ ...asked, choices: APPROVAL_CHOICES }, signal);
    if (answer === 'yes') return;
    const why = answer === undefined ? 'nobody is there to give it, so it was refused' : 'the user said no';
    throw new SandporchError(
      'refused',
      `Nothing was done. This needs the user's approval, and ${why}. ("${asked.text}") Find another way, or mark the task blocked.`,
    );
  }

  /** An operator has looked at the session, so its questions go on waiting. */
  markSeen(): void {
    for (const { giveUp } of this.pending.values()) clearTimeout(giveUp);
  }

  /** With no `id`, answers the oldest question. Clients pass the id of the one that they showed. */
  answer(by: Actor, text: string, id?: string): void {
    const entry = id === undefined ? [...this.pending.values()][0] : this.pending.get(id);
    if (!entry) throw new SandporchError('not-found', 'No such question is open. It may have been answered already.');
    if (!mayAnswer(by, entry.question))
      throw new SandporchError('refused', "Only the session's owner may approve that.");
    const answer = answerFrom(entry.question, text);
    if (answer === undefined) {
      const choices = entry.question.choices?.map((choice) => choice.id).join(', ');
      throw new SandporchError('usage', `Answer with one of: ${choices}.`);
    }
    entry.settle(by, answer);
  }

  /** Takes a message as the answer to a question in words, if that is all that is open. It never approves anything. */
  tryAnswer(by: Actor, text: string): boolean {
    const [entry, other] = this.pending.values();
    if (!entry || other || entry.question.choices) return false;
    entry.settle(by, text);
    return true;
  }
}

/** A room's drivers may answer the agent's own questions, and approve nothing. */
function mayAnswer(by: Actor, { topic }: Question): boolean {
  return by === OWNER || topic === 'question';
}

function answerFrom({ choices }: Question, text: string): string | undefined {
  if (!choices) return text;
  const said = text.trim().toLowerCase();
  const named = choices.find(({ id, label }) => id === said || label.toLowerCase() === said);
  // The first choice is the narrowest yes.
  return (named ?? (/^y(es)?$/.test(said) ? choices[0] : /^no?$/.test(said) ? choices.at(-1) : undefined))?.id;
}
