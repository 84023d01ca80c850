import { createHash } from 'node:crypto';
import type { Request } from '../../publish/feedback';
import { withAnySignal } from '../../protocol/signals';
import { listSome } from '../text';
import type { FollowParts } from './rounds';
import { describeLocation, nameOf, visibleText } from './tasks';

/** Anyone can comment on a public pull request, and must not bury the user in questions. */
const MAX_OPEN_QUESTIONS = 3;
const CHOICES = [
  { id: 'yes', label: 'Send to the Agent' },
  { id: 'no', label: 'Ignore' },
];

/** Asks the user about comments from people without write access. With nobody there, those wait. */
export class CommentApprovals {
  private readonly asking = new Set<string>();
  private readonly mentioned = new Set<string>();

  constructor(private readonly parts: FollowParts) {}

  /** Those that the user has allowed. It does not wait for answers on the others. */
  async allowedAmong(comments: Request[]): Promise<Request[]> {
    const { session } = this.parts;
    const decisions = new Map(
      session.journal.events.flatMap((event) =>
        event.kind === 'follow.decided' ? [[event.item, event.isAllowed]] : [],
      ),
    );
    const undecided = comments.filter((comment) => !decisions.has(keyOf(comment)) && !this.asking.has(keyOf(comment)));
    if (session.shared.isAttended(session.id)) {
      for (const comment of undecided.slice(0, MAX_OPEN_QUESTIONS - this.asking.size)) await this.ask(comment);
    } else {
      this.mention(undecided);
    }
    return comments.filter((comment) => decisions.get(keyOf(comment)));
  }

  private async ask(comment: Request): Promise<void> {
    const { session, signal, resume } = this.parts;
    const item = keyOf(comment);
    await resume();
    const { questions, runtime } = session.open;
    const text = `${nameOf(comment)}, who is not known to have write access, commented${describeLocation(comment)}.`;
    const question = { topic: 'comment' as const, text, subject: visibleText(comment.body), choices: CHOICES };
    this.asking.add(item);
    void withAnySignal([signal, runtime.signal], (any) => questions.ask(question, any))
      .then((answer) => answer && session.journal.emit({ kind: 'follow.decided', item, isAllowed: answer === 'yes' }))
      // It is asked again once the session is back.
      .catch(() => undefined)
      .finally(() => this.asking.delete(item));
  }

  private mention(comments: Request[]): void {
    const { journal } = this.parts.session;
    const names = [...new Set(comments.map(nameOf))].filter((name) => !this.mentioned.has(name));
    if (names.length === 0) return;
    for (const name of names) this.mentioned.add(name);
    const way = `To decide, open the editor or run \`sandporch follow ${journal.state.name}\` in a terminal.`;
    journal.notice('warning', `Comments by ${listSome(names)}, not known to have write access, wait for you. ${way}`);
  }
}

/** An approval is for the text that the user saw, and not for a later edit. */
function keyOf({ id, body }: Request): string {
  return `${id} ${createHash('sha256').update(body).digest('hex').slice(0, 32)}`;
}
