import { resolve } from 'node:path';
import { createInterface } from 'node:readline';
import { type Command, Option } from 'commander';
import { callerEnvironment } from '../../client';
import { SandporchError } from '../../protocol/errors';
import type { Report } from '../../protocol/report';
import { reportAsMarkdown } from '../../protocol/report-text';
import type { Warning } from '../../protocol/shapes';
import { examples, sessionCommand } from '../arguments';
import type { Cli } from '../cli';
import { withProgress } from '../progress';
import { offerSettings } from '../project-settings';
import { confirm } from '../prompts';
import { addAccessFlags, optionsFrom, type SessionFlags } from '../session-flags';
import { EXIT_STATUS, renderReport } from '../view/report';
import { oneLine } from '../view/text';

type VerifyFlags = SessionFlags & { base?: string; markdown?: boolean };

export function addProofCommands(program: Command, cli: Cli): void {
  const verifyCommand = program
    .command('verify')
    .summary('prove a branch or your uncommitted work, whoever wrote it')
    .description(
      'Compares each test on the old code and the new, in clean sandboxes, with no model and no session. ' +
        'Exits 0 if verified, 3 if unchecked, and otherwise 1.',
    )
    .argument('[revision]', 'a branch, tag or commit (default: the working tree)')
    .option('--base <revision>', 'the old code (default: where the work left the main branch)')
    .option('--dir <dir>', 'the project (default: here)')
    .addOption(new Option('--markdown', 'print the report as Markdown').conflicts('json'));
  addAccessFlags(verifyCommand)
    .addHelpText('after', examples('verify', 'verify feature --base origin/main --check "npm test"'))
    .action((revision: string | undefined, flags: VerifyFlags) => verify(cli, revision, flags));

  sessionCommand(program, 'prove')
    .description("prove the session's files again, merged with your branch if that has moved")
    .option('--allow-failing', 'let tests that were red before stay red')
    .addHelpText('after', examples('prove fix', 'prove fix --allow-failing'))
    .action(async (session: string, { allowFailing }: { allowFailing?: boolean }) => {
      if (allowFailing) await cli.request('session.setChecks', { session, allowFailing });
      showReport(cli, await proveAgain(cli, session));
    });

  sessionCommand(program, 'accept')
    .description('accept the tests that the work changed, which "report" shows')
    .addHelpText('after', examples('accept fix'))
    .action(async (session: string) => {
      const report = await cli.request('proof.accept', { session });
      cli.out.result(report, (style) => renderReport(report, style));
    });

  sessionCommand(program, 'checks')
    .description("replace the session's checks")
    .argument('<commands...>', 'each in quotes')
    .addHelpText('after', examples('checks fix "pytest -q"', 'checks fix "npm run lint" "npm test"'))
    .action(async (session: string, checks: string[]) => {
      await withProgress(cli, session, false, () => cli.request('session.setChecks', { session, checks }));
      cli.out.result({ checks }, () => `The checks are now:\n${checks.map((one) => `  ${oneLine(one)}`).join('\n')}`);
    });
}

/**
 * Says what is in doubt before work is applied or published, and gives that for the JSON. A person may have the work
 * proven first, or hold it back.
 */
export async function confirmDelivery(cli: Cli, session: string, verb: 'Apply' | 'Publish'): Promise<Warning[]> {
  const tell = async (): Promise<Warning[]> => {
    const caveats = await cli.request('proof.caveats', { session });
    for (const { message } of caveats) cli.out.note(message, 'warning');
    return caveats;
  };
  let caveats = await tell();
  // With no check there is nothing to prove it with, and nobody took it for verified.
  if (caveats.length === 0 || (await cli.request('session.report', { session })).checks.length === 0) return [];
  if (!cli.out.interactive) {
    cli.out.note(`To prove it again: sandporch prove ${session}`);
    return caveats;
  }
  if (await confirm(cli.out, 'Prove it again first?')) {
    await proveAgain(cli, session);
    caveats = await tell();
  }
  if (caveats.length === 0 || (await confirm(cli.out, `${verb} it anyway?`))) return caveats;
  throw new SandporchError('cancelled', 'Nothing was changed.');
}

async function verify(
  cli: Cli,
  revision: string | undefined,
  { base, markdown, ...flags }: VerifyFlags,
): Promise<void> {
  const dir = resolve(flags.dir ?? '.');
  const env = callerEnvironment();
  const client = await cli.client();
  const pending = cli.out.interactive && (await client.request('project.inspect', { dir, env })).pending;
  if (pending) await offerSettings(cli, dir, pending);
  const channel = client.openChannel();
  createInterface({ input: channel.end() })
    .on('line', (line) => cli.out.note(line))
    .on('error', () => undefined);
  const options = optionsFrom(flags);
  const report = await client.request('proof.verify', { dir, revision, base, options, env, channel: channel.id });
  process.exitCode = EXIT_STATUS[report.outcome];
  cli.out.result(report, (style) => (markdown ? reportAsMarkdown(report).trimEnd() : renderReport(report, style)));
}

function proveAgain(cli: Cli, session: string): Promise<Report> {
  return withProgress(cli, session, true, () => cli.request('proof.repeat', { session, env: callerEnvironment() }));
}

function showReport(cli: Cli, report: Report): void {
  process.exitCode = EXIT_STATUS[report.outcome];
  cli.out.result(report, (style) => renderReport(report, style));
}
