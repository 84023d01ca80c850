import type { EventOf, SessionEvent } from '../../companion/protocol/events';
import type { Row, RowBody, StepRow } from '../../companion/protocol/panel';
import { currentTask } from '../../companion/protocol/phase-text';
import { OWNER } from '../../companion/protocol/room-state';
import type { Task } from '../../companion/protocol/shapes';
import { inEditorWords } from '../editor-words';
import { answerNote, noteOf } from './notes';
import { WaitClock } from './wait-clock';

/** These show as the plan, the task headings, a question or the result. Only a refusal gets a row of its own. */
const SHOWN_ELSEWHERE = new Set(['plan_tasks', 'add_task', 'update_task', 'ask_operator', 'finish']);
const SUBJECT_FIELDS = [
  'command',
  'path',
  'url',
  'query',
  'pattern',
  'message',
  'name',
  'terminal',
  'host',
  'seconds',
  'objective',
  'child',
  'text',
  'key',
];

type Step = Row & StepRow;

/** The panel's rows, as a fold over a session's events. It takes constant time for each. */
export class Timeline {
  readonly rows: Row[] = [];
  private readonly changed = new Set<Row>();
  private readonly running = new Map<number, Step>();
  private readonly asked = new Map<string, EventOf<'question.asked'>>();
  private readonly approvalClock = new WaitClock();
  /** What that clock read when each running step began. */
  private readonly waitedBefore = new Map<number, number>();
  private tasks: Task[] = [];
  private task?: Row['task'];
  /** The step that the next checkpoint belongs to. */
  private justFinished?: Step;

  /** `you` is the reader's name in the log. */
  constructor(
    events: readonly SessionEvent[],
    private readonly you = OWNER,
  ) {
    for (const event of events) this.add(event);
  }

  /** The rows that are new or different since the last call. */
  takeChanged(): Row[] {
    const rows = [...this.changed];
    this.changed.clear();
    return rows;
  }

  add(event: SessionEvent): void {
    switch (event.kind) {
      case 'message':
        if (event.intent === 'task') this.task = undefined;
        if (event.restates) return;
        return void this.push(event, {
          kind: 'person',
          by: event.by,
          text: [event.text, ...(event.attachments ?? []).map(({ name }) => `Attached: ${name}`)].join('\n'),
          isOwn: event.by === this.you,
        });
      case 'chat': {
        const { by, text, mentionsYou, agent } = event;
        return void this.push(event, {
          kind: 'person',
          by,
          text,
          mentionsYou,
          isAgent: agent || by === 'sandporch',
          isOwn: by === this.you,
        });
      }
      case 'agent.reply':
      case 'agent.answer':
        if (event.text.trim()) this.push(event, { kind: 'agent', text: event.text });
        return;
      case 'tasks.changed':
        return this.changeTasks(event);
      case 'verb.started':
        return this.startStep(event);
      case 'verb.finished':
        return this.finishStep(event);
      case 'checkpoint':
        if (this.justFinished) this.change(this.justFinished, { rewindTo: event.seq });
        this.justFinished = undefined;
        return;
      case 'question.asked':
        this.approvalClock.start(event.question.id, event.time);
        return void this.asked.set(event.question.id, event);
      case 'question.answered': {
        this.approvalClock.stop(event.id, event.time);
        const asked = this.asked.get(event.id);
        return void (asked && this.push(event, answerNote(asked, event, this.you)));
      }
      case 'session.ended':
      case 'rewound':
        this.interrupt();
        this.approvalClock.stopAll(event.time);
        break;
      case 'verification.started':
      case 'control.taken':
        this.justFinished = undefined;
        break;
    }
    const note = noteOf(event, this.you);
    if (note) this.push(event, { ...note, text: inEditorWords(note.text).text });
  }

  private changeTasks(event: EventOf<'tasks.changed'>): void {
    const { tasks } = event;
    const known = new Set(this.tasks.map(({ text }) => text));
    const added = tasks.map(({ text }) => text).filter((text) => !known.has(text));
    this.tasks = tasks;
    if (added.length > 0) {
      this.task = undefined;
      this.push(event, { kind: 'plan', tasks: added });
    }
    const current = currentTask(tasks);
    this.task = current && { id: current.id, text: current.text };
  }

  private startStep(event: EventOf<'verb.started'>): void {
    const { verb, by, args } = event;
    this.justFinished = undefined;
    if (SHOWN_ELSEWHERE.has(verb)) return;
    this.waitedBefore.set(event.seq, this.approvalClock.totalAt(event.time));
    this.running.set(
      event.seq,
      this.push(event, { kind: 'step', verb, by, subject: subjectOf(args), state: 'running' }),
    );
  }

  private finishStep(event: EventOf<'verb.finished'>): void {
    const { call, verb, by, ok, text, detail } = event;
    const step = this.running.get(call);
    this.running.delete(call);
    if (step) {
      const waitedMs = this.approvalClock.totalAt(event.time) - (this.waitedBefore.get(call) ?? 0);
      const durationMs = Math.max(0, event.durationMs - waitedMs);
      this.waitedBefore.delete(call);
      this.change(step, { state: ok ? 'done' : 'failed', text, durationMs, rewindTo: event.seq, ...detail });
      this.justFinished = step;
    } else if (!ok) {
      this.push(event, { kind: 'step', verb, by, subject: '', state: 'failed', text });
    }
  }

  private interrupt(): void {
    for (const step of this.running.values()) this.change(step, { state: 'interrupted' });
    this.running.clear();
    this.task = undefined;
    this.justFinished = undefined;
  }

  private push<Body extends RowBody>({ seq }: SessionEvent, body: Body): Body & Pick<Row, 'id' | 'task'> {
    const row = { ...body, id: seq, task: this.task };
    this.rows.push(row);
    this.changed.add(row);
    return row;
  }

  private change(step: Step, change: Partial<StepRow>): void {
    this.changed.add(Object.assign(step, change));
  }
}

function subjectOf(args: unknown): string {
  const fields = Object(args) as Record<string, unknown>;
  const value = SUBJECT_FIELDS.map((name) => fields[name]).find((field) => /^(string|number)$/.test(typeof field));
  return String(value ?? '');
}
