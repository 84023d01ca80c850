import type { Command } from 'commander';
import { callerEnvironment } from '../../client';
import { examples, sessionCommand } from '../arguments';
import type { Cli } from '../cli';
import { withProgress } from '../progress';
import { renderReport } from '../view/report';
import { oneLine } from '../view/text';

interface UpdateFlags {
  from?: string;
  prove: boolean;
}

export function addUpdateCommand(program: Command, cli: Cli): void {
  sessionCommand(program, 'update')
    .summary("merge the base branch's new commits into the session")
    .description(
      "Merges the base branch's new commits into the session. Conflicts go to its agent, or to you if it has none. " +
        'Finished work is then proven again. Exits 1 while conflicts remain, or if the work no longer passes.',
    )
    .option('--from <revision>', 'merge this, in place of the branch that the session started from')
    .option('--no-prove', 'only merge')
    .addHelpText('after', examples('update fix', 'update fix --from origin/release-2'))
    .action((session: string, flags: UpdateFlags) => update(cli, session, flags));
}

async function update(cli: Cli, session: string, { from, prove }: UpdateFlags): Promise<void> {
  const updated = await withProgress(cli, session, !cli.out.json || cli.out.interactive, () =>
    cli.request('work.update', { session, from, prove, env: callerEnvironment() }),
  );
  const { merged, conflicts } = updated;
  const { name, state, outcome } = await cli.request('session.status', { session });
  const lines = [merged ? `Merged ${oneLine(merged)}.` : conflicts.length === 0 && 'There is nothing new to merge.'];
  if (conflicts.length > 0) {
    process.exitCode = 1;
    const resume = state === 'ended' ? `sandporch resume ${name} && ` : '';
    lines.push(
      'These files conflict:',
      ...conflicts.map((path) => `  ${oneLine(path)}`),
      state === 'working'
        ? 'The agent has been told.'
        : `Remove the markers, or delete the FILE.conflict note, in the sandbox: ${resume}sandporch attach ${name}\n` +
            `Then run: sandporch update ${name}`,
    );
  } else if (updated.outcome) {
    if (updated.outcome === 'unverified') process.exitCode = 1;
    const report = await cli.request('session.report', { session });
    return cli.out.result(updated, (style) => [lines[0], renderReport(report, style)].join('\n'));
  } else if (merged && outcome === 'unchecked')
    lines.push(`To prove the work on its new base: sandporch prove ${name}`);
  cli.out.result(updated, () => lines.filter(Boolean).join('\n'));
}
