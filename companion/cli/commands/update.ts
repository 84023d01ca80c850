import type { Command } from 'commander';
import { callerEnvironment } from '../../client';
import { examples, sessionCommand } from '../arguments';
import type { Cli } from '../cli';
import { withProgress } from '../progress';
import { oneLine } from '../view/text';

export function addUpdateCommand(program: Command, cli: Cli): void {
  sessionCommand(program, 'update')
    .summary("merge the base branch's new commits into the session")
    .description(
      "Merges the base branch's new commits into the session. Conflicts go to its agent, or to you if it has none. " +
        'Exits 1 while conflicts remain.',
    )
    .option('--from <revision>', 'merge this, in place of the branch that the session started from')
    .addHelpText('after', examples('update fix', 'update fix --from origin/release-2'))
    .action((session: string, { from }: { from?: string }) => update(cli, session, from));
}

async function update(cli: Cli, session: string, from: string | undefined): Promise<void> {
  const updated = await withProgress(cli, session, !cli.out.json || cli.out.interactive, () =>
    cli.request('work.update', { session, from, env: callerEnvironment() }),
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
  } else if (merged && outcome === 'unchecked')
    lines.push(`To prove the work on its new base: sandporch prove ${name}`);
  cli.out.result(updated, () => lines.filter(Boolean).join('\n'));
}
