import type { VNode } from 'preact';
import { useMemo, useState } from 'preact/hooks';
import type { NoteRow, Row } from '../companion/protocol/panel';
import { taskLook } from '../companion/protocol/phase-text';
import { countOf } from '../companion/protocol/report-text';
import { Markdown, TypedText } from './markdown';
import { Icon } from './icon';
import { Fold, Output } from './parts';
import { Step } from './step';
import { run, useStore } from './store';

/** Neighbouring rows of one task, or of none. */
interface Group {
  task?: Row['task'];
  rows: Row[];
}

export function Timeline({ rows }: { rows: Row[] }): VNode {
  const groups: Group[] = [];
  for (const row of rows) {
    const last = groups.at(-1);
    if (last && last.task?.id === row.task?.id && last.task?.text === row.task?.text) last.rows.push(row);
    else groups.push({ task: row.task, rows: [row] });
  }
  return (
    <>
      {groups.map((group) => (
        <GroupView key={group.rows[0]!.id} {...group} />
      ))}
    </>
  );
}

function GroupView({ task, rows }: Group): VNode {
  const [open, setOpen] = useState(true);
  const content = rows.map((row) => <RowView key={row.id} row={row} />);
  if (!task) return <>{content}</>;
  return (
    <section class="task">
      <h2>
        <button type="button" class="toggle" aria-expanded={open} onClick={() => setOpen(!open)}>
          <TaskIcon {...task} />
          <span>{task.text}</span>
          {!open && <span class="facts">{countOf(rows.filter(({ kind }) => kind === 'step').length, 'step')}</span>}
          <Icon icon={open ? 'chevron-down' : 'chevron-right'} />
        </button>
      </h2>
      {open && <div class="task-rows">{content}</div>}
    </section>
  );
}

function TaskIcon({ text }: { text: string }): VNode {
  const status = useStore(({ state }) => state?.tasks.find((task) => task.text === text)?.status);
  const working = useStore(({ state }) => state?.state === 'working');
  // A task that a later plan replaced has no status any more.
  return status ? <Icon {...taskLook(status, working)} /> : <Icon icon="circle-small-filled" />;
}

/** A row is drawn again only when the extension sends it again. */
function RowView({ row }: { row: Row }): VNode {
  return useMemo(() => draw(row), [row]);
}

function draw(row: Row): VNode {
  switch (row.kind) {
    case 'person':
      return (
        <div class={`person${row.isOwn ? '' : ' other'}${row.mentionsYou ? ' mention' : ''}`}>
          <span class={row.isOwn ? 'unseen' : 'author'}>{row.isOwn ? 'You:' : row.by}</span>
          {row.isAgent ? <Markdown text={row.text} /> : <TypedText text={row.text} />}
        </div>
      );
    case 'agent':
      return <Markdown text={row.text} />;
    case 'plan':
      return (
        <div class="note">
          <Fold
            summary={
              <>
                <Icon icon="checklist" />
                <span>Planned {countOf(row.tasks.length, 'task')}</span>
              </>
            }
          >
            <ol class="plan">
              {row.tasks.map((text) => (
                <li>{text}</li>
              ))}
            </ol>
          </Fold>
        </div>
      );
    case 'step':
      return <Step row={row} />;
    case 'note':
      return <Note {...row} />;
  }
}

function Note({ icon, tone, text, detail, undoTo }: NoteRow): VNode {
  const words = (
    <>
      <Icon icon={icon} tone={tone} />
      <span>{text}</span>
    </>
  );
  return (
    <div class={`note note-${tone}`}>
      {detail ? (
        <Fold summary={words}>
          <Output text={detail.trimEnd()} />
        </Fold>
      ) : (
        <div class="words">
          {words}
          {undoTo !== undefined && (
            <button type="button" class="link" onClick={run('rewind', { to: undoTo })}>
              Undo
            </button>
          )}
        </div>
      )}
    </div>
  );
}

/** The model's words as they arrive. */
export function LiveWords({ of }: { of: 'reply' | 'answer' }): VNode | null {
  const text = useStore(({ live }) => live[of]);
  const isAwaited = useStore(({ state }) => of === 'answer' && state?.isReplying);
  if (text.trim()) return <Markdown text={text} />;
  return isAwaited ? (
    <div class="note words">
      <Icon icon="loading" tone="busy" />
      <span>Waiting for the model's reply…</span>
    </div>
  ) : null;
}
