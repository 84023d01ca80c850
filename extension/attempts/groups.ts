import * as vscode from 'vscode';
import type { Client } from '../../companion/client';
import { isUnderWay } from '../../companion/protocol/attempts-text';
import { messageOf } from '../../companion/protocol/errors';
import type { GroupStatus } from '../../companion/protocol/methods/attempts';
import type { Companion } from '../companion';
import type { Keys } from '../keys';
import { DisposableOwner } from '../disposable-owner';
import type { Sessions } from '../sessions';

/** The companion's groups of attempts, kept up to date. */
export class Groups extends DisposableOwner {
  private readonly changed = this.own(new vscode.EventEmitter<void>());
  readonly onDidChange = this.changed.event;
  private readonly decided = this.own(new vscode.EventEmitter<GroupStatus>());
  readonly onDidDecide = this.decided.event;
  private known = new Map<string, GroupStatus>();
  private readonly followed = new Set<string>();
  /** Those that were under way when the companion went. This window has the keys to go on with them. */
  private cutShort: string[] = [];

  constructor(
    private readonly companion: Companion,
    private readonly keys: Keys,
    sessions: Sessions,
    private readonly log: vscode.LogOutputChannel,
  ) {
    super();
    this.own(companion.onDidChange((client) => (client ? this.connected(client) : this.lost()).catch(this.logFailure)));
    this.own(
      this.onDidDecide(({ group, attempts }) => {
        const winner = attempts.find(({ chosen }) => chosen)?.session;
        if (winner && sessions.current?.group === group) sessions.choose(winner);
      }),
    );
    this.own(sessions.onDidRemove(() => this.known.size > 0 && this.list().catch(this.logFailure)));
    this.own(
      sessions.onDidChange((transitions) => {
        for (const { before, after } of transitions)
          if (after.group && (before || after.state !== 'ended')) this.follow(after.group);
      }),
    );
  }

  get all(): GroupStatus[] {
    return [...this.known.values()].sort((a, b) => b.createdAt.localeCompare(a.createdAt));
  }

  get(group: string | undefined): GroupStatus | undefined {
    return group === undefined ? undefined : this.known.get(group);
  }

  update(status: GroupStatus): void {
    const before = this.known.get(status.group);
    this.known.set(status.group, status);
    this.changed.fire();
    if (before && isUnderWay(before) && status.state === 'done') this.decided.fire(status);
    if (isUnderWay(status)) this.follow(status.group);
  }

  async resume(group: string): Promise<void> {
    this.update(await this.companion.request('attempts.resume', { group, env: await this.keys.environment() }));
  }

  /** Reads a group's status, and goes on doing so for as long as it is under way. */
  follow(group: string): void {
    const { client } = this.companion;
    if (!client || this.followed.has(group)) return;
    this.followed.add(group);
    const read = async (after?: string): Promise<void> => {
      const status = await client.request('attempts.status', { group, after });
      this.update(status);
      if (isUnderWay(status) && !this.disposed) return read(status.revision);
    };
    void read()
      .catch(this.logFailure)
      .finally(() => this.followed.delete(group));
  }

  private async connected(client: Client): Promise<void> {
    await this.list(client);
    for (const group of this.cutShort.splice(0)) if (this.get(group)?.state === 'interrupted') await this.resume(group);
  }

  private async lost(): Promise<void> {
    this.cutShort = this.all.filter(isUnderWay).map(({ group }) => group);
    this.known.clear();
    this.changed.fire();
  }

  private async list(client = this.companion.client): Promise<void> {
    const groups = (await client?.request('attempts.list', {})) ?? [];
    this.known = new Map(groups.map((status) => [status.group, status]));
    this.changed.fire();
    for (const { group } of groups.filter(isUnderWay)) this.follow(group);
  }

  private readonly logFailure = (error: unknown): void => this.log.warn(messageOf(error));
}
