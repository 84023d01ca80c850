import type { SessionStatus } from '../../protocol/methods/session';
import { describeRoom } from '../../protocol/phase-text';
import type { Question, Task } from '../../protocol/shapes';
import { OUTCOME_TONES, renderSandbox } from './report';
import type { Style, Tone } from './style';
import { duration, indent, oneLine, table } from './text';
import { describeCost } from '../../protocol/report-text';

const TASK_MARKS: Record<Task['status'], [string, Tone]> = {
  pending: ['○', 'dim'],
  in_progress: ['●', 'accent'],
  done: ['✓', 'good'],
  blocked: ['!', 'bad'],
  skipped: ['–', 'dim'],
};

export function renderSessions(sessions: readonly SessionStatus[], style: Style): string {
  if (sessions.length === 0) return 'There are no sessions. Start one with: sandporch run "TASK"';
  const showsCost = sessions.some(({ usage }) => usage.costUsd);
  const rows = sessions.map((status) => [
    style.strong(status.name),
    renderState(status, style),
    renderSandbox(status.sandbox, style),
    duration(Math.max(1000, Date.now() - Date.parse(status.createdAt))),
    ...(showsCost ? [renderCost(status)] : []),
    oneLine(status.root.split('/').at(-1) ?? '', 24),
    oneLine(status.task ?? '', 40),
  ]);
  return table([
    ['NAME', 'STATE', 'SANDBOX', 'AGE', ...(showsCost ? ['COST'] : []), 'PROJECT', 'TASK'].map(style.dim),
    ...rows,
  ]);
}

export function renderStatus(status: SessionStatus, style: Style): string {
  const rows = {
    Session: `${style.strong(status.name)} ${style.dim(`(${status.session})`)}`,
    State: renderState(status, style),
    Setup: oneLine(status.setupFailure?.split('\n', 1)[0] ?? '', 200),
    Sandbox: renderSandbox(status.sandbox, style),
    Folder: oneLine(status.dir),
    Branch: style.accent(status.branch),
    Model: oneLine(status.model ?? ''),
    Cost: renderCost(status),
    Task: oneLine(status.task ?? '', 200),
    Plan: status.tasks.map((task) => renderTask(task, style)).join('\n'),
    Ports: status.ports.map(({ port, hostPort }) => (hostPort ? `${port} → 127.0.0.1:${hostPort}` : port)).join('\n'),
  };
  return [
    table(Object.entries(rows).flatMap(([label, text]) => (text ? [[style.dim(label), text]] : []))),
    ...status.questions.map((question) => renderQuestion(question, style)),
    ...(status.questions.length > 0 ? [style.dim(`Answer with: sandporch answer ${status.name} ANSWER`)] : []),
  ].join('\n\n');
}

export function renderTask({ id, text, status, note }: Task, style: Style): string {
  const [mark, tone] = TASK_MARKS[status];
  return `${style[tone](mark)} ${id}. ${oneLine(text)}${note ? style.dim(` (${oneLine(note)})`) : ''}`;
}

export function renderQuestion({ id, text, subject, choices = [] }: Question, style: Style): string {
  const options = choices.map(({ id, label }, index) => [
    style.strong(`${index + 1}`),
    style.accent(id),
    oneLine(label),
  ]);
  return [
    `${style.warning('?')} ${indent(style.strong(text)).trimStart()} ${style.dim(`(id ${id})`)}`,
    subject && indent(style.plain(showHidden(subject)), style.dim('  │ ')),
    options.length > 0 && indent(table(options)),
  ]
    .filter(Boolean)
    .join('\n');
}

/** What is approved must be shown whole, so here control characters are spelt out, not dropped. */
function showHidden(text: string): string {
  return text.replace(/(?![\n\t])[\p{Cc}\p{Cf}]/gu, (character) => `\\u{${character.codePointAt(0)?.toString(16)}}`);
}

function renderCost({ usage }: SessionStatus): string {
  return usage.costUsd === undefined ? '' : describeCost(usage.costUsd);
}

function renderState({ state, outcome, room }: SessionStatus, style: Style): string {
  const phase = state === 'waiting' ? style.warning('waiting for you') : state;
  return [phase, outcome && style[OUTCOME_TONES[outcome]](outcome), room && describeRoom(room)]
    .filter(Boolean)
    .join(', ');
}
