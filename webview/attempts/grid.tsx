import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import type { Cell, GridRow } from '../../companion/protocol/attempts';
import { CELL_LOOKS, isDisputed, letterOf, ROW_NOTES } from '../../companion/protocol/attempts-text';
import type { GroupStatus } from '../../companion/protocol/methods/attempts';
import type { Look } from '../../companion/protocol/phase-text';
import { Icon } from '../icon';
import { exactly } from '../text';
import { post } from './editor';

const CELL_ICONS: Record<Cell, Pick<Look, 'icon' | 'tone'>> = {
  passed: { icon: 'check', tone: 'good' },
  failed: { icon: 'close', tone: 'error' },
  cannotRun: { icon: 'question', tone: 'warning' },
  excluded: { icon: 'dash', tone: 'plain' },
};
const ROWS_AT_FIRST = 100;

/** Attempts against tests. The rows come with the disagreements first. */
export function Grid({ group }: { group: GroupStatus }): VNode {
  const [showsAll, setShowsAll] = useState(false);
  const rows = showsAll ? group.grid : group.grid.slice(0, ROWS_AT_FIRST);
  const parts = [
    { title: 'Where they disagree', rows: rows.filter(isDisputed) },
    { title: 'Where they agree', rows: rows.filter((row) => !isDisputed(row) && row.counts !== 'private') },
    { title: 'Not comparable', rows: rows.filter((row) => row.counts === 'private') },
  ];
  return (
    <div class="grid">
      <table aria-label="Each attempt against each test">
        {parts.map(
          ({ title, rows: some }) =>
            some.length > 0 && (
              <tbody key={title}>
                <tr class="heading">
                  <th scope="col">{title}</th>
                  {group.attempts.map(({ name, model }, at) => (
                    <th key={name} scope="col" title={`${name}: ${model}`}>
                      <span class="letter">{letterOf(at)}</span>
                    </th>
                  ))}
                </tr>
                {some.map((row, at) => (
                  <TestRow key={at} group={group} row={row} />
                ))}
              </tbody>
            ),
        )}
      </table>
      {rows.length < group.grid.length && (
        <button type="button" class="link" onClick={() => setShowsAll(true)}>
          Show all {group.grid.length} tests
        </button>
      )}
    </div>
  );
}

function TestRow({ group: { attempts }, row }: { group: GroupStatus; row: GridRow }): VNode {
  const { name, file: path, line, author, cells, messages, counts } = row;
  const session = attempts[author ?? cells.indexOf('passed')]?.session;
  const origin = author === undefined ? "the project's" : `by ${letterOf(author)}`;
  const open = session && path ? () => post({ type: 'openTest', session, path, line }) : undefined;
  return (
    <tr>
      <th scope="row">
        <button type="button" class={open && 'link'} disabled={!open} title={path && exactly(path)} onClick={open}>
          {exactly(name)}
        </button>{' '}
        <span class="caption">{[origin, ROW_NOTES[counts]].filter(Boolean).join(' · ')}</span>
      </th>
      {cells.map((cell, at) => (
        <td key={at} title={exactly(messages?.[at] ?? CELL_LOOKS[cell].label)}>
          <Icon {...CELL_ICONS[cell]} label={CELL_LOOKS[cell].label} />
        </td>
      ))}
    </tr>
  );
}
