import { existsSync, mkdirSync, statSync, unlinkSync, writeFileSync } from 'node:fs';
import { delimiter, isAbsolute, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { messageOf, SandporchError } from '../../protocol/errors';
import type { ProcessSpec } from '../../protocol/guest/processes';
import type { GuestContext } from '../context';
import type { ProcessTrees, ProcessTree } from './process-trees';
import { type Pty, PtyFactory } from './pty';
import { interactiveShell, LEADER, NO_WAITING, pagerWrapper, quote, TIMEOUT_WRAPPER } from './scripts';

export interface Launched {
  pty: Pty;
  tree: ProcessTree;
}

interface Spare extends Launched {
  /** The configuration that it was started with. The spare is discarded if that changes. */
  setting: string;
  expiry: NodeJS.Timeout;
}

/** The system allows 128 KB for one variable. */
const VARIABLE_BYTES = 100_000;
const SPARE_LIFE_MS = 60_000;
const IDLE_MS = 8;
/** Ends a `read` and, unlike a newline, is not echoed. */
const END_OF_INPUT = Buffer.from([4]);
const WRAPPERS = new Map([
  ['less', pagerWrapper('less')],
  ['more', pagerWrapper('more')],
  ['timeout', TIMEOUT_WRAPPER],
]);

/**
 * Starts processes. A command is never among a shell's arguments, where its own `pkill -f` would find it. While
 * commands keep coming, a spare shell is started ahead of the next one.
 */
export class Launcher {
  private readonly ptys = new PtyFactory();
  private spare?: Spare;
  private idleTimer?: NodeJS.Timeout;
  private lastExitAt = -Infinity;

  constructor(
    private readonly context: GuestContext,
    private readonly trees: ProcessTrees,
  ) {}

  launch(spec: ProcessSpec, cwd: string): Launched {
    const launched = this.launchNow(spec, cwd);
    // Near the process limit, a spare shell could use the last slot.
    if (spec.interactive || (this.context.isolated && this.context.processLimit)) return launched;
    // Forking blocks the helper for longer than a short command takes, so wait for an idle moment if there is one.
    const isRush = performance.now() - this.lastExitAt < IDLE_MS;
    clearTimeout(this.idleTimer);
    if (isRush) setImmediate(() => this.prepareSpare(spec));
    void launched.pty.exited.then(() => {
      this.lastExitAt = performance.now();
      clearTimeout(this.idleTimer);
      this.idleTimer = setTimeout(() => this.prepareSpare(spec), IDLE_MS);
    });
    return launched;
  }

  private launchNow(spec: ProcessSpec, cwd: string): Launched {
    const redirection = spec.inputFile ? `exec <${quote(spec.inputFile)}; ` : '';
    const command = redirection + (spec.command ?? interactiveShell(this.find('bash')));
    try {
      const spare = spec.interactive || cwd !== this.context.dir ? undefined : this.useSpare(command, spec);
      if (spare) return spare;
      const tree = this.trees.create();
      if (Buffer.byteLength(command) < VARIABLE_BYTES) {
        const script = '_porch=$SANDPORCH_COMMAND; unset SANDPORCH_COMMAND; eval " $_porch"';
        return this.start(tree, script, { SANDPORCH_COMMAND: command }, spec, cwd);
      }
      this.writeCommand(tree, command);
      const launched = this.start(tree, this.evalFile(tree), {}, spec, cwd);
      this.removeCommandLater(launched);
      return launched;
    } catch (error) {
      throw new SandporchError(
        'sandbox',
        `The command could not start: ${messageOf(error)} The sandbox may be out of processes, memory or disk space.`,
      );
    }
  }

  private prepareSpare(spec: ProcessSpec): void {
    if (this.spare) return;
    try {
      const setting = this.setting();
      const tree = this.trees.create();
      const launched = this.start(tree, `read -r _ || :; ${this.evalFile(tree)}`, {}, spec, this.context.dir);
      this.spare = { ...launched, setting, expiry: setTimeout(() => this.dropSpare(), SPARE_LIFE_MS) };
    } catch {
      // The next command starts the slow way, and reports the cause if it is still there.
    }
  }

  dropSpare(): void {
    clearTimeout(this.idleTimer);
    clearTimeout(this.spare?.expiry);
    this.spare?.pty.close();
    this.spare = undefined;
  }

  private useSpare(command: string, { cols, rows }: ProcessSpec): Launched | undefined {
    const { spare } = this;
    if (!spare || spare.pty.hasExited || spare.setting !== this.setting()) return void this.dropSpare();
    try {
      this.writeCommand(spare.tree, command);
    } catch {
      // On a full disk, the command that frees space must still run.
      return void this.dropSpare();
    }
    clearTimeout(spare.expiry);
    this.spare = undefined;
    spare.pty.resize(cols, rows);
    spare.pty.write(END_OF_INPUT);
    this.removeCommandLater(spare);
    return spare;
  }

  private start(
    tree: ProcessTree,
    script: string,
    more: Record<string, string>,
    spec: ProcessSpec,
    cwd: string,
  ): Launched {
    const bash = this.find('bash');
    const wrapped = bash && !spec.interactive ? [...WRAPPERS].filter(([name]) => this.find(name)) : [];
    const shell = [bash ?? 'sh', '-c', wrapped.map(([, wrapper]) => wrapper).join('') + script, bash ? 'bash' : 'sh'];
    const pty = this.ptys.open({
      argv: [existsSync('/bin/sh') ? '/bin/sh' : 'sh', '-c', LEADER, 'sh', ...shell],
      env: {
        ...this.context.env,
        ...(!spec.interactive && NO_WAITING),
        ...{ TERM: 'xterm-256color', COLORTERM: 'truecolor', PWD: cwd },
        ...tree.env,
        ...more,
      },
      cwd,
      cols: spec.cols,
      rows: spec.rows,
    });
    this.trees.follow(tree, pty);
    return { pty, tree };
  }

  private setting(): string {
    return JSON.stringify([this.context.env, statSync(this.context.dir).ino]);
  }

  find(program: string): string | undefined {
    const folders = (this.context.env.PATH ?? '').split(delimiter).filter((folder) => isAbsolute(folder));
    return ['/usr/local/bin', '/opt/homebrew/bin', '/usr/bin', '/bin', ...folders]
      .map((folder) => join(folder, program))
      .find((path) => existsSync(path));
  }

  private commandFile(tree: ProcessTree): string {
    return join(this.context.privateDir, `command-${tree.id}`);
  }

  private evalFile(tree: ProcessTree): string {
    return `eval " $(${this.find('bash') ? '<' : 'cat '}${quote(this.commandFile(tree))})"`;
  }

  private writeCommand(tree: ProcessTree, command: string): void {
    // An earlier command may have emptied the temporary folder.
    mkdirSync(this.context.privateDir, { recursive: true, mode: 0o700 });
    writeFileSync(this.commandFile(tree), command);
  }

  private removeCommandLater({ pty, tree }: Launched): void {
    void pty.exited
      .then(() => sleep(IDLE_MS))
      .then(() => unlinkSync(this.commandFile(tree)))
      .catch(() => undefined);
  }
}
