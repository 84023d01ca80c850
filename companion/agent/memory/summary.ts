import type { Task } from '../../protocol/shapes';
import { describeTasks } from '../../verbs/tasks';
import type { Call } from '../models/types';
import { abridge, isFields, oneLine, paragraphs } from '../text';
import type { Result, Turn } from './turn';

const WRITING_VERBS = new Set(['write_file', 'append_file', 'edit_file']);
const MOST_LINES = 400;

export const NOTES_SHARE = 0.7;

/**
 * What remains of the turns that have left the context: the model's notes, beside a list of steps from the log,
 * which cannot turn a failure into a success.
 */
export class Summary {
  notes = '';
  private steps = 0;
  private readonly written = new Set<string>();
  private lines: string[] = [];

  add({ reply, results }: Turn): void {
    if (!reply) return;
    this.steps++;
    if (reply.text && !reply.plain) this.lines.push(`- You said: ${oneLine(reply.text, 200)}`);
    for (const call of reply.calls) {
      const result = results.get(call.id);
      const path = isFields(call.args) ? call.args.path : undefined;
      if (result?.ok && WRITING_VERBS.has(call.verb) && typeof path === 'string') this.written.add(oneLine(path, 200));
      else if (call.verb !== 'update_task') this.lines.push(`- ${describeCall(call)} → ${describeResult(result)}`);
    }
    if (this.lines.length > 2 * MOST_LINES) this.lines = this.lines.slice(-MOST_LINES);
  }

  /** The plan whole, and as much of the rest as fits in about `bytes`, the latest first. */
  text(tasks: Task[], bytes: number): string {
    const notes = bytes > 0 ? abridge(this.notes, bytes * NOTES_SHARE) : '';
    const left = bytes - Buffer.byteLength(notes);
    const files = latest([...this.written], left / 3).join(', ');
    const lines = latest(this.lines, left - Buffer.byteLength(files)).join('\n');
    return paragraphs(
      `[Sandporch] Your first ${this.steps} steps are summarised here to save room. Read a file again if you need it.`,
      notes && `Your own notes on them. Where they differ from the user's words above, the user's hold:\n${notes}`,
      files && `Files that you wrote: ${files}`,
      lines && `The last of those steps:\n${lines}`,
      tasks.length > 0 && `The task list when this was written:\n${describeTasks(tasks)}`,
    );
  }
}

export function describeCall({ verb, args }: Pick<Call, 'verb' | 'args'>): string {
  const fields = isFields(args) ? args : {};
  const subject = fields.command ?? fields.path ?? Object.values(fields).find((value) => typeof value === 'string');
  return oneLine(typeof subject === 'string' ? `${verb} ${subject}` : verb, 160);
}

function describeResult(result: Result | undefined): string {
  if (!result) return 'no result';
  if (!result.ok) return `failed: ${oneLine(result.text, 120)}`;
  if (result.exitCode === undefined) return 'ok';
  return result.exitCode === null ? 'did not end' : `exit code ${result.exitCode}`;
}

function latest(items: string[], bytes: number): string[] {
  let left = bytes;
  return items.slice(items.findLastIndex((item) => (left -= Buffer.byteLength(item) + 2) < 0) + 1);
}
