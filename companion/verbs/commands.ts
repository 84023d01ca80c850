import { z } from 'zod';
import { LIMITS } from '../protocol/limits';
import type { PaneReport } from '../terminal';
import { onlyReadsHistory } from './guards/history-reads';
import { inTmuxSpelling, Keys, typedText } from './keys';
import { defineVerb, type VerbOutcome } from './verb';

/** `prompt` and `job` are there only while the command waits for input. */
type CommandResult = PaneReport & { waitingForInput?: true };

const Job = z.int().optional().describe('Default: the latest');

const run = defineVerb({
  name: 'run',
  description:
    'Run a bash command. Each starts afresh at the project root: cd and variables do not carry over. ' +
    'End it with & to leave a server running.',
  windowsDescription:
    'Run a PowerShell command on Windows. Each starts afresh at the project root: cd and variables do not carry over. ' +
    'Use Start-Process -NoNewWindow to leave a server running.',
  schema: z.object({
    command: z.string(),
    timeout_s: z
      .number()
      .positive()
      .max(LIMITS.commandMaxSeconds)
      .optional()
      .describe(`Default ${LIMITS.commandDefaultSeconds}`),
    root: z.boolean().optional().describe('As root, where the session allows it'),
  }),
  right: 'run',
  needs: ['terminals', 'root'],
  essential: true,
  commandOf: ({ command }) => command,
  onlyReads: ({ command, root }) => !root && onlyReadsHistory(command),
  async handler({ command, timeout_s: seconds = LIMITS.commandDefaultSeconds, root }, context) {
    const { by, isAgent, signal } = context;
    const { main } = context.terminals;
    const request = {
      command,
      by,
      signal,
      input: context.input,
      timeoutMs: seconds * 1000,
      onOutput: context.showOutput,
    };
    // Root's guest lasts only for the call, so its command cannot be left waiting.
    const report = await (root
      ? context.root.use((guest) => main.run({ ...request, guest, noInput: isAgent }))
      : main.run({ ...request, canAnswer: isAgent }));
    return outcomeOf(report, `Timed out after ${seconds} s`, context.state().windows);
  },
});

const answerCommand = defineVerb({
  name: 'answer_command',
  description: 'Answer a command that waits for input, and wait for it. With no text or keys, only wait.',
  schema: z.object({ text: z.string().optional().describe('Enter follows it, unless keys do'), keys: Keys, job: Job }),
  right: 'run',
  needs: ['terminals'],
  commandOf: typedText,
  async handler({ text, keys, job }, context) {
    const { main } = context.terminals;
    const needsEnter = text !== undefined && !keys?.length && !/[\r\n]$/.test(text);
    const typing = inTmuxSpelling({ text, keys: needsEnter ? ['Enter'] : keys });
    return outcomeOf(
      await main.answer(job, typing, { signal: context.signal, onOutput: context.showOutput }),
      'Timed out',
      context.state().windows,
    );
  },
});

const readOutput = defineVerb({
  name: 'read_output',
  description: 'Read what a background job has printed since you last looked.',
  schema: z.object({ job: Job, stop: z.boolean().optional().describe('Then end the job') }),
  right: 'run',
  needs: ['terminals'],
  async handler({ job, stop = false }, context) {
    const result = await context.terminals.main.laterOutput(job, stop);
    const state = `[Job ${result.job} ${result.running ? 'is still running' : 'has ended'}.]`;
    return { result, text: `${result.output.trimEnd() || '(no new output)'}\n${state}` };
  },
});

function outcomeOf(
  { job, prompt, ...result }: PaneReport,
  timedOutWords: string,
  isWindows = false,
): VerbOutcome<CommandResult> {
  const { exitCode, timedOut } = result;
  const output = result.output.trimEnd() || '(no output)';
  if (prompt !== undefined) {
    return {
      result: { ...result, waitingForInput: true, prompt, job },
      text: `${output}\n[Still running as job ${job}, and it seems to be waiting for input. Reply with answer_command, or interrupt it there with keys ["C-c"].]`,
    };
  }
  const status = timedOut
    ? `[${timedOutWords}, and was ended with all that it started. Raise timeout_s, or ${isWindows ? 'use Start-Process -NoNewWindow' : 'end the command with &'} if it is a server.]`
    : `[exit code ${exitCode}]`;
  const background =
    job === undefined ? '' : `\n[Job ${job} goes on in the background. read_output shows what it prints.]`;
  return { result, text: `${output}\n${status}${background}`, detail: { exitCode, timedOut } };
}

export const commandVerbs = [run, answerCommand, readOutput];
