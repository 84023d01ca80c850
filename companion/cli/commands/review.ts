import type { Command } from 'commander';
import { callerEnvironment } from '../../client';
import { SandporchError } from '../../protocol/errors';
import { examples, sessionCommand } from '../arguments';
import type { Cli } from '../cli';
import { withProgress } from '../progress';
import { addModelFlags, modelChoice, type ModelFlags } from '../session-flags';
import { EXIT_STATUS, renderReport } from '../view/report';
import { renderReview } from '../view/review';

type ReviewFlags = ModelFlags & { model?: string; fix?: boolean };

export function addReviewCommand(program: Command, cli: Cli): void {
  const command = sessionCommand(program, 'review')
    .description('have a second model review the work, or give its findings to the agent')
    .option('--fix', 'give the latest review to the agent; with --model, review first')
    .option('--model <provider/name>', 'the reviewer (default: that of --review or the settings)');
  addModelFlags(command)
    .addHelpText('after', examples('review fix --model anthropic/claude-sonnet-4-5', 'review fix --fix'))
    .action((session: string, flags: ReviewFlags) => review(cli, session, flags));
}

async function review(cli: Cli, session: string, flags: ReviewFlags): Promise<void> {
  const env = callerEnvironment();
  if (!flags.fix || flags.model !== undefined) {
    const model = flags.model === undefined ? undefined : modelChoice(flags.model, flags);
    const result = await withProgress(cli, session, false, () => cli.request('review.run', { session, model, env }));
    if (result.error !== undefined) throw new SandporchError('failed', `The review failed. ${result.error}`);
    if (!flags.fix) return cli.out.result(result, (style) => renderReview(result, style));
  }
  const showsSteps = !cli.out.json || cli.out.interactive;
  const report = await withProgress(cli, session, showsSteps, () => cli.request('review.address', { session, env }));
  process.exitCode = EXIT_STATUS[report.outcome];
  cli.out.result(report, (style) => renderReport(report, style));
}
