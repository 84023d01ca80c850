import type { EventOf, SessionEvent } from '../../protocol/events';
import { describePersonEdit, isPersonEdit } from '../../protocol/person-edits';
import type { Task } from '../../protocol/shapes';
import { effectiveEvents } from '../../protocol/effective-events';
import { describeTasks } from '../../verbs/tasks';
import { abridge } from '../text';
import { present } from '../given-files';
import type { Image, MessageFiles } from '../types';
import { Context } from './context';
import type { Said, Turn } from './turn';

const KEPT_IMAGES = 2;
const OPEN_TASKS_SHOWN = 10;

/** The agent's conversation, as a fold over the session's log. That is why it survives a resume and obeys a rewind. */
export class Conversation {
  context = new Context();
  steps = 0;
  /** The number of the last event that was folded in. */
  seen = 0;
  private fold: Fold;
  private withImages: Turn[] = [];

  constructor(private readonly files?: MessageFiles) {
    this.fold = new Fold(this.context, files);
  }

  /** Forgets what was shrunk and summarised, as for a model with another budget. */
  restart(): void {
    this.context = new Context();
    this.fold = new Fold(this.context, this.files);
    this.steps = 0;
    this.seen = 0;
    this.withImages = [];
  }

  /** Takes in what has been logged since the last time. */
  catchUp(log: readonly SessionEvent[]): void {
    let events = log.slice(this.seen);
    if (events.some(({ kind }) => kind === 'rewound')) {
      this.restart();
      events = effectiveEvents(log);
    }
    this.seen = log.length;
    for (const event of events) {
      if (event.kind === 'agent.reply') this.steps++;
      this.fold.add(event);
    }
  }

  /** Whether a person has said something since the latest reply was asked for. */
  get hasUnread(): boolean {
    return this.context.latest.said.some(({ byPerson }) => byPerson);
  }

  hasCall(id: string): boolean {
    return this.fold.callIds.has(id);
  }

  /** Adds an image to a result of the latest turn. Only the newest few stay. */
  attach(callId: string, image: Image): void {
    const { latest } = this.context;
    this.context.change(latest, ({ results }) => Object.assign(results.get(callId) ?? {}, { image }));
    if (!this.withImages.includes(latest)) this.withImages.push(latest);
    for (const old of this.withImages.splice(0, this.withImages.length - KEPT_IMAGES)) {
      this.context.change(old, ({ results }) => results.forEach((result) => delete result.image));
    }
  }
}

class Fold {
  readonly callIds = new Set<string>();
  private readonly saidAt = new WeakMap<Said, number>();
  private tasks: Task[] = [];
  private question?: string;
  /** The last question and answer, which a task such as "do that" may lean on. */
  private exchange?: string;
  private wasAnswered = false;

  constructor(
    private readonly context: Context,
    private readonly files: MessageFiles | undefined,
  ) {}

  add(event: SessionEvent): void {
    switch (event.kind) {
      case 'message':
        return this.addMessage(event);
      case 'agent.answer':
        this.exchange = `[Sandporch] The user asked: ${this.question}\nThe answer was: ${abridge(event.text, 4000)}`;
        return;
      case 'agent.reply':
        return this.addReply(event);
      case 'verb.finished':
        return this.addResult(event);
      case 'question.answered':
        this.wasAnswered = event.answer !== undefined;
        return;
      case 'tasks.changed':
        this.tasks = event.tasks;
        return;
      case 'message.files':
        for (const file of event.files)
          this.say(event.seq, { ...present(file, this.files), byPerson: false, lasts: true });
        return;
      case 'agent.summarised':
        if (event.text) this.context.useNotes(event.text, event.upTo);
        return;
      case 'instructions.added':
        return this.tell(event, event.text, true);
      case 'agent.told':
        return this.tell(event, event.text);
      case 'control.returned':
      case 'person.edited':
        if (isPersonEdit(event)) this.tell(event, describePersonEdit(event), true);
        return;
      case 'rewound':
        this.tasks = event.tasks;
        return this.tell(event, 'The user rewound the session to this point. Background processes were stopped.');
      case 'session.resumed':
        return this.tell(event, 'The session was reopened. The files are kept, but no process is still running.');
    }
  }

  private addMessage({ seq, text, intent, by }: EventOf<'message'>): void {
    if (intent === 'question') return void (this.question = abridge(text, 2000));
    if (intent === 'task' && this.exchange) this.say(seq, { text: this.exchange, byPerson: false });
    this.exchange = undefined;
    const isFirst = intent === 'task' && !this.context.latest.reply;
    const isNewTask = intent === 'task' && !this.tasks.some(isOpen);
    const lead = isNewTask ? 'A new task. Plan it first' : `A message from ${by === 'owner' ? 'the user' : by}`;
    this.say(seq, { text: isFirst ? text : `${lead}:\n${text}`, byPerson: true });
  }

  private addReply({ seq, seen = seq, text, calls, plain, reasoning }: EventOf<'agent.reply'>): void {
    // What was said while the model was replying belongs after the reply, or it would look answered.
    const { latest } = this.context;
    const unread = latest.said.filter((said) => (this.saidAt.get(said) ?? 0) > seen);
    if (unread.length > 0) this.context.change(latest, ({ said }) => said.splice(-unread.length));
    for (const { id } of calls) this.callIds.add(id);
    this.exchange = undefined;
    this.context.add({ seq, reply: { text, calls, plain, reasoning }, results: new Map(), said: unread });
  }

  private addResult(event: EventOf<'verb.finished'>): void {
    const { toolCallId: id, verb, ok, detail } = event;
    const { latest } = this.context;
    const changedTasks = ok && ['plan_tasks', 'add_task', 'update_task'].includes(verb);
    if (id === undefined || !latest.reply?.calls.some((call) => call.id === id)) {
      if (changedTasks) this.tell(event, `The user changed the task list:\n${describeTasks(this.tasks)}`);
      return;
    }
    // The task list travels in results. In the system prompt, each change would cost the whole cache.
    const text = changedTasks && verb !== 'plan_tasks' ? `${event.text}\n${this.describeOpenTasks()}` : event.text;
    const byPerson = verb === 'ask_operator' && ok && this.wasAnswered;
    this.wasAnswered = false;
    this.context.change(latest, ({ results }) => results.set(id, { ok, text, exitCode: detail?.exitCode, byPerson }));
  }

  private describeOpenTasks(): string {
    const open = this.tasks.filter(isOpen);
    if (open.length === 0) return 'No task is open.';
    return `Still open (${open.length}):\n${describeTasks(open.slice(0, OPEN_TASKS_SHOWN))}`;
  }

  private tell({ seq }: SessionEvent, text: string, lasts = false): void {
    this.say(seq, { text: `[Sandporch] ${text}`, byPerson: false, lasts });
  }

  private say(seq: number, said: Said): void {
    this.saidAt.set(said, seq);
    this.context.change(this.context.latest, (turn) => turn.said.push(said));
  }
}

function isOpen({ status }: Task): boolean {
  return status === 'pending' || status === 'in_progress';
}
