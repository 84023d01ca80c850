import { type ChildProcessWithoutNullStreams, spawn } from 'node:child_process';
import { existsSync } from 'node:fs';
import { PassThrough, type Readable } from 'node:stream';
import pLimit from 'p-limit';
import { DISK_FULL, SandporchError } from '../../protocol/errors';
import { decodePath } from '../../protocol/files/paths';
import { ByteReader } from '../../protocol/files/records';
import type { Environment } from '../../protocol/shapes';
import { installHint } from '../../system/install';
import { findProgram } from '../../system/programs';
import { shells } from '../../system/shell-pool';

/** A client that was started from a hook or an alias has these set for some other purpose. */
const INHERITED =
  /^GIT_(DIR|WORK_TREE|COMMON_DIR|INDEX_FILE|PREFIX|NAMESPACE|OBJECT_DIRECTORY|ALTERNATE_OBJECT_DIRECTORIES|QUARANTINE_PATH|ATTR_SOURCE|DIFF_OPTS|\w+_PATHSPECS|TRACE\w*)$/;
const FIXED_ENV = {
  LC_ALL: 'C',
  GIT_OPTIONAL_LOCKS: '0',
  GIT_TERMINAL_PROMPT: '0',
  GIT_NO_REPLACE_OBJECTS: '1',
  GIT_FLUSH: '1',
};
const FIXED_SETTINGS = [
  'core.hooksPath=/dev/null',
  'core.fsmonitor=false',
  'core.splitIndex=false',
  'core.safecrlf=false',
  // A folder that only looks like a repository can arrive in a commit, with settings of its own.
  'safe.bareRepository=explicit',
];
const KEPT_ERROR_CHARS = 2000;
const IDLE_MS = 30_000;
/** These end soon, and leave nothing running. */
const SHORT_COMMANDS = new Set(
  'check-ignore config diff-tree for-each-ref ls-files ls-tree merge-base read-tree rev-list rev-parse status update-ref'.split(
    ' ',
  ),
);

export interface GitPlace {
  cwd: string;
  env?: Environment;
  /** Each is `name=value`. */
  settings?: string[];
}

export interface RunOptions {
  input?: Buffer | string | Readable;
  signal?: AbortSignal;
  timeoutMs?: number;
}

export interface GitResult {
  /** Null if it was stopped. */
  exitCode: number | null;
  stdout: Buffer;
  stderr: string;
}

/** The user's git, with no hooks, no prompts and no writes that were not asked for. */
export class Git {
  private constructor(
    private readonly program: string,
    private readonly place: Required<GitPlace>,
  ) {}

  static at(cwd: string, clientEnv: Environment): Git {
    const program = findProgram('git', clientEnv);
    if (!program) throw new SandporchError('setup', `Git is not installed. Install it with: ${installHint('git')}`);
    const kept = Object.entries(clientEnv).filter(([name]) => !INHERITED.test(name));
    return new Git(program, { cwd, env: { ...Object.fromEntries(kept), ...FIXED_ENV }, settings: [] });
  }

  with({ cwd = this.place.cwd, env, settings = [] }: Partial<GitPlace>): Git {
    const { place } = this;
    return new Git(this.program, { cwd, env: { ...place.env, ...env }, settings: [...place.settings, ...settings] });
  }

  spawn(args: string[]): ChildProcessWithoutNullStreams {
    const { cwd, env } = this.place;
    const child = spawn(this.program, this.withSettings(args), { cwd, env });
    child.stdin.on('error', () => undefined);
    return child;
  }

  /** Fails only if git cannot start, or on `signal`. */
  async attempt(args: string[], options: RunOptions = {}): Promise<GitResult> {
    const { input, timeoutMs, signal } = options;
    signal?.throwIfAborted();
    if (SHORT_COMMANDS.has(args[0]!) && input === undefined && timeoutMs === undefined)
      return this.attemptInShell(args, signal);
    const child = this.spawn(args);
    const chunks: Buffer[] = [];
    child.stdout.on('data', (chunk: Buffer) => chunks.push(chunk));
    const ending = await this.follow(child, options);
    signal?.throwIfAborted();
    return { ...ending, stdout: Buffer.concat(chunks) };
  }

  async run(args: string[], options?: RunOptions): Promise<Buffer> {
    const { exitCode, stdout, stderr } = await this.attempt(args, options);
    if (exitCode !== 0) throw gitFailure(args, stderr);
    return stdout;
  }

  async text(args: string[], options?: RunOptions): Promise<string> {
    return (await this.run(args, options)).toString().replace(/\n$/, '');
  }

  /** What git printed, or undefined if it failed or printed nothing. */
  async answer(args: string[], options?: RunOptions): Promise<string | undefined> {
    const { exitCode, stdout } = await this.attempt(args, options);
    return (exitCode === 0 && stdout.toString().trim()) || undefined;
  }

  /** The fields of output that is separated by NULs. */
  async fields(args: string[], options?: RunOptions): Promise<string[]> {
    return decodePath(await this.run(args, options))
      .split('\0')
      .slice(0, -1);
  }

  /** Destroying the stream ends git. */
  stream(args: string[], options: RunOptions = {}): Readable {
    const child = this.spawn(args);
    const output = new PassThrough().on('error', () => undefined);
    output.once('close', () => stop(child));
    child.stdout.pipe(output, { end: false });
    this.follow(child, options).then(
      ({ exitCode, stderr }) => (exitCode === 0 ? output.end() : output.destroy(gitFailure(args, stderr))),
      (error: Error) => output.destroy(error),
    );
    return output;
  }

  private withSettings(args: string[]): string[] {
    // `config` is asked for the user's own settings.
    const settings = args[0] === 'config' ? [] : [...FIXED_SETTINGS, ...this.place.settings];
    return [...settings.flatMap((setting) => ['-c', setting]), ...args];
  }

  private async attemptInShell(args: string[], signal?: AbortSignal): Promise<GitResult> {
    const { cwd, env } = this.place;
    const words = [this.program, ...this.withSettings(args)];
    const { exitCode, stdout, stderr } = await shells.run({ words, cwd, env, signal });
    signal?.throwIfAborted();
    if (exitCode !== 0 && !existsSync(cwd)) throw folderGone(cwd);
    return { exitCode, stdout, stderr: stderr.toString().slice(-KEPT_ERROR_CHARS) };
  }

  private follow(
    child: ChildProcessWithoutNullStreams,
    { input, signal, timeoutMs }: RunOptions,
  ): Promise<Omit<GitResult, 'stdout'>> {
    const end = (): void => stop(child);
    const timer = timeoutMs === undefined ? undefined : setTimeout(end, timeoutMs);
    signal?.addEventListener('abort', end);
    if (typeof input === 'object' && 'pipe' in input) input.once('error', end).pipe(child.stdin);
    else child.stdin.end(input);
    let stderr = '';
    child.stderr.on('data', (chunk: Buffer) => (stderr = (stderr + chunk.toString()).slice(-KEPT_ERROR_CHARS)));
    return new Promise<Omit<GitResult, 'stdout'>>((resolve, reject) => {
      child.once('close', (exitCode) => resolve({ exitCode, stderr }));
      child.once('error', ({ message }) => {
        const { cwd } = this.place;
        reject(existsSync(cwd) ? new SandporchError('git', `Git could not start: ${message}`) : folderGone(cwd));
      });
    }).finally(() => {
      clearTimeout(timer);
      signal?.removeEventListener('abort', end);
    });
  }
}

/** A filter that git started may outlive it, and hold its pipes open. */
function stop(child: ChildProcessWithoutNullStreams): void {
  child.kill();
  child.stdout.destroy();
  child.stderr.destroy();
}

function folderGone(cwd: string): SandporchError {
  return new SandporchError('git', `${cwd} is gone. Put it back.`);
}

export function gitFailure(args: string[], stderr: string): SandporchError {
  if (/No space left on device|Disk quota exceeded|Out of diskspace/i.test(stderr))
    return new SandporchError('git', DISK_FULL);
  const message = stderr.replace(/^(fatal|error): /gm, '').trim();
  return new SandporchError('git', `git ${args[0]} failed: ${message || 'it was stopped.'}`);
}

/** A long-running git process, such as `cat-file --batch`, so that no request pays for a start. It exits when idle. */
export class GitServer {
  private running?: { child: ChildProcessWithoutNullStreams; output: ByteReader; idle: NodeJS.Timeout; stderr: string };
  private readonly queue = pLimit(1);

  constructor(
    private readonly git: Git,
    private readonly args: string[],
  ) {}

  ask<T>(question: Buffer | string, readAnswer: (output: ByteReader) => Promise<T>): Promise<T> {
    return this.queue(async () => {
      const running = (this.running ??= this.start());
      running.idle.refresh();
      running.child.stdin.write(question);
      try {
        return await readAnswer(running.output);
      } catch {
        this.end();
        throw gitFailure(this.args, running.stderr);
      }
    });
  }

  async close(): Promise<void> {
    await this.queue(() => this.end());
  }

  private start(): NonNullable<GitServer['running']> {
    const child = this.git.spawn(this.args);
    const idle = setTimeout(() => void this.close(), IDLE_MS).unref();
    const running = { child, output: new ByteReader(child.stdout), idle, stderr: '' };
    child.stderr.on('data', (chunk: Buffer) => (running.stderr = chunk.toString()));
    child.on('error', ({ message }) => (running.stderr = message));
    return running;
  }

  private end(): void {
    if (!this.running) return;
    clearTimeout(this.running.idle);
    stop(this.running.child);
    this.running = undefined;
  }
}
