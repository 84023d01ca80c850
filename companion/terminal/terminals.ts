import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import { SandporchError } from '../protocol/errors';
import { LIMITS } from '../protocol/limits';
import type { CommandResult } from '../protocol/shapes';
import { MAIN_TERMINAL } from '../protocol/status';
import { checkCommand } from './command';
import { MainTerminal, type PaneRequest } from './main-terminal';
import { NamedTerminal, type Place, type TerminalSpec } from './named-terminal';
import { Pane } from './pane';
import type { SessionTerminals, TerminalsConfig, Typing } from './types';
import { ControlViewer } from './viewers/control';
import { PtyViewer } from './viewers/pty';
import type { AttachRequest, Viewer } from './viewers/viewer';
import { Watch, type WatchReason, type WatchRequest } from './watch';

/** Resolves once the main pane is up, which may be before the sandbox is. */
export async function openTerminals(config: TerminalsConfig): Promise<Terminals> {
  return new Terminals(config, await openPane(config, MAIN_TERMINAL, 0));
}

/** A session's terminals: the shared pane, and any that were opened by name. */
export class Terminals implements SessionTerminals {
  readonly main: MainTerminal;
  private readonly named = new Map<string, NamedTerminal>();
  private readonly opening = new Map<string, Promise<unknown>>();
  private panesOpened = 0;
  private closing?: Promise<void>;

  constructor(
    private readonly config: TerminalsConfig,
    pane: Pane,
  ) {
    this.main = new MainTerminal(pane, config);
    void pane.server.gone.then(async (cause) => {
      if (pane.isClosed) return;
      config.onDied(cause);
      await pane.close();
    });
  }

  /** Whether a person could be changing files: their shell runs a command, or they are in a named terminal. */
  get isPersonActive(): boolean {
    return this.main.isShellBusy || [...this.named.values()].some(({ pane }) => pane.isAttended);
  }

  async run(request: PaneRequest): Promise<CommandResult> {
    const { exitCode, output, truncated, timedOut } = await this.main.run(request);
    return { exitCode, output, truncated, timedOut };
  }

  /** A terminal whose program has exited gives up its name to a new one. */
  async open(spec: TerminalSpec): Promise<void> {
    const { name } = spec;
    checkCommand(spec.command ?? '');
    if (this.named.get(name)?.state === 'exited') await this.closeNamed(name);
    if (this.closing) throw new SandporchError('ended', 'The session is closing.');
    if (name === MAIN_TERMINAL || this.named.has(name) || this.opening.has(name)) {
      throw new SandporchError('conflict', `There is a terminal named ${name} already. Choose another name.`);
    }
    if (this.named.size + this.opening.size >= LIMITS.namedTerminals) {
      throw new SandporchError('too-large', `${LIMITS.namedTerminals} terminals are open already. Close one first.`);
    }
    const opening = this.openNamed(spec).finally(() => this.opening.delete(name));
    this.opening.set(name, opening);
    await opening;
  }

  async closeNamed(name: string): Promise<void> {
    if (name === MAIN_TERMINAL) throw new SandporchError('refused', 'The main terminal closes only with its session.');
    const terminal = this.findNamed(name);
    this.named.delete(name);
    await terminal.close().finally(() => this.config.emit({ kind: 'terminal.closed', terminal: name }));
  }

  statusOf(name: string): Pick<NamedTerminal, 'state' | 'exitCode'> {
    if (name === MAIN_TERMINAL) return { state: 'running' };
    const { state, exitCode } = this.findNamed(name);
    return { state, exitCode };
  }

  async type(name: string, typing: Typing): Promise<void> {
    this.named.get(name)?.requireAlive();
    await this.find(name).pane.type(typing);
  }

  async screen(name: string, scrollback = 0): Promise<string> {
    return this.find(name).pane.screen(scrollback);
  }

  async watch(name: string, request: WatchRequest, signal: AbortSignal): Promise<WatchReason> {
    return new Watch(this.find(name), request, (listener) => this.config.followEvents(listener), signal).result;
  }

  async attach(name: string, request: AttachRequest): Promise<Viewer> {
    const { pane } = this.find(name);
    if (pane.viewers.size >= LIMITS.viewersPerTerminal) {
      throw new SandporchError(
        'too-large',
        `${LIMITS.viewersPerTerminal} viewers are attached already. Detach one first.`,
      );
    }
    const transport =
      request.transport ?? this.named.get(name)?.spec.transport ?? this.config.options.terminalTransport;
    const viewer =
      transport === 'pty' && !request.member
        ? new PtyViewer(pane, request, this.config.distDir)
        : new ControlViewer(pane, request);
    await viewer.attached;
    if (pane.isClosed || request.stream.destroyed) viewer.detach();
    return viewer;
  }

  async stopBackground(): Promise<void> {
    const forks = [...this.named.values()].filter(({ spec }) => spec.fork).map((terminal) => terminal.stop());
    await Promise.all([
      ...forks,
      (await this.config.guest).request('process.stopAll', {}, AbortSignal.timeout(10_000)),
    ]);
  }

  close(): Promise<void> {
    return (this.closing ??= this.closeAll());
  }

  private async closeAll(): Promise<void> {
    await Promise.allSettled(this.opening.values());
    await Promise.allSettled([this.main.pane.close(), ...[...this.named.keys()].map((name) => this.closeNamed(name))]);
    await rm(this.config.socketDir, { recursive: true, force: true });
  }

  private async openNamed(spec: TerminalSpec): Promise<void> {
    const { config } = this;
    const { name, dir } = spec;
    const fork = spec.fork ? await config.fork() : undefined;
    const place: Place = fork ? { guest: fork.guest, stop: () => fork.stop() } : { guest: await config.guest };
    try {
      if (dir !== undefined) await place.guest.request('process.checkDir', { dir });
      const pane = await openPane(config, name, ++this.panesOpened);
      config.emit({ kind: 'terminal.opened', terminal: name });
      this.named.set(name, new NamedTerminal(pane, spec, place, config.emit));
      void pane.server.gone.then(async (cause) => {
        if (pane.isClosed) return;
        config.emit({
          kind: 'notice',
          level: 'warning',
          text: `Terminal ${name} was closed, because its tmux server died: ${cause}`,
        });
        await this.closeNamed(name).catch(() => undefined);
      });
    } catch (error) {
      await place.stop?.();
      throw error;
    }
  }

  private find(name: string): MainTerminal | NamedTerminal {
    const terminal = name === MAIN_TERMINAL ? this.main : this.findNamed(name);
    if (terminal.pane.isClosed)
      throw new SandporchError('ended', 'The terminal has closed. Resume the session to get a new one.');
    return terminal;
  }

  private findNamed(name: string): NamedTerminal {
    const terminal = this.named.get(name);
    if (terminal) return terminal;
    const names = [MAIN_TERMINAL, ...this.named.keys()].join(', ');
    throw new SandporchError(
      'not-found',
      `There is no terminal named ${JSON.stringify(name.slice(0, 100))}. These are open: ${names}.`,
    );
  }
}

/** The socket is named by number, to keep its path short. */
function openPane(
  { title, socketDir, clientEnv, options, emit }: TerminalsConfig,
  name: string,
  number: number,
): Promise<Pane> {
  const server = {
    socket: join(socketDir, `tmux${number}`),
    title: name === MAIN_TERMINAL ? title : `${title} / ${name}`,
    clientEnv,
    allowClipboard: options.allowClipboard ?? false,
  };
  return Pane.open(name, server, emit);
}
