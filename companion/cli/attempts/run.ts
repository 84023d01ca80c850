import { callerEnvironment, type Client } from '../../client';
import type { Params } from '../../protocol/link/methods';
import type { Methods } from '../../protocol/methods';
import type { GroupStatus } from '../../protocol/methods/attempts';
import type { Cli } from '../cli';
import { catchInterrupts } from '../interrupts';
import { renderGroup } from '../view/attempts';
import { EXIT_STATUS, renderReport } from '../view/report';
import { Board } from './board';
import type { Several } from './flags';

/** A task that brings the companion down must not do so for ever. */
const MOST_RESTARTS = 3;

export async function runAttempts(cli: Cli, request: Params<Methods, 'session.start'> & Several): Promise<void> {
  const { dir = process.cwd(), task = '' } = request;
  const client = await cli.client();
  const interrupted = catchInterrupts();
  await followToReport(
    cli,
    client,
    await client.request('attempts.start', { ...request, dir, task }, interrupted),
    interrupted,
  );
}

export async function resumeAttempts(cli: Cli, group: string): Promise<void> {
  const interrupted = catchInterrupts();
  const { client, status } = await resume(cli, group);
  await followToReport(cli, client, status, interrupted);
}

async function resume(cli: Cli, group: string): Promise<{ client: Client; status: GroupStatus }> {
  const client = await cli.client();
  if (cli.out.interactive) await client.request('session.attend', {});
  return { client, status: await client.request('attempts.resume', { group, env: callerEnvironment() }) };
}

async function followToReport(cli: Cli, client: Client, status: GroupStatus, interrupted: AbortSignal): Promise<void> {
  const { group } = status;
  const board = new Board(cli.out);
  try {
    for (let restarts = 0; ; restarts++) {
      const last = await board.follow(client, status, interrupted).catch((error: unknown) => {
        if (client.isOpen && !interrupted.aborted) throw error;
      });
      if (last && last.state !== 'interrupted') break;
      if (!interrupted.aborted) await client.closed;
      if (interrupted.aborted || restarts === MOST_RESTARTS) {
        board.say('Stopping every attempt, and saving the work.');
        await cli.request('attempts.stop', { group });
        break;
      }
      board.say('The companion went away. Going on with a new one.');
      ({ client, status } = await resume(cli, group));
    }
  } finally {
    await board.close();
  }
  const [ended, report] = await Promise.all([
    cli.request('attempts.status', { group }),
    cli.request('attempts.report', { group }),
  ]);
  const isChosen = ended.attempts.some(({ chosen }) => chosen);
  process.exitCode = EXIT_STATUS[report.outcome];
  cli.out.result(
    report,
    (style) => `\n${renderGroup(ended, style)}${isChosen ? `\n\n${renderReport(report, style)}` : ''}`,
  );
}
