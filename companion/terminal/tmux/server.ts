import { type ChildProcessWithoutNullStreams, spawn } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { mkdirSync, rmSync } from 'node:fs';
import { dirname } from 'node:path';
import { createInterface } from 'node:readline';
import { messageOf, SandporchError } from '../../protocol/errors';
import { LIMITS } from '../../protocol/limits';
import type { Environment } from '../../protocol/shapes';
import type { Size } from '../types';
import { diagnoseTmux, requireTmux, tmuxEnvironment } from './program';
import { settingCommands } from './settings';

export interface ServerOptions {
  socket: string;
  title: string;
  size: Size;
  clientEnv: Environment;
  allowClipboard: boolean;
}

/** The pane's process only holds its terminal open. Its one byte of output says that the terminal is raw. */
const HOLD_PANE = String.raw`stty raw -echo -iexten && printf '\r' && exec sleep 2147483647`;
const START_TIMEOUT_MS = 20_000;
const STOP_TIMEOUT_MS = 2000;

/** A private tmux server with one pane, and the control-mode connection that drives it. */
export class TmuxServer {
  readonly path: string;
  readonly env: Environment;
  /** Resolves with the cause once the server is gone. */
  readonly gone: Promise<string>;
  /** The pane's terminal device. */
  tty = '';
  private pid?: number;
  private isGone = false;
  private readonly client: ChildProcessWithoutNullStreams;
  /** Ends each reply. A captured screen could imitate tmux's own `%end` line, but cannot know this. */
  private readonly sentinel = randomUUID();
  private readonly awaited: { resolve(lines: string[]): void; reject(error: Error): void }[] = [];
  private lines: string[] = [];
  private onPaneOutput?: () => void;

  static async start(options: ServerOptions): Promise<TmuxServer> {
    const server = new TmuxServer(options);
    try {
      await server.configure();
      return server;
    } catch (error) {
      await server.stop();
      const { status, detail, fix } = await diagnoseTmux(options.clientEnv);
      const problem = status === 'ok' ? messageOf(error) : `${detail} Install it with: ${fix}`;
      throw new SandporchError('setup', `tmux did not start. ${problem}`);
    }
  }

  private constructor(readonly options: ServerOptions) {
    const { socket, size, clientEnv } = options;
    this.path = requireTmux(clientEnv);
    this.env = tmuxEnvironment(clientEnv);
    mkdirSync(dirname(socket), { recursive: true, mode: 0o700 });
    rmSync(socket, { force: true });
    const args = [
      ...['-S', socket, '-f', '/dev/null', '-u', '-C'],
      // A pane takes these two when it is made.
      ...['set', '-gq', 'extended-keys', 'always', ';'],
      ...['set', '-g', 'history-limit', String(LIMITS.scrollbackLines), ';'],
      ...[
        'new-session',
        '-s',
        'sandporch',
        '-x',
        String(size.cols),
        '-y',
        String(size.rows),
        '/bin/sh',
        '-c',
        HOLD_PANE,
        ';',
      ],
      ...['set', '-g', 'destroy-unattached', 'on'],
    ];
    this.client = spawn(this.path, args, { env: this.env, cwd: '/' });
    this.client.stdin.on('error', () => undefined);
    let complaint = '';
    this.client.stderr.on('data', (data: Buffer) => (complaint = (complaint + data.toString()).slice(-1000)));
    createInterface(this.client.stdout).on('line', (line) => this.takeLine(line));
    this.gone = new Promise<string>((resolve) => {
      this.client.on('error', (error) => resolve(error.message));
      // The server holds the client's output too, so `close` would not come if only the client were killed.
      this.client.on('exit', () => setImmediate(() => resolve(complaint.trim() || 'it was stopped from outside')));
    }).then((cause) => {
      this.isGone = true;
      for (const { reject } of this.awaited.splice(0)) reject(goneError(cause));
      return cause;
    });
  }

  /** Runs a line of commands, and gives what it printed. */
  run(command: string): Promise<string[]> {
    if (this.isGone) return Promise.reject(goneError('it has ended'));
    this.client.stdin.write(`${command}\ndisplay -p ${this.sentinel}\n`);
    return new Promise((resolve, reject) => this.awaited.push({ resolve, reject }));
  }

  /** For a command whose failure changes nothing that matters. */
  send(command: string): void {
    this.run(command).catch(() => undefined);
  }

  async stop(): Promise<void> {
    this.client.stdin.end('kill-server\n');
    const force = setTimeout(() => {
      this.client.kill('SIGKILL');
      try {
        if (this.pid) process.kill(this.pid, 'SIGKILL');
      } catch {
        // It has exited meanwhile.
      }
    }, STOP_TIMEOUT_MS);
    await this.gone;
    clearTimeout(force);
    this.client.stdout.destroy();
    this.client.stderr.destroy();
    rmSync(this.options.socket, { force: true });
  }

  private async configure(): Promise<void> {
    const { title, allowClipboard, size } = this.options;
    let deadline: NodeJS.Timeout | undefined;
    await new Promise<void>((resolve, reject) => {
      this.onPaneOutput = resolve;
      deadline = setTimeout(() => reject(new Error('It did not answer.')), START_TIMEOUT_MS);
      void this.gone.then((cause) => reject(new Error(`It said: ${cause}`)));
    }).finally(() => clearTimeout(deadline));
    this.lines = [];
    const commands = [
      'refresh-client -f no-output,ignore-size',
      ...settingCommands(title, allowClipboard),
      `resize-window -x ${size.cols} -y ${size.rows}`,
    ];
    const [, [facts = '']] = await Promise.all([
      this.run(commands.join(' ; ')),
      this.run("display -p '#{pid} #{pane_tty}'"),
    ]);
    const [pid, tty = ''] = facts.split(' ');
    this.pid = Number(pid);
    this.tty = tty;
  }

  private takeLine(line: string): void {
    if (this.awaited.length === 0) return line.startsWith('%output ') ? this.onPaneOutput?.() : undefined;
    if (line !== this.sentinel) return void this.lines.push(line);
    const lines = this.lines.splice(0);
    const end = lines.findLastIndex((each) => /^%(?:end|error) /.test(each));
    const reply = this.awaited.shift();
    if (lines[end]?.startsWith('%error'))
      reply?.reject(new SandporchError('failed', `tmux refused: ${lines[end - 1]}`));
    else reply?.resolve(lines.slice(lines.findIndex((each) => each.startsWith('%begin ')) + 1, end));
  }
}

function goneError(cause: string): SandporchError {
  return new SandporchError('ended', `The terminal's tmux server is gone: ${cause}.`);
}
