import { resolve } from 'node:path';
import { type Command, Option } from 'commander';
import { callerEnvironment } from '../../client';
import { SandporchError } from '../../protocol/errors';
import { examples } from '../arguments';
import type { Cli } from '../cli';
import { approveSettings, offerSettings, renderPending } from '../project-settings';
import { oneLine } from '../view/text';

interface ApproveFlags {
  dir?: string;
  yes?: boolean;
  digest?: string;
  withdraw?: boolean;
  list?: boolean;
}

export function addApproveCommand(program: Command, cli: Cli): void {
  program
    .command('approve')
    .description("review and allow what a project's settings ask for, or take that back")
    .option('--dir <dir>', 'the project (default: here)')
    .option('--yes', 'allow it without asking, whatever it is')
    .option('--digest <digest>', 'allow it if it still is what was shown with this digest')
    .addOption(
      new Option('--withdraw', 'take back the settings and hosts that you allowed').conflicts(['yes', 'digest']),
    )
    .addOption(
      new Option('--list', 'show the settings and hosts that you allowed').conflicts(['yes', 'digest', 'withdraw']),
    )
    .addHelpText('after', examples('approve', 'approve --withdraw'))
    .action(({ dir = '.', ...flags }: ApproveFlags) =>
      flags.list
        ? list(cli, resolve(dir))
        : flags.withdraw
          ? withdraw(cli, resolve(dir))
          : approve(cli, resolve(dir), flags),
    );
}

async function approve(cli: Cli, dir: string, { yes, digest }: ApproveFlags): Promise<void> {
  const { pending } = await cli.request('project.inspect', { dir, env: callerEnvironment() });
  if (!pending) return cli.out.result({ approved: [] }, () => 'Nothing in this project waits for approval.');
  const approved = { approved: pending.lines };
  if (yes || digest !== undefined) {
    await approveSettings(cli, dir, { ...pending, digest: digest ?? pending.digest });
    return cli.out.result(approved, (style) => `${renderPending(pending, style)}\nApproved.`);
  }
  if (cli.out.interactive) {
    if (!(await offerSettings(cli, dir, pending))) throw new SandporchError('refused', 'Nothing was approved.');
    return cli.out.result(approved, () => 'Approved.');
  }
  const message =
    'Nothing was approved, since there is no terminal to ask on. ' +
    `To allow exactly this, run the command again with --digest ${pending.digest}, or with --yes for whatever is asked.`;
  process.exitCode = 1;
  cli.out.result({ error: { code: 'refused', message }, pending }, (style) => renderPending(pending, style));
  if (!cli.out.json) cli.out.note(message, 'bad');
}

async function list(cli: Cli, dir: string): Promise<void> {
  const approvals = await cli.request('project.approvals', { dir, env: callerEnvironment() });
  const { settings, hosts } = approvals;
  const lines = [
    ...(settings?.lines.length === 0 ? ['An earlier version of the settings'] : (settings?.lines ?? [])),
    ...hosts.map(
      (grant) =>
        `Reach ${grant.host}${grant.private ? ' at a private address' : ''}${grant.name ? `, in ${grant.name}` : ''}`,
    ),
  ];
  cli.out.result(approvals, (style) => style.plain(lines.join('\n')) || 'Nothing is approved for this project.');
}

async function withdraw(cli: Cli, dir: string): Promise<void> {
  const result = await cli.request('project.withdraw', { dir, env: callerEnvironment() });
  const { withdrawn, hosts, sessions } = result;
  cli.out.result(result, (style) => {
    if (!withdrawn) return 'Nothing was approved for this project.';
    const lines = [`Withdrawn${hosts.length > 0 ? `, with the hosts ${oneLine(hosts.join(', '))}` : ''}.`];
    if (sessions.length > 0) {
      const names = oneLine(sessions.join(', '));
      lines.push(style.warning(`These sessions keep the settings while they are open: ${names}`));
    }
    return lines.join('\n');
  });
}
