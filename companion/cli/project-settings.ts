import { callerEnvironment } from '../client';
import { SandporchError } from '../protocol/errors';
import type { PendingSettings } from '../protocol/methods/companion';
import type { SessionStatus } from '../protocol/methods/session';
import type { Cli } from './cli';
import { confirm } from './prompts';
import type { Style } from './view/style';
import { styleFor } from './view/style';
import { indent } from './view/text';

export function renderPending({ file, lines }: PendingSettings, style: Style): string {
  const heading = file ? `${file} asks for:` : "From this project's lockfiles, Sandporch proposes:";
  return [style.strong(heading), ...lines.map((line) => `  • ${indent(style.plain(line), '    ').trimStart()}`)].join(
    '\n',
  );
}

export async function approveSettings(cli: Cli, dir: string, { digest }: PendingSettings): Promise<void> {
  await cli.request('project.approve', { dir, digest, env: callerEnvironment() });
}

/** A session whose setup failed stays open, but the command fails, so that scripts notice. */
export function requireSetUp({ out }: Cli, { name, setupFailure }: SessionStatus): void {
  if (setupFailure === undefined) return;
  // People have just been shown the command's output.
  const failure = out.json ? setupFailure : setupFailure.split('\n', 1)[0];
  throw new SandporchError(
    'setup',
    `Session ${name} is open, but not set up. ${failure}\n` +
      `Look into it with \`sandporch attach ${name}\`, or correct the settings, \`sandporch remove ${name}\` and start again.`,
  );
}

/** Shows the settings to the person at the terminal, and approves them if they say so. */
export async function offerSettings(cli: Cli, dir: string, pending: PendingSettings): Promise<boolean> {
  cli.out.stderr.write(`${renderPending(pending, styleFor(2))}\n`);
  const agreed = await confirm(cli.out, 'Allow this for the project?');
  if (agreed) await approveSettings(cli, dir, pending);
  return agreed;
}
