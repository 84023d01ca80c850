import { existsSync } from 'node:fs';
import { execa } from 'execa';
import { SandporchError } from '../protocol/errors';
import { LIMITS } from '../protocol/limits';
import type { Environment } from '../protocol/shapes';
import { findProgram } from '../system/programs';
import type { ProjectRequest } from './types';

/** These would point git at another repository, or make it print credentials. */
const UNSAFE_VARIABLES = /^GIT_(DIR|WORK_TREE|COMMON_DIR|INDEX_FILE|OBJECT_DIRECTORY|NAMESPACE|CURL_VERBOSE|TRACE\w*)$/;
/** A hook may be, or may run, a file of the project, and that may by now be one that a sandbox wrote. */
const NO_HOOKS = ['-c', 'core.hooksPath=/dev/null'];

export interface RunResult {
  ok: boolean;
  stdout: string;
  stderr: string;
}

export interface RunOptions {
  input?: string;
  env?: Environment;
  seconds?: number;
}

/** Runs the user's own git, ssh or forge CLI, with the user's settings and no terminal to prompt on. */
export class UserTools {
  constructor(private readonly request: Omit<ProjectRequest, 'target'>) {}

  git(args: string[], options?: RunOptions): Promise<RunResult> {
    return this.run('git', ['--git-dir', this.request.gitDir, ...NO_HOOKS, ...args], options);
  }

  /** What git prints, or undefined if it fails. */
  async output(...args: string[]): Promise<string | undefined> {
    const { ok, stdout } = await this.git(args);
    return ok ? stdout : undefined;
  }

  async run(name: string, args: string[], options: RunOptions = {}): Promise<RunResult> {
    const { input = '', seconds = LIMITS.forgeRequestSeconds } = options;
    const { root, env, signal } = this.request;
    signal.throwIfAborted();
    const program = findProgram(name, env);
    if (!program) return { ok: false, stdout: '', stderr: `${name} is not installed.` };
    const kept = Object.fromEntries(Object.entries(env).filter(([variable]) => !UNSAFE_VARIABLES.test(variable)));
    const child = execa(program, args, {
      cwd: existsSync(root) ? root : '/',
      env: { ...kept, LC_ALL: 'C', GIT_TERMINAL_PROMPT: '0', ...options.env },
      extendEnv: false,
      input,
      detached: true,
      reject: false,
    });
    let timedOut = false;
    // ssh and credential helpers are in the child's own process group.
    const end = (): void => {
      try {
        if (child.pid) process.kill(-child.pid, 'SIGKILL');
      } catch {
        // It has just ended.
      }
    };
    const timer = setTimeout(() => {
      timedOut = true;
      end();
    }, seconds * 1000);
    signal.addEventListener('abort', end);
    const { failed, stdout, stderr } = await child;
    clearTimeout(timer);
    signal.removeEventListener('abort', end);
    signal.throwIfAborted();
    if (timedOut) throw new SandporchError('network', `${name} did not finish in ${seconds} s. Check the connection.`);
    return { ok: !failed, stdout, stderr };
  }
}
