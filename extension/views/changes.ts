import { posix } from 'node:path';
import pLimit from 'p-limit';
import * as vscode from 'vscode';
import { messageOf } from '../../companion/protocol/errors';
import type { FileChange } from '../../companion/protocol/shapes';
import type { Companion } from '../companion';
import type { Feeds, Lease } from '../feeds';
import { DisposableOwner } from '../disposable-owner';
import { type Sessions, titleOf } from '../sessions';

type Change = FileChange & { session: string };

/** Only for the file icon and the badge. Nothing is opened by it. */
const BADGE_SCHEME = 'sandporch-change';

const badge = (letter: string, status: FileChange['status']): vscode.FileDecoration =>
  new vscode.FileDecoration(letter, status, new vscode.ThemeColor(`gitDecoration.${status}ResourceForeground`));

/** The files that the current session has changed. It follows the session only while it shows. */
export class ChangesView extends DisposableOwner implements vscode.TreeDataProvider<Change> {
  private readonly changed = this.own(new vscode.EventEmitter<void>());
  readonly onDidChangeTreeData = this.changed.event;
  private readonly view = this.own(
    vscode.window.createTreeView('sandporch.changes', { treeDataProvider: this, canSelectMany: true }),
  );
  private readonly exclusively = pLimit(1);
  private lease?: Lease;
  private changes: Change[] = [];

  constructor(
    private readonly companion: Companion,
    private readonly sessions: Sessions,
    private readonly feeds: Feeds,
  ) {
    super();
    const badges: Record<string, vscode.FileDecoration> = {
      added: badge('A', 'added'),
      modified: badge('M', 'modified'),
      deleted: badge('D', 'deleted'),
    };
    this.own(
      vscode.window.registerFileDecorationProvider({
        provideFileDecoration: ({ scheme, query }) => (scheme === BADGE_SCHEME ? badges[query] : undefined),
      }),
    );
    this.own({ dispose: () => void this.lease?.dispose() });
    this.own(sessions.onDidChange(() => this.follow()));
    this.own(this.view.onDidChangeVisibility(() => this.follow()));
    this.own(feeds.onDidChangeFiles((session) => session === this.lease?.feed.session && this.loadSoon()));
  }

  getChildren(parent?: Change): Change[] {
    return parent ? [] : this.changes;
  }

  getTreeItem({ session, path, status }: Change): vscode.TreeItem {
    const folder = posix.dirname(path);
    return {
      id: `${session}/${path}`,
      label: posix.basename(path),
      description: folder === '.' ? undefined : folder,
      tooltip: path,
      contextValue: status,
      resourceUri: vscode.Uri.from({ scheme: BADGE_SCHEME, path: `/${path}`, query: status }),
      command: { command: 'sandporch.openChange', title: 'Open Change', arguments: [{ session, path }] },
    };
  }

  private follow(): void {
    const { current } = this.sessions;
    this.view.description = current && titleOf(current);
    const wanted = this.view.visible ? current?.session : undefined;
    if (wanted === this.lease?.feed.session) return;
    this.lease?.dispose();
    this.lease = wanted === undefined ? undefined : this.feeds.lease(wanted);
    if (this.changes[0]?.session !== current?.session) this.setChanges([]);
    this.loadSoon();
  }

  private loadSoon(): void {
    if (this.exclusively.pendingCount === 0) void this.exclusively(() => this.load());
  }

  private async load(): Promise<void> {
    const { current } = this.sessions;
    const { client } = this.companion;
    if (!this.lease || !current || !client || current.state === 'starting') return;
    const { session } = current;
    let problem: string | undefined;
    const changes = await client.request('work.changes', { session }).catch((error: unknown) => {
      problem = messageOf(error);
      return [];
    });
    if (session !== this.sessions.current?.session) return;
    this.view.message = problem;
    this.setChanges(changes.map((change) => ({ ...change, session })));
  }

  /** While a tree refreshes, the editor drops clicks on its rows. So it refreshes only when a new list is at hand. */
  private setChanges(changes: Change[]): void {
    if (JSON.stringify(changes) === JSON.stringify(this.changes)) return;
    this.changes = changes;
    this.changed.fire();
  }
}
