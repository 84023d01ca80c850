import type { Command } from 'commander';
import { callerEnvironment } from '../../client';
import { SandporchError } from '../../protocol/errors';
import { countOf } from '../../protocol/proof-text';
import { examples, sessionCommand } from '../arguments';
import { resumeAttempts } from '../attempts/run';
import type { Cli } from '../cli';
import { renderGroup, renderGroups } from '../view/attempts';
import { renderReport } from '../view/report';

export function addAttemptCommands(program: Command, cli: Cli): void {
  program
    .command('attempts')
    .summary('show how the attempts at a task compare')
    .description("Shows each attempt of a group, and how it fares on the others' tests. With no group, lists them.")
    .argument('[group]', 'its name, or one of its sessions')
    .option('--resume', 'go on with the attempts that were cut short, and choose anew')
    .addHelpText('after', examples('attempts', 'attempts fix-date-parser', 'attempts fix-date-parser --resume'))
    .action((group: string | undefined, { resume }: { resume?: boolean }) => attempts(cli, group, resume));

  sessionCommand(program, 'keep')
    .description('make one of several attempts the chosen one')
    .option('--with-tests', "add the others' tests that pass on it, and prove it again")
    .option('--remove-others', "remove the others' sessions; their branches stay")
    .addHelpText('after', examples('keep fix-date-parser-b --with-tests --remove-others'))
    .action((session: string, flags: { withTests?: boolean; removeOthers?: boolean }) => keep(cli, session, flags));
}

async function attempts(cli: Cli, group: string | undefined, resume = false): Promise<void> {
  if (group === undefined) {
    if (resume) throw new SandporchError('usage', 'Name the group to resume. `sandporch attempts` lists them.');
    const groups = await cli.request('attempts.list', {});
    return cli.out.result(groups, (style) => renderGroups(groups, style));
  }
  if (resume) return resumeAttempts(cli, group);
  const status = await cli.request('attempts.status', { group });
  cli.out.result(status, (style) => renderGroup(status, style));
}

async function keep(
  cli: Cli,
  session: string,
  { withTests, removeOthers }: { withTests?: boolean; removeOthers?: boolean },
): Promise<void> {
  const kept = await cli.request('attempts.keep', { session, withTests, removeOthers, env: callerEnvironment() });
  const { report, brought, leftOut, removed } = kept;
  const sentences = [
    `Kept ${report.name}.`,
    withTests && `Added ${countOf(brought.length, 'test')} from the others.`,
    leftOut.length > 0 && `Left out, since they did not pass among its own: ${leftOut.join(', ')}.`,
    removed.length > 0 && `Removed ${removed.join(', ')}.`,
  ];
  cli.out.result(
    kept,
    (style) => `${style.plain(sentences.filter(Boolean).join(' '))}\n\n${renderReport(report, style)}`,
  );
}
