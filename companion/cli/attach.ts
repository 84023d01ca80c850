import { finished } from 'node:stream/promises';
import { SandporchError } from '../protocol/errors';
import { VIEWER_CANNOT_TYPE } from '../protocol/phase-text';
import { HOST_MODE_LABEL } from '../protocol/report-text';
import { isHostMode } from '../protocol/sandboxes';
import type { Cli } from './cli';
import { catchInterrupts } from './interrupts';

export interface AttachFlags {
  terminal?: string;
  transport?: 'control' | 'pty';
  readOnly?: boolean;
}

export const DETACH_KEY = 'Ctrl-]';
/** As a control character, and as terminals send it once a program has asked for modified keys. */
const DETACH = /\x1d|\x1b\[93;5u|\x1b\[27;5;93~/;
/** Turns off what the pane's programs may have turned on: mouse, focus, paste and key modes, and the other screen. */
const RESET_MODES =
  '\x1b[?1000l\x1b[?1002l\x1b[?1003l\x1b[?1006l\x1b[?1004l\x1b[?2004l\x1b[>4;0m\x1b[?1l\x1b>\x1b[?1047l\x1b[?25h\x1b[0m';

/** Joins this terminal to a pane, until the person leaves or the pane closes. */
export async function attach(cli: Cli, session: string, { terminal, transport, readOnly }: AttachFlags): Promise<void> {
  const { stdin } = process;
  const { stdout } = cli.out;
  if (cli.out.json || !stdin.isTTY || !stdout.isTTY) {
    throw new SandporchError('usage', 'attach needs a terminal. From a script, use "screen", "keys" and "watch".');
  }
  const client = await cli.client();
  const { name, sandbox, room } = await client.request('session.status', { session });
  cli.out.note(`Attaching to ${name}${isHostMode(sandbox) ? ` (${HOST_MODE_LABEL})` : ''}. ${DETACH_KEY} leaves.`);
  if (room?.role === 'viewer') cli.out.note(VIEWER_CANNOT_TYPE, 'warning');
  const channel = client.openChannel();
  const view = (): { channel: number; cols: number; rows: number } => ({
    channel: channel.id,
    cols: clamp(stdout.columns || 80),
    rows: clamp(stdout.rows || 24),
  });
  await client.request('terminal.attach', { session, terminal, transport, readOnly, ...view() });

  const leaving = new Promise<boolean>((resolve) => {
    catchInterrupts().addEventListener('abort', () => resolve(true));
    for (const ending of ['end', 'error']) stdin.on(ending, () => resolve(true));
    stdin.setRawMode(true).on('data', (keys: Buffer) => {
      const at = keys.toString('latin1').search(DETACH);
      if (!readOnly && at !== 0) channel.write(at < 0 ? keys : keys.subarray(0, at));
      if (at >= 0 || (readOnly && keys.includes('\x03'))) resolve(true);
    });
    const closed = (): void => resolve(false);
    finished(channel, { writable: false }).then(closed, closed);
  });
  stdout.on('resize', () => client.notify('terminal.resize', view()));
  channel.pipe(stdout, { end: false });

  const left = await leaving;
  channel.unpipe(stdout).destroy();
  stdin.setRawMode(false);
  stdout.write(`${RESET_MODES}\n`);
  if (!client.isOpen) throw new SandporchError('disconnected', `Lost the companion: ${await client.closed}.`);
  cli.out.note(left ? `Left ${name}, which goes on.` : 'The terminal has closed.');
}

function clamp(size: number): number {
  return Math.min(1000, Math.max(2, size));
}
