import { type ChildProcessWithoutNullStreams, spawn } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import type { Socket } from 'node:net';
import type { Environment } from '../protocol/shapes';
import { shellWord } from '../protocol/shell';

/** What `ps` shows for a shell of the pool. */
export const POOL_SHELL_NAME = 'sandporch-shell';
const KEPT_SHELLS = 4;
const STATUS_DIGITS = 3;
/** A shell refuses to set any other name, and bash keeps these for itself. */
const SETTABLE = /^(?!(BASH\w*|SHELLOPTS|E?UID|PPID|OPTIND)$)[A-Za-z_]\w*$/;

export interface ShortCommand {
  /** The program's absolute path, and its arguments. */
  words: string[];
  cwd: string;
  env: Environment;
  signal?: AbortSignal;
}

export interface Output {
  /** Null if it was stopped. */
  exitCode: number | null;
  stdout: Buffer;
  stderr: Buffer;
}

/**
 * Runs short commands from idle shells. Node starts a program by forking itself, which holds its event loop for about
 * 5 ms, and a session's start needs nine of git. A shell forks in a tenth of that, and on another core.
 * A command gets no input, and must leave nothing running that could write into the next one's output.
 */
class ShellPool {
  private readonly idle = new Set<Shell>();

  async run(command: ShortCommand): Promise<Output> {
    const script = scriptOf(command);
    const shell = [...this.idle].at(-1) ?? new Shell((ended) => this.idle.delete(ended));
    this.idle.delete(shell);
    const output = await shell.run(script, command.signal);
    if (shell.isAlive && this.idle.size < KEPT_SHELLS) this.idle.add(shell);
    else shell.end();
    return output;
  }
}

export const shells = new ShellPool();

function scriptOf({ words, cwd, env }: ShortCommand): string {
  const variables = Object.entries(env).flatMap(([name, value]) => (SETTABLE.test(name) ? `${name}=${value}` : []));
  const steps = [
    ['cd', '-P', '--', cwd],
    ['export', `PWD=${cwd}`, ...variables],
    ['exec', ...words],
  ];
  const script = steps.map((step) => step.map(shellWord).join(' ')).join(' && ');
  // A shell would drop it silently.
  if (script.includes('\0')) throw new Error('A command cannot hold a NUL character.');
  return script;
}

/** It ends with this process, since its input closes then. */
class Shell {
  isAlive = true;
  private readonly child: ChildProcessWithoutNullStreams;
  private onExit?: () => void;

  constructor(onEnded: (shell: Shell) => void) {
    // In a group of its own, so that a command can be stopped with all that it started.
    this.child = spawn('/bin/sh', ['-s', POOL_SHELL_NAME], { cwd: '/', env: {}, detached: true });
    this.child.stdin.on('error', () => undefined);
    for (const event of ['exit', 'error']) {
      this.child.once(event, () => {
        this.isAlive = false;
        onEnded(this);
        this.onExit?.();
      });
    }
  }

  async run(script: string, signal?: AbortSignal): Promise<Output> {
    const { stdin, stdout, stderr } = this.child;
    const mark = randomUUID();
    const stop = (): void => this.kill();
    signal?.addEventListener('abort', stop);
    this.keepProcessAlive(true);
    stdin.write(`(${script}) </dev/null; printf %0${STATUS_DIGITS}d%s $? ${mark}; printf %s ${mark} >&2\n`);
    const ends = await new Promise<[Buffer, Buffer] | undefined>((resolve) => {
      this.onExit = () => resolve(undefined);
      void Promise.all([readUntil(stdout, mark), readUntil(stderr, mark)]).then(resolve);
    });
    this.onExit = undefined;
    signal?.removeEventListener('abort', stop);
    this.keepProcessAlive(false);
    if (!ends) {
      this.kill();
      return { exitCode: null, stdout: Buffer.alloc(0), stderr: Buffer.alloc(0) };
    }
    const exitCode = Number(ends[0].subarray(-STATUS_DIGITS).toString());
    return { exitCode, stdout: ends[0].subarray(0, -STATUS_DIGITS), stderr: ends[1] };
  }

  end(): void {
    for (const pipe of this.pipes) pipe.destroy();
  }

  private kill(): void {
    this.isAlive = false;
    try {
      process.kill(-this.child.pid!);
    } catch {
      // It has ended, or never started.
    }
  }

  private get pipes(): Socket[] {
    return [this.child.stdin, this.child.stdout, this.child.stderr] as Socket[];
  }

  private keepProcessAlive(isBusy: boolean): void {
    for (const handle of [this.child, ...this.pipes]) handle[isBusy ? 'ref' : 'unref']();
  }
}

/** Gives what came before the mark. */
function readUntil(pipe: NodeJS.ReadableStream, mark: string): Promise<Buffer> {
  const chunks: Buffer[] = [];
  let tail = '';
  return new Promise((resolve) => {
    const take = (chunk: Buffer): void => {
      chunks.push(chunk);
      const text = tail + chunk.toString('latin1');
      tail = text.slice(-mark.length);
      if (!text.includes(mark)) return;
      pipe.off('data', take);
      const all = Buffer.concat(chunks);
      resolve(all.subarray(0, all.lastIndexOf(mark)));
    };
    pipe.on('data', take);
  });
}
