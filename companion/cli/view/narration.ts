import type { EventOf, SessionEvent } from '../../protocol/events';
import { describeProof } from '../../protocol/proof-text';
import type { Task } from '../../protocol/shapes';
import { toJson } from '../output';
import { renderCheck, renderFailure, renderSandbox } from './report';
import { renderTask } from './sessions';
import type { Style } from './style';
import { duration, indent, lastLines, oneLine } from './text';

/** These show through the events that they cause, unless they fail. */
const QUIET_VERBS = ['plan_tasks', 'add_task', 'update_task', 'ask_operator', 'finish'];
const OUTPUT_LINES = 4;
const LINE_COLUMNS = 160;

/** Turns a session's events into lines of progress. */
export class Narration {
  private tasks: readonly Task[] = [];

  constructor(private readonly style: Style) {}

  /** The lines for an event, or nothing if people need not see it. */
  tell(event: SessionEvent): string | undefined {
    const { style } = this;
    switch (event.kind) {
      case 'session.created':
        return `Session ${style.strong(event.name)} (${renderSandbox(event.sandbox, style)})`;
      case 'session.progress':
        return style.dim(event.text);
      case 'agent.reply':
        return event.text.trim() && indent(style.plain(event.text).trim(), style.dim('│ '));
      case 'instructions.added':
        return style.dim(oneLine(`Following ${event.paths.join(', ')}.`));
      case 'message.files':
        return style.dim(oneLine(`The agent is given ${event.files.map(({ name }) => name).join(', ')}.`));
      case 'agent.summarised':
        return style.dim('The oldest steps were summarised.');
      case 'agent.retrying':
      case 'agent.paused':
        return style.warning(oneLine(event.text));
      case 'tasks.changed':
        return this.tellTasks(event.tasks);
      case 'verb.started':
        return QUIET_VERBS.includes(event.verb) ? undefined : style.accent(describeCall(event));
      case 'verb.finished':
        return tellResult(event, style);
      case 'control.taken':
        return style.warning('A person has taken over. The agent waits.');
      case 'control.freed':
        return style.dim("The agent's command has ended. The terminal is free.");
      case 'control.returned':
        return style.dim('The agent has the terminal again.');
      case 'verification.started':
        return style.dim('Running the checks on a clean checkout.');
      case 'verification.finished':
        return event.accepted ? undefined : tellRefusal(event, style);
      case 'review.started':
        return style.dim(`${oneLine(event.model)} is reviewing the work.`);
      case 'base.merged':
        return event.conflicts.length > 0 ? style.warning(`Merging ${oneLine(event.name)} left conflicts.`) : undefined;
      case 'baseline.failed':
        return event.checks
          .map(
            ({ command, failure }) =>
              `${style.dim(`Before the work, ${oneLine(command)} fails:`)}\n${renderFailure(failure, style)}`,
          )
          .join('\n');
      case 'chat':
        return `${style.strong(event.by)}: ${oneLine(event.text)}`;
      case 'port.opened':
        return style.dim(`Port ${event.port} is listening in the sandbox.`);
      default:
        return tellNotice(event, style);
    }
  }

  private tellTasks(tasks: readonly Task[]): string {
    const before = new Map(this.tasks.map((task) => [task.id, task]));
    this.tasks = tasks;
    return tasks
      .filter(({ id, text, status }) => before.get(id)?.text !== text || before.get(id)?.status !== status)
      .map((task) => renderTask(task, this.style))
      .join('\n');
  }
}

/** Notices and warnings, which are shown even when steps are not. */
export function tellNotice(event: SessionEvent, style: Style): string | undefined {
  switch (event.kind) {
    case 'notice':
      return style[({ info: 'dim', warning: 'warning', error: 'bad' } as const)[event.level]](event.text);
    case 'check.unusable':
      return style.warning(oneLine(event.text));
    case 'network.decision':
      return event.allowed ? undefined : style.warning(oneLine(`Blocked ${event.host}:${event.port}: ${event.reason}`));
    case 'terminal.needs-input':
      return style.warning(
        `Waiting for input: ${oneLine(event.prompt, 80)} (answer with "sandporch attach" or "keys")`,
      );
    default:
      return undefined;
  }
}

export function describeCall({ verb, args }: EventOf<'verb.started'>): string {
  const { command, path, url, query, pattern, message } = (args ?? {}) as Record<string, unknown>;
  const subject = [command, url, query, pattern, path, message].find((value) => typeof value === 'string') ?? '';
  return oneLine(`${verb === 'run' ? '$' : verb} ${subject}`, LINE_COLUMNS);
}

function tellRefusal({ proof, checks, warnings }: EventOf<'verification.finished'>, style: Style): string {
  if (proof?.survivors?.length) return style.warning(`${describeProof(proof)} The agent may add tests for them.`);
  return [
    style.bad(`Not accepted. ${proof ? describeProof(proof) : ''}`),
    ...checks.map((check) => renderCheck({ ...check, failureBefore: undefined }, style)),
    ...warnings.map(({ message }) => style.warning(`! ${oneLine(message)}`)),
  ].join('\n');
}

function tellResult(
  { ok, verb, text, detail, durationMs }: EventOf<'verb.finished'>,
  style: Style,
): string | undefined {
  if (!ok) return `  ${style.bad(`✗ ${oneLine(`${verb}: ${text}`, 2 * LINE_COLUMNS)}`)}`;
  if (detail?.exitCode === undefined) return undefined;
  const took = duration(durationMs);
  if (detail.exitCode === 0) return `  ${style.good('✓')} ${style.dim(took)}`;
  const tail = lastLines(text, OUTPUT_LINES).map((line) => style.dim(`  │ ${oneLine(line, LINE_COLUMNS)}`));
  return [
    ...tail,
    `  ${style.bad(detail.timedOut ? '✗ timed out' : `✗ exit ${detail.exitCode}`)} ${style.dim(took)}`,
  ].join('\n');
}

/** One line of the log, for any kind of event. */
export function renderEvent({ seq, time, kind, ...fields }: SessionEvent, style: Style): string {
  const most = kind === 'chat' ? Infinity : 100;
  const details = Object.entries(fields).map(
    ([name, value]) => `${style.dim(`${name}=`)}${oneLine(toJson(value), most)}`,
  );
  const clock = new Date(time).toTimeString().slice(0, 8);
  return `${String(seq).padStart(4)}  ${style.dim(clock)}  ${style.accent(kind.padEnd(21))}  ${details.join(' ')}`.trimEnd();
}
