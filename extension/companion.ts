import { existsSync, watch } from 'node:fs';
import { basename, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import pLimit from 'p-limit';
import * as vscode from 'vscode';
import { type Client, connect, connectIfRunning, type Connection, dial, openHome } from '../companion/client';
import { type Home, makeRunDir } from '../companion/client/home';
import { messageOf, SandporchError } from '../companion/protocol/errors';
import type { Dispatch } from '../companion/protocol/link/methods';
import type { Peer } from '../companion/protocol/link/peer';
import type { Methods } from '../companion/protocol/methods';
import { VERSION } from '../companion/protocol/version';
import { DisposableOwner } from './disposable-owner';
import { keepRelease } from './release';

/** A socket file appears a moment before it is listened on, and goes a moment after its last client. */
const SOCKET_SETTLE_MS = 300;

const NEEDS_WSL = 'On Windows, Sandporch runs in WSL. Run "WSL: Reopen Folder in WSL", and install Sandporch there.';

/** This window's one connection to the companion. */
export class Companion extends DisposableOwner {
  private readonly changed = this.own(new vscode.EventEmitter<Client | undefined>());
  /** Fires with each new connection, and with undefined when it is lost. */
  readonly onDidChange = this.changed.event;
  private connection?: Connection;
  private readonly exclusively = pLimit(1);
  private knownHome?: Home;

  constructor(
    private readonly extensionDir: string,
    private readonly log: vscode.LogOutputChannel,
    private readonly dispatch: Dispatch,
  ) {
    super();
    this.own({ dispose: () => this.client?.close() });
  }

  get client(): Client | undefined {
    return this.connection?.client;
  }

  get home(): Home {
    return (this.knownHome ??= openHome(process.env));
  }

  /** Connects to a running companion, now or whenever one appears. It never starts one. */
  joinWhenRunning(): void {
    if (process.platform === 'win32') return;
    const joinNow = (): void =>
      void this.exclusively(async () => this.client ?? this.adopt(await connectIfRunning(this.home))).catch(
        this.logFailure,
      );
    try {
      makeRunDir(this.home);
      const watcher = watch(this.home.runDir, { persistent: false }, (_change, name) => {
        if (name === basename(this.home.socket)) setTimeout(joinNow, SOCKET_SETTLE_MS);
      }).on('error', this.logFailure);
      this.own({ dispose: () => watcher.close() });
    } catch (error) {
      this.logFailure(error);
    }
    joinNow();
  }

  /** The connection, for which a companion is started if need be. */
  ensure(): Promise<Client> {
    return this.exclusively(async () => {
      if (this.client?.isOpen) return this.client;
      if (process.platform === 'win32') throw new SandporchError('usage', NEEDS_WSL);
      const connection = (await connectIfRunning(this.home)) ?? (await this.launch());
      this.adopt(connection);
      return connection.client;
    });
  }

  readonly request: Peer<Methods>['request'] = async (method, params, signal) =>
    (await this.ensure()).request(method, params, signal);

  /** Restarts a companion of an older release, unless it has open sessions. */
  async upgradeIfIdle(): Promise<void> {
    const client = await this.ensure();
    const running = this.connection?.companion;
    if (!running || running.version.localeCompare(VERSION, 'en', { numeric: true }) >= 0) return;
    const { openSessions } = await client.request('hello', { protocol: running.protocol });
    if (openSessions === 0) await this.restart();
  }

  /** Saves and closes every session first. */
  async restart(): Promise<void> {
    await this.exclusively(async () => {
      const old = await dial(this.home);
      await old?.request('companion.stop', {});
      await Promise.all([old?.closed, this.client?.closed]);
    });
    await this.ensure();
  }

  /** After a crash, starts the companion whose recovery saves the work. A clean stop leaves no socket behind. */
  async reviveIfCrashed(): Promise<void> {
    await sleep(SOCKET_SETTLE_MS);
    if (!this.disposed && existsSync(this.home.socket)) await this.ensure().catch(this.logFailure);
  }

  private async launch(): Promise<Connection> {
    const distDir = await keepRelease(this.extensionDir, this.home.cacheDir).catch((error: unknown) => {
      // Running from the extension's own folder works until an upgrade deletes it.
      this.logFailure(error);
      return join(this.extensionDir, 'dist');
    });
    return connect(this.home, distDir, process.env);
  }

  private adopt(connection: Connection | undefined): void {
    if (!connection) return;
    const { client, companion } = connection;
    if (this.disposed) return client.close();
    this.connection = connection;
    this.log.info(`Connected to companion ${companion.version}, process ${companion.pid}.`);
    client.serve(this.dispatch);
    client.request('session.attend', { all: true }).catch(this.logFailure);
    client.request('models.offerEditor', {}).catch(this.logFailure);
    void client.closed.then((reason) => {
      if (this.disposed || this.connection !== connection) return;
      this.log.info(`Lost the companion: ${reason}.`);
      this.connection = undefined;
      this.changed.fire(undefined);
    });
    this.changed.fire(client);
  }

  private readonly logFailure = (error: unknown): void => this.log.warn(messageOf(error));
}
