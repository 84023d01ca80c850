import { LIMITS } from '../../protocol/limits';
import { invocationsIn } from '../../system/invocations';
import { splitBlocks } from './blocks';
import type { WrittenCall } from './written-calls';

const LIST_ITEM = /^\s*(?:\d+[.)]|[-*])\s+(?:\[.\]\s+)?/;
const TASK_LINE = /^\W*(?:task\s*)?(\d+)\W+(?:is\s+)?(pending|in[_ ]progress|done|blocked|skipped)\b\W*(.*)$/i;
const CHECK_LINE = /^\s*(?:check|verify|verification):\s*(.*)$/im;
const KEY_LINE = /^(?:C-|Ctrl[-+])[a-z]$/i;
const UNCLOSED = 'Your last block has no closing ``` line, so it was not used. Send it whole.';
const UNCLOSED_IN_SHELL = ' End every quote, bracket and here-document before that line.';

export interface PlainReading {
  calls: WrittenCall[];
  /** Why the rest of the reply was not acted on. */
  problem?: string;
}

/** Turns the fenced blocks of a model that has no tools into the verbs that any other model would call. */
export function readPlain(text: string, hasPlan: boolean, isWindows = false): PlainReading {
  const { blocks, preamble } = splitBlocks(text, isWindows);
  const calls: WrittenCall[] = [];
  const listed = preamble.filter((line) => /^\s*\d+[.)]\s+\S/.test(line));
  if (!hasPlan && listed.length > 0 && !blocks.some(({ label }) => label === 'plan')) calls.push(planFrom(listed));

  for (const { label, lines, isClosed, isShell } of blocks) {
    if (!isClosed) return { calls, problem: UNCLOSED + (isShell ? UNCLOSED_IN_SHELL : '') };
    const body = lines.join('\n').trim();
    if (label === 'plan') calls.push(planFrom(lines));
    if (label === 'ask') calls.push({ verb: 'ask_operator', args: { question: body } });
    if (label === 'answer' || label === 'answer_command') {
      calls.push({ verb: 'answer_command', args: KEY_LINE.test(body) ? { keys: [body] } : { text: body } });
    }
    if (label === 'tasks') calls.push(...lines.flatMap(updateFrom));
    if (label === 'finish') {
      const verification = CHECK_LINE.exec(body)?.[1]?.replace(/^`(.*)`$/, '$1');
      calls.push({ verb: 'finish', args: { summary: body.replace(CHECK_LINE, '').trim(), verification } });
    }
    if (!isShell || !body) continue;
    const problem = calls.some(({ verb }) => verb === 'run')
      ? 'Only your first shell block was used, and nothing from the second on. Send one in each reply.'
      : excessOf(body);
    if (problem) return { calls, problem };
    calls.push({ verb: 'run', args: { command: body } });
  }
  return { calls };
}

function excessOf(script: string): string | undefined {
  const { plainBlockBytes, plainBlockCommands } = LIMITS;
  const commands = Buffer.byteLength(script) <= plainBlockBytes ? invocationsIn(script) : undefined;
  if (commands && commands.length <= plainBlockCommands) return undefined;
  return (
    `That shell block was not run: one may hold at most ${plainBlockCommands} commands and ` +
    `${plainBlockBytes / 1024} KB. Split it over several replies.`
  );
}

function planFrom(lines: string[]): WrittenCall {
  return {
    verb: 'plan_tasks',
    args: { tasks: lines.map((line) => line.replace(LIST_ITEM, '').trim()).filter(Boolean) },
  };
}

function updateFrom(line: string): WrittenCall[] {
  const [, id, status, note] = TASK_LINE.exec(line) ?? [];
  if (!status) return [];
  const args = { id: Number(id), status: status.toLowerCase().replace(' ', '_'), note: note || undefined };
  return [{ verb: 'update_task', args }];
}
