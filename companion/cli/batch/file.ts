import { readFileSync, statSync } from 'node:fs';
import { dirname, extname, resolve } from 'node:path';
import { parse as parseJsonc, type ParseError, printParseErrorCode } from 'jsonc-parser';
import { messageOf, SandporchError } from '../../protocol/errors';
import { LIMITS } from '../../protocol/limits';
import { readList } from './list';
import { readTable, startsWithHeader } from './table';

export interface BatchTask {
  task: string;
  name?: string;
  /** Beside those of the command line and the settings. */
  checks: string[];
  /** Absolute. */
  dir?: string;
}

/** Stands for a # while YAML is parsed. */
const HASH = '\ue023';
const FIELDS = ['task', 'name', 'check', 'checks', 'dir'];

/** A list in JSON or YAML, a spreadsheet's CSV, or a typed list. `note` hears what is left out. The whole file is checked before any task starts. */
export async function readBatch(file: string, note: (text: string) => void = () => undefined): Promise<BatchTask[]> {
  try {
    const stats = statSync(file);
    if (!stats.isFile() || stats.size > LIMITS.batchFileBytes)
      throw new Error(`It must be a file of at most ${LIMITS.batchFileBytes >> 20} MB.`);
    const extension = extname(file).toLowerCase();
    if (/^\.(xlsx?|ods|numbers)$/.test(extension)) throw new Error('Save the sheet as CSV, and name that file.');
    const parsed = await parse(decode(readFileSync(file)), extension, note);
    const entries = Array.isArray(parsed) ? parsed : (Object(parsed) as { tasks?: unknown }).tasks;
    if (!Array.isArray(entries) || entries.length === 0)
      throw new Error('It holds no tasks. Write a list of them, or one a line.');
    if (entries.length > LIMITS.batchTasks) throw new Error(`It holds more than ${LIMITS.batchTasks} tasks. Split it.`);
    const tasks = entries.map((entry, index) => taskFrom(entry, index + 1, dirname(file)));
    const names = new Set<string>();
    const twice = tasks.find(({ name }) => name !== undefined && names.size === names.add(name).size);
    if (twice) throw new Error(`Two tasks are named ${twice.name}. Rename one.`);
    return tasks;
  } catch (error) {
    throw new SandporchError('usage', `${file}: ${messageOf(error)}`);
  }
}

function decode(bytes: Buffer): string {
  const encoding = { fffe: 'utf-16le', feff: 'utf-16be' }[bytes.toString('hex', 0, 2)] ?? 'utf-8';
  try {
    return new TextDecoder(encoding, { fatal: true }).decode(bytes).replace(/\r\n?/g, '\n');
  } catch {
    throw new Error('It is not UTF-8. Save it as that.');
  }
}

async function parse(text: string, extension: string, note: (text: string) => void): Promise<unknown> {
  if (/^\.ya?ml$/.test(extension)) return fromYaml(text);
  if (/^\.json[c5]?$/.test(extension)) return fromJson(text, 1);
  if (/^\.[ct]sv$/.test(extension) || startsWithHeader(text)) return readTable(text, note);
  const isJsonLines = extension === '.jsonl';
  return readList(text, note).map(({ number, text: line }) =>
    isJsonLines || /^\{\s*"/.test(line) ? fromJson(line, number) : line,
  );
}

/** To YAML, "Fix issue #123" ends at the #. So a # that follows unquoted text is a comment only before a word. */
async function fromYaml(text: string): Promise<unknown> {
  const { CST, Lexer, parseDocument } = await import('yaml');
  let source = '';
  let continuesText = false;
  let isScalar = false;
  for (const token of new Lexer().lex(text)) {
    const type: string | null = isScalar ? 'plain' : CST.tokenType(token);
    isScalar = type === 'scalar';
    if (isScalar || type === 'doc-mode' || type === 'flow-error-end') continue;
    const isText = type === 'comment' && continuesText && /^#(\S| ?\d)/.test(token);
    source += isText ? token.replace(/#(?=\S| ?\d)/g, HASH) : token;
    if (type !== 'space') continuesText = type === 'plain' || type === 'seq-item-ind' || type === 'map-value-ind';
  }
  // Every value stays text, so that a check such as `true` or a name such as 1.10 is not turned into something else.
  const document = parseDocument(source, { schema: 'failsafe' });
  if (document.errors[0]) throw new Error(`${document.errors[0].message.replace(/:?\n.*/s, '')}. Mend it.`);
  return document.toJS({ reviver: (_key, value) => (typeof value === 'string' ? value.replaceAll(HASH, '#') : value) });
}

function fromJson(text: string, firstLine: number): unknown {
  const errors: ParseError[] = [];
  const value: unknown = parseJsonc(text, errors, { allowTrailingComma: true, allowEmptyContent: true });
  const [first] = errors;
  if (!first) return value;
  const line = firstLine + text.slice(0, first.offset).split('\n').length - 1;
  throw new Error(`Line ${line} is not JSON (${printParseErrorCode(first.error)}). Mend it.`);
}

function taskFrom(entry: unknown, number: number, base: string): BatchTask {
  const fields = (typeof entry === 'string' ? { task: entry } : Object(entry)) as Record<string, unknown>;
  const wrong = (what: string): Error => new Error(`Task ${number} ${what}.`);
  const unknown = Object.keys(fields).find((key) => !FIELDS.includes(key));
  if (unknown !== undefined)
    throw wrong(
      `has the field ${JSON.stringify(unknown)}. Use ${FIELDS.join(', ')}, and quote a task that has a colon`,
    );
  const text = (key: string, value: unknown): string => {
    if (typeof value !== 'string' || !value.trim()) throw wrong(`needs text for its "${key}"`);
    return value.trim();
  };
  const { task, name, check = [], checks = [], dir } = fields;
  return {
    task: text('task', task),
    name: name ? text('name', name) : undefined,
    checks: [check, checks].flat().map((command) => text('check', command)),
    dir: dir ? resolve(base, text('dir', dir)) : undefined,
  };
}
