import type { Command } from 'commander';
import { describeBusyKeyboard } from '../../protocol/person-edits';
import { callerEnvironment, type Client, follow } from '../../client';
import { SandporchError } from '../../protocol/errors';
import { printable } from '../../protocol/report-text';
import { examples, sessionCommand } from '../arguments';
import { addAttachFlag, readAttachments } from '../attachments';
import type { Cli } from '../cli';
import { textOrInput } from '../input';
import { Progress } from '../progress';
import { choiceFor } from '../prompts';
import { addModelFlags, modelChoice, type ModelFlags } from '../session-flags';
import { EXIT_STATUS, renderReport } from '../view/report';

const RECEIPTS = {
  task: 'The agent has the task.',
  note: 'The agent will read that at its next step.',
  answer: 'That answers the open question.',
  chat: '',
};

interface SayFlags {
  wait?: boolean;
  attach?: string[];
}

export function addConversationCommands(program: Command, cli: Cli): void {
  addAttachFlag(sessionCommand(program, 'say'))
    .description('steer the agent, ask it something or give it a task; in a room, chat')
    .argument('<text...>', 'your message, or - to read it from standard input')
    .option('--wait', 'show the work until the agent stops, then print the report and exit as "run" does')
    .addHelpText(
      'after',
      examples(
        'say fix "Keep the old name as an alias"',
        'say fix "Now add a test" --wait',
        'say fix "Why did you change the parser?"',
        'say fix "/ai !Add a test"',
      ),
    )
    .action(async (session: string, words: string[], flags: SayFlags) =>
      say(cli, session, await textOrInput(words.join(' ')), flags),
    );

  sessionCommand(program, 'answer')
    .description('answer the question or approval that a session waits on')
    .argument('<answer...>', 'words, or one of the choices that "status" shows')
    .option('--id <id>', 'answer only this question, so that a repeat cannot answer the next one')
    .addHelpText('after', examples('answer fix yes', 'answer fix "Use the staging database"'))
    .action(async (session: string, words: string[], flags: { id?: string }) => {
      const text = await textOrInput(words.join(' '));
      const { questions } = await cli.request('session.status', { session });
      const question = questions.find(({ id }) => id === (flags.id ?? id));
      const answer = (question?.choices && choiceFor(question.choices, text.trim())) ?? text;
      const done = await cli.request('session.answer', { session, id: flags.id ?? question?.id ?? '', answer });
      cli.out.result(done, (style) => style.plain(`Answered: ${question?.subject ?? question?.text}`));
    });

  sessionCommand(program, 'takeover')
    .description('hold the agent at its next step, so that you can work')
    .addHelpText('after', examples('takeover fix'))
    .action(async (session: string) => {
      const held = await cli.request('session.takeover', { session });
      const busy = held.command === undefined ? '' : `\n${describeBusyKeyboard(held.command)}`;
      cli.out.result(held, (style) => style.plain(`The agent waits until "sandporch handback ${session}".${busy}`));
    });

  sessionCommand(program, 'handback')
    .description('let the agent go on, and tell it what you did')
    .addHelpText('after', examples('handback fix'))
    .action(async (session: string) => {
      cli.out.result(await cli.request('session.handback', { session }), () => 'The agent goes on.');
    });

  addModelFlags(sessionCommand(program, 'model'))
    .description("change a session's model, from its next step")
    .argument('<provider/name>', 'see "sandporch models"')
    .option('--chat', 'change the model that answers questions instead')
    .addHelpText('after', examples('model fix ollama/qwen3:8b'))
    .action(async (session: string, id: string, flags: ModelFlags & { chat?: boolean }) => {
      const model = modelChoice(id, flags);
      const role = flags.chat ? 'chat' : 'task';
      await cli.request('session.setModel', { session, role, model, env: callerEnvironment() });
      cli.out.result({ role, model: model.id }, (style) => `The ${role} model is now ${style.strong(model.id)}.`);
    });
}

async function say(cli: Cli, session: string, text: string, { wait, attach }: SayFlags): Promise<void> {
  if (!text.trim()) throw new SandporchError('usage', 'The message is empty. Say something.');
  const attachments = readAttachments(attach);
  const client = await cli.client();
  if (wait && cli.out.interactive) await client.request('session.attend', { session });
  const said = await client.request('session.say', { session, text, attachments, env: callerEnvironment() });
  const { seq, intent } = said;
  if (intent === 'note' && (await client.request('session.status', { session })).questions.length > 0)
    cli.out.note(`That approves nothing. The session still waits: use "sandporch answer ${session}".`, 'warning');
  if (intent === 'note' && (await client.request('session.status', { session })).model === undefined) {
    return cli.out.result(said, () => "That is in the session's log. No agent of its own is there to read it.");
  }
  if (wait && intent !== 'question' && intent !== 'chat') return awaitReport(cli, client, session, seq);
  if (intent !== 'question') return cli.out.result(said, () => RECEIPTS[intent]);
  if (cli.out.json && !wait) return cli.out.result(said);
  const answer = await followAnswer(client, session, seq, (more) => cli.out.json || cli.out.data(printable(more)));
  cli.out.result({ ...said, answer });
}

/** Ctrl-C ends only the wait. The agent goes on. */
async function awaitReport(cli: Cli, client: Client, given: string, since: number): Promise<void> {
  const { session } = await client.request('session.status', { session: given });
  const progress = new Progress(client, cli.out, { session, since, showsSteps: !cli.out.json || cli.out.interactive });
  try {
    const { lastSeq } = await client.request('session.wait', { session, until: 'settled' });
    await progress.finish(lastSeq);
  } finally {
    await progress.finish();
  }
  const report = await client.request('session.report', { session });
  process.exitCode = EXIT_STATUS[report.outcome];
  cli.out.result(report, (style) => `\n${renderReport(report, style)}`);
}

async function followAnswer(
  client: Client,
  session: string,
  since: number,
  show: (text: string) => unknown,
): Promise<string> {
  let shown = '';
  for await (const updates of follow(client, session, since)) {
    for (const update of updates) {
      if ('live' in update) {
        if (update.live !== 'answer') continue;
        shown += update.text;
        show(update.text);
      } else if (update.kind === 'agent.answer' || (update.kind === 'chat' && update.replyTo === since)) {
        if ('failed' in update && update.failed) throw new SandporchError('model', update.text);
        // The first words may have gone by before this began to listen.
        const start = shown.trim();
        const rest = update.text.startsWith(start) ? update.text.slice(shown.trimStart().length) : `\n${update.text}`;
        show(`${rest}\n`);
        return update.text;
      } else if (update.kind === 'notice' && update.level === 'error') {
        throw new SandporchError('model', update.text);
      } else if (update.kind === 'session.ended') {
        throw new SandporchError('ended', 'The session ended before it answered. Ask again.');
      }
    }
  }
  throw new SandporchError('failed', 'The connection was lost before the answer came. Ask again.');
}
