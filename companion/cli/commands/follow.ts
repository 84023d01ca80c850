import { type Command, Option } from 'commander';
import { callerEnvironment } from '../../client';
import { SandporchError } from '../../protocol/errors';
import { LIMITS } from '../../protocol/limits';
import type { Params } from '../../protocol/link/methods';
import type { Methods } from '../../protocol/methods';
import { examples, sessionCommand, wholeNumber } from '../arguments';
import type { Cli } from '../cli';
import { catchInterrupts } from '../interrupts';
import { withProgress } from '../progress';
import { addLimitFlags, type LimitFlags, limitsFrom } from '../session-flags';
import { renderReport } from '../view/report';

interface FollowFlags extends LimitFlags {
  maxRounds?: number;
  detach?: boolean;
  stop?: boolean;
}

export function addFollowCommand(program: Command, cli: Cli): void {
  const command = sessionCommand(program, 'follow')
    .summary("send the pull request's failed checks and comments to the agent")
    .description(
      "Sends the pull request's failed checks and comments to the agent, and proves, pushes and posts its answers, " +
        'until the pull request is merged or closed. Ctrl-C stops it. Exits 1 at a limit or an error.',
    )
    .option('--max-rounds <count>', `end after this many answers (default: ${LIMITS.followRounds})`, wholeNumber(1));
  addLimitFlags(command)
    .option('--detach', 'return at once, and go on in the background')
    .addOption(new Option('--stop', 'stop following').conflicts('detach'))
    .addHelpText(
      'after',
      examples('follow fix', 'follow fix --max-rounds 3 --max-cost 5 --detach', 'follow fix --stop'),
    )
    .action((session: string, flags: FollowFlags) => follow(cli, session, flags));
}

async function follow(cli: Cli, wanted: string, { maxRounds, detach, stop, ...flags }: FollowFlags): Promise<void> {
  const request = { session: wanted, maxRounds, limits: limitsFrom(flags), env: callerEnvironment() };
  if (stop) await cli.request('pullRequest.unfollow', { session: wanted });
  else if (detach) await cli.request('pullRequest.follow', request);
  else await followToEnd(cli, request);

  const report = await cli.request('session.report', { session: wanted });
  if (!stop && ['limit', 'error'].includes(report.followEnd?.reason ?? '')) process.exitCode = 1;
  cli.out.result(report, (style) => {
    if (detach) return style.plain(`Following. To stop: sandporch follow ${report.name} --stop`);
    return stop ? 'The pull request is not followed now.' : `\n${renderReport(report, style)}`;
  });
}

async function followToEnd(cli: Cli, request: Params<Methods, 'pullRequest.follow'>): Promise<void> {
  const { session } = request;
  const interrupted = catchInterrupts();
  const client = await cli.client();
  try {
    await withProgress(cli, session, !cli.out.json || cli.out.interactive, async () => {
      await client.request('pullRequest.follow', request, interrupted);
      await client.request('pullRequest.wait', { session }, interrupted);
    });
  } catch (error) {
    if (interrupted.aborted) return void (await cli.request('pullRequest.unfollow', { session }));
    if (client.isOpen) throw error;
    const way = `Following goes on when it next starts, as with: sandporch follow ${session}`;
    throw new SandporchError('disconnected', `The companion has stopped. ${way}`);
  }
}
