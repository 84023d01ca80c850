import { basename } from 'node:path';
import * as vscode from 'vscode';
import type { SessionStatus } from '../../companion/protocol/methods/session';
import { describeRoom, lookOf } from '../../companion/protocol/phase-text';
import { countOf } from '../../companion/protocol/report-text';
import type { Groups } from '../attempts/groups';
import { groupItem, isGroup, type SessionRow, withGroups } from '../attempts/tree';
import type { Companion } from '../companion';
import type { Memory } from '../memory';
import { showFailure } from '../notify';
import { DisposableOwner } from '../disposable-owner';
import { isHere, isJoined, type Sessions, titleOf } from '../sessions';
import { excerpt, sizeOf } from '../text';
import { iconOf } from './icons';
import { Redraw } from './redraw';

export class SessionsView extends DisposableOwner implements vscode.TreeDataProvider<SessionRow> {
  private readonly redraw = this.own(new Redraw());
  readonly onDidChangeTreeData = this.redraw.event;
  private readonly view = this.own(
    vscode.window.createTreeView('sandporch.sessions', { treeDataProvider: this, canSelectMany: true }),
  );
  /** Of ended sessions. Undefined if it could not be measured. */
  private readonly diskUse = new Map<string, number | undefined>();
  private measuring = false;

  constructor(
    private readonly companion: Companion,
    private readonly sessions: Sessions,
    private readonly groups: Groups,
    memory: Memory,
  ) {
    super();
    // Until there is a session, the palette lists only what a newcomer can use.
    let known: boolean | undefined;
    const setHasSessions = (has: boolean): void => {
      memory.hasSessions = has;
      if (has !== known) void vscode.commands.executeCommand('setContext', 'sandporch.hasSessions', (known = has));
    };
    setHasSessions(memory.hasSessions);
    this.own(sessions.onDidChange(() => this.refresh()));
    this.own(groups.onDidChange(() => this.refresh()));
    this.own(sessions.onDidChange((transitions) => transitions.length > 0 && setHasSessions(true)));
    this.own(sessions.onDidRemove(() => setHasSessions(sessions.all.length > 0)));
    this.own(
      this.view.onDidChangeVisibility(({ visible }) => {
        // Only the companion can list past sessions. It is not started just to find that there are none.
        if (visible && memory.hasSessions) sessions.load().catch(showFailure);
        this.refresh();
      }),
    );
    this.own(
      companion.onDidChange((client) => vscode.commands.executeCommand('setContext', 'sandporch.connected', !!client)),
    );
  }

  getChildren(parent?: SessionRow): SessionRow[] {
    if (!parent) return withGroups(this.sessions.childrenOf(undefined), this.groups);
    if (!isGroup(parent)) return this.sessions.childrenOf(parent.session);
    return this.groups.get(parent.group)?.attempts.flatMap(({ session }) => this.sessions.get(session) ?? []) ?? [];
  }

  getTreeItem(status: SessionRow): vscode.TreeItem {
    if (isGroup(status)) return groupItem(status);
    const { session, state, task, branch, dir, sandbox, model, room } = status;
    const look = lookOf(status);
    const bytes = this.diskUse.get(session);
    const attempt = this.groups.get(status.group)?.attempts.find((one) => one.session === session);
    const facts = [
      attempt?.chosen && 'Chosen',
      look.label,
      state === 'ended' && status.outcome && 'closed',
      bytes !== undefined && sizeOf(bytes),
      room && describeRoom(room),
      !isJoined(status) && !isHere(status) && !this.sessions.get(status.parent) && basename(dir),
    ];
    return {
      // The tree never changes whether an id is expanded, so a session gets a new id with its first child.
      id: this.sessions.hasChildren(session) ? `${session}/parent` : session,
      label: titleOf(status),
      description: facts.filter(Boolean).join(' · '),
      accessibilityInformation: { label: [titleOf(status), ...facts].filter(Boolean).join(', ') },
      iconPath: iconOf(look),
      collapsibleState: this.foldingOf(status),
      tooltip: [task && excerpt(task, 300), dir, branch, [sandbox, model].filter(Boolean).join(' · ')]
        .filter(Boolean)
        .join('\n'),
      contextValue: isJoined(status)
        ? 'joined'
        : `${state === 'ended' ? 'ended' : 'open'}${room ? ' shared' : ''}${attempt ? ' rival' : ''}`,
      command: { command: 'sandporch.show', title: 'Show Session', arguments: [{ session }] },
    };
  }

  private foldingOf({ session, state }: SessionStatus): vscode.TreeItemCollapsibleState {
    const { None, Collapsed, Expanded } = vscode.TreeItemCollapsibleState;
    if (!this.sessions.hasChildren(session)) return None;
    return state === 'ended' ? Collapsed : Expanded;
  }

  private refresh(): void {
    const { all } = this.sessions;
    for (const { session, state } of all) if (state !== 'ended') this.diskUse.delete(session);
    const waiting = all.filter((status) => status.state === 'waiting' && !isJoined(status)).length;
    this.view.badge = waiting
      ? { value: waiting, tooltip: `${countOf(waiting, 'session')} waiting for you` }
      : undefined;
    this.redraw.ifChanged([...all, ...this.groups.all].map((status) => this.getTreeItem(status)));
    void this.measureNext();
  }

  /** One at a time and only while the view shows, since each walks a folder. */
  private async measureNext(): Promise<void> {
    if (this.measuring || !this.view.visible) return;
    const { client } = this.companion;
    const next = this.sessions.all.find(({ session, state }) => state === 'ended' && !this.diskUse.has(session));
    if (!client || !next) return;
    this.measuring = true;
    const use = await client.request('session.diskUse', { session: next.session }).catch(() => undefined);
    this.diskUse.set(next.session, use?.bytes);
    this.measuring = false;
    if (!this.disposed) this.refresh();
  }
}
