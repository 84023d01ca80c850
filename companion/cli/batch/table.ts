import { parse } from 'csv-parse/sync';
import { COMMENT } from './list';

const DELIMITERS = ['\t', ';', ',', '|'];
const HEADER_WITHIN_LINES = 20;

/** The headings that people and issue trackers use. The first of `task` that is there is the task. */
const COLUMNS = {
  task: ['task', 'tasks', 'prompt', 'title', 'summary', 'todo', 'to do', 'description', 'issue'],
  details: ['description', 'details', 'body'],
  name: ['name'],
  check: ['check', 'checks'],
  dir: ['dir', 'directory', 'folder'],
  done: ['done', 'status', 'state'],
};
const DONE = /^(done|closed|completed?|resolved|x|yes|true)$/i;

interface Header {
  delimiter: string;
  line: number;
  names: string[];
}

/** Whether the first line is a header with several columns, as in a sheet that was saved as text. */
export function startsWithHeader(text: string): boolean {
  const header = findHeader(text.trimStart(), 1);
  return header !== undefined && header.names.length > 1 && /[\t|]/.test(header.delimiter);
}

/** A spreadsheet's rows as tasks. */
export function readTable(text: string, note: (text: string) => void): Record<string, unknown>[] {
  const header = findHeader(text, HEADER_WITHIN_LINES);
  if (!header) return readColumn(text, 1);
  const { delimiter, line, names } = header;
  const body = text.split('\n').slice(line).join('\n');
  if (names.length === 1) return readColumn(body, line + 1, true);

  const indexOf = (column: keyof typeof COLUMNS): number =>
    names.indexOf(COLUMNS[column].find((name) => names.includes(name)) ?? '\n');
  const used = (Object.keys(COLUMNS) as (keyof typeof COLUMNS)[]).map(indexOf);
  const unused = names.filter((name, index) => name && !used.includes(index));
  if (unused.length > 0) note(`These columns are not used: ${unused.join(', ')}.`);
  const twice = names.find((name, index) => used.includes(index) && names.lastIndexOf(name) !== index);
  if (twice) throw new Error(`Two columns are named ${twice}. Rename one.`);

  let done = 0;
  const tasks = rowsOf(body, delimiter, line + 1).flatMap(({ cells, number }) => {
    const cell = (column: keyof typeof COLUMNS): string | undefined => cells[indexOf(column)] || undefined;
    const isRule = cells.every((one) => /^(:?-+:?)?$/.test(one));
    if (isRule || cell('task')?.toLowerCase() === names[indexOf('task')]) return [];
    if (cells.slice(names.length).some(Boolean))
      throw new Error(
        `Line ${number} has more cells than the header. Put quotes around text that holds "${delimiter}".`,
      );
    if (!cell('task')) throw new Error(`Line ${number} has no task. Write one, or delete the row.`);
    if (DONE.test(cell('done') ?? '')) return (done++, []);
    const task = [...new Set([cell('task'), cell('details')])].filter(Boolean).join('\n\n');
    return [{ task, name: cell('name'), check: cell('check'), dir: cell('dir') }];
  });
  if (done > 0) note(`Rows that are marked as done are not run: ${done}.`);
  return tasks;
}

/** A single column, in which a comma is part of the task. With no header, though, it could start another column. */
function readColumn(text: string, firstLine: number, hasHeader = false): { task: string }[] {
  if (!hasHeader) {
    const isTable = DELIMITERS.some((delimiter) => {
      const rows = leniently(() => rowsOf(text, delimiter, firstLine));
      return rows.length > 0 && rows.filter(({ cells }) => cells.filter(Boolean).length > 1).length > rows.length / 2;
    });
    if (isTable) throw new Error('No column is named "task". Add a header row, such as: task,name,check,dir');
  }
  return rowsOf(text.replace(/[,;\t]+$/gm, ''), '\0', firstLine).map(({ cells: [task = ''] }) => ({ task }));
}

function findHeader(text: string, withinLines: number): Header | undefined {
  const headers = text.split('\n', withinLines).flatMap((source, index) =>
    DELIMITERS.flatMap((delimiter) => {
      const cells = leniently(() => rowsOf(source, delimiter, 1))[0]?.cells ?? [];
      const names = cells.slice(0, cells.findLastIndex(Boolean) + 1).map((cell) => cell.toLowerCase());
      return names.some((name) => COLUMNS.task.includes(name)) ? [{ delimiter, line: index + 1, names }] : [];
    }),
  );
  // A title such as "Tasks" may stand above the real header.
  return headers.find(({ names }) => names.length > 1) ?? headers[0];
}

function rowsOf(text: string, delimiter: string, firstLine: number): { cells: string[]; number: number }[] {
  const options = { delimiter, info: true, ltrim: true, relax_column_count: true, relax_quotes: true };
  // The parser's line numbers are to be the file's.
  const rows = parse('\n'.repeat(firstLine - 1) + text, options) as unknown as {
    record: string[];
    info: { lines: number };
  }[];
  return rows
    .map(({ record, info }) => ({ cells: record.map((cell) => cell.trim()), number: info.lines }))
    .filter(({ cells: [first = '', ...rest] }) => rest.some(Boolean) || (first && !COMMENT.test(first)));
}

/** For trying a delimiter that may be the wrong one. */
function leniently<T>(read: () => T[]): T[] {
  try {
    return read();
  } catch {
    return [];
  }
}
