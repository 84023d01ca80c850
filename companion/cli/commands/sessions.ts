import { once } from 'node:events';
import { resolve } from 'node:path';
import { type Command, Option } from 'commander';
import { callerEnvironment } from '../../client';
import { toFailure } from '../../protocol/errors';
import { examples, sessionCommand, wholeNumber } from '../arguments';
import type { Cli } from '../cli';
import { Progress } from '../progress';
import { requireSetUp } from '../project-settings';
import { confirm } from '../prompts';
import { renderEvent } from '../view/narration';
import { renderReport, renderSandbox } from '../view/report';
import { renderSessions, renderStatus } from '../view/sessions';
import { addLimitFlags, type LimitFlags, limitsFrom } from '../session-flags';

interface EventFlags {
  since?: number;
  wait?: boolean;
  follow?: boolean;
}

export function addSessionCommands(program: Command, cli: Cli): void {
  program
    .command('list')
    .description('list the sessions')
    .addHelpText('after', examples('list'))
    .action(async () => {
      const sessions = await cli.request('session.list', {});
      cli.out.result(sessions, (style) => renderSessions(sessions, style));
    });

  sessionCommand(program, 'status')
    .description("show a session's state, plan and open questions")
    .addHelpText('after', examples('status fix'))
    .action(async (session: string) => {
      const status = await cli.request('session.status', { session });
      cli.out.result(status, (style) => renderStatus(status, style));
    });

  sessionCommand(program, 'events')
    .description("print a session's log, one event a line")
    .option('--since <number>', 'only the events after this one', wholeNumber(0))
    .option('--wait', 'if there are none yet, wait for the next')
    .addOption(new Option('--follow', 'keep printing until the session ends').conflicts('wait'))
    .addHelpText('after', examples('events fix --follow', 'events fix --since 40 --wait --json'))
    .action((session: string, flags: EventFlags) => printEvents(cli, session, flags));

  sessionCommand(program, 'stop')
    .description('save the work, close the session and print its report')
    .addHelpText('after', examples('stop fix'))
    .action(async (session: string) => {
      const report = await cli.request('session.stop', { session });
      if (report.warnings.some(({ code }) => code === 'not-saved')) process.exitCode = 1;
      cli.out.result(report, (style) => renderReport(report, style));
    });

  addLimitFlags(sessionCommand(program, 'resume'))
    .description('reopen an ended session with its files and conversation, under the present settings')
    .addHelpText('after', examples('resume fix', 'resume fix --max-cost 5'))
    .action((session: string, flags: LimitFlags) => resume(cli, session, flags));

  sessionCommand(program, 'relocate')
    .description("tell a session where its project's folder has moved to")
    .option('--dir <dir>', "the project's new folder (default: here)")
    .addHelpText('after', examples('relocate fix --dir ~/code/shop'))
    .action(async (session: string, { dir = '.' }: { dir?: string }) => {
      const status = await cli.request('session.relocate', { session, dir: resolve(dir), env: callerEnvironment() });
      cli.out.result(
        status,
        (style) => `Session ${style.strong(status.name)} now works on ${style.plain(status.root)}.`,
      );
    });

  sessionCommand(program, 'remove')
    .description('delete a session; its branch in your repository stays')
    .option('--force', 'also if it holds work that is saved nowhere else')
    .addHelpText('after', examples('remove fix'))
    .action((session: string, { force }: { force?: boolean }) => remove(cli, session, force));
}

async function printEvents(cli: Cli, given: string, { since = 0, wait, follow }: EventFlags): Promise<void> {
  const client = await cli.client();
  // A prefix could become ambiguous while this waits.
  const { session } = await client.request('session.status', { session: given });
  let end = Infinity;
  while (since < end) {
    const page = await client.request('session.events', { session, since, wait: wait || follow });
    for (const event of page.events) cli.out.result(event, (style) => renderEvent(event, style));
    if (cli.out.stdout.writableNeedDrain) await once(cli.out.stdout, 'drain');
    if (!follow) end = Math.min(end, page.lastSeq);
    since = page.events.at(-1)?.seq ?? Infinity;
  }
}

async function resume(cli: Cli, given: string, flags: LimitFlags): Promise<void> {
  const client = await cli.client();
  const { session, outcome, model, lastSeq: since } = await client.request('session.status', { session: given });
  const progress = new Progress(client, cli.out, { session, since, showsSteps: false });
  try {
    const opened = await client.request('session.resume', {
      session,
      env: callerEnvironment(),
      limits: limitsFrom(flags),
    });
    const status = await client.request('session.wait', { session, until: 'ready' });
    await progress.finish(status.lastSeq);
    requireSetUp(cli, status);
    cli.out.result(
      opened,
      (style) => `Session ${style.strong(opened.name)} (${renderSandbox(status.sandbox, style)}) is open.`,
    );
    if (model && outcome === 'stopped')
      cli.out.note(`To let the agent go on: sandporch say ${opened.name} continue --wait`);
  } finally {
    await progress.finish();
  }
}

async function remove(cli: Cli, session: string, force?: boolean): Promise<void> {
  const removed = await cli.request('session.remove', { session, force }).catch(async (error: unknown) => {
    const { code, message } = toFailure(error);
    if (code !== 'refused' || force || !cli.out.interactive) throw error;
    cli.out.note(message, 'warning');
    if (!(await confirm(cli.out, 'Remove it all the same?'))) throw error;
    return cli.request('session.remove', { session, force: true });
  });
  cli.out.result(removed, (style) => `Removed ${style.strong(session)}.`);
}
