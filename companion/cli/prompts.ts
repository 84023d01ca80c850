import { setTimeout as sleep } from 'node:timers/promises';
import type { Question } from '../protocol/shapes';
import type { Output } from './output';
import { renderQuestion } from './view/sessions';
import { styleFor } from './view/style';

/** Long enough to read the lines that the terminal holds already. */
const TYPE_AHEAD_MS = 50;

/** One line from the person. Undefined at the end of input, or on `signal`. */
async function readLine(out: Output, prompt: string, signal?: AbortSignal): Promise<string | undefined> {
  const { createInterface } = await import('node:readline');
  if (process.stdin.readableEnded || signal?.aborted) return undefined;
  out.stderr.write(prompt);
  // The terminal's own line editing is left on, so that Ctrl-C stays a signal.
  const lines = createInterface({ input: process.stdin, terminal: false, signal });
  const line = await new Promise<string | undefined>((resolve) => {
    lines.once('line', resolve);
    for (const ending of ['close', 'error']) lines.once(ending, () => resolve(undefined));
  });
  lines.close();
  if (line === undefined) out.stderr.write('\n');
  return line?.trim();
}

/** What was typed before a question appeared is no answer to it. */
async function discardTypeAhead(): Promise<void> {
  process.stdin.resume();
  await sleep(TYPE_AHEAD_MS);
  process.stdin.pause();
}

/** One line that is not shown as it is typed. */
export async function askHidden(out: Output, prompt: string): Promise<string> {
  const { createInterface } = await import('node:readline');
  out.stderr.write(prompt);
  // With a terminal and no output, nothing is echoed.
  const lines = createInterface({ input: process.stdin, terminal: true });
  const line = await new Promise<string>((resolve) => lines.once('line', resolve).once('close', () => resolve('')));
  lines.close();
  out.stderr.write('\n');
  return line;
}

/** With `defaultsToYes`, Enter alone says yes. */
export async function confirm(out: Output, question: string, defaultsToYes = false): Promise<boolean> {
  const line = await readLine(out, `${styleFor(2).strong(question)} ${defaultsToYes ? '[Y/n]' : '[y/N]'} `);
  return line === '' ? defaultsToYes : /^y(es)?$/i.test(line ?? '');
}

/** Asks until there is an answer. No choice is the default, so that a stray Enter approves nothing. */
export async function askQuestion(out: Output, question: Question, signal: AbortSignal): Promise<string | undefined> {
  const { choices } = question;
  if (choices && process.stdin.isTTY) await discardTypeAhead();
  out.stderr.write(`${renderQuestion(question, styleFor(2))}\n`);
  for (;;) {
    const line = await readLine(out, choices ? `Choose 1-${choices.length}: ` : 'Your answer: ', signal);
    if (line === undefined) return signal.aborted ? undefined : (choices?.at(-1)?.id ?? 'I have no answer.');
    const answer = choices ? choiceFor(choices, line) : line;
    if (answer) return answer;
  }
}

/** The id of the choice that was typed: by number, by id, or as yes or no. */
export function choiceFor(choices: NonNullable<Question['choices']>, typed: string): string | undefined {
  const word = typed.toLowerCase();
  const named = choices.find(({ id }, index) => word === id.toLowerCase() || word === `${index + 1}`);
  if (named) return named.id;
  if (/^y(es)?$/.test(word)) return choices[0]?.id;
  return /^no?$/.test(word) ? choices.at(-1)?.id : undefined;
}
