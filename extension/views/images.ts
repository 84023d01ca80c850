import * as vscode from 'vscode';
import { callerEnvironment } from '../../companion/client';
import type { ImageInfo } from '../../companion/protocol/methods/machine';
import { capabilitiesOf } from '../../companion/protocol/sandboxes';
import type { Companion } from '../companion';
import { DisposableOwner } from '../disposable-owner';
import type { Sessions } from '../sessions';
import { excerpt, sizeOf } from '../text';

type Node = ImageInfo | ImageInfo['requests'][number];

const SNAPSHOTS: Record<ImageInfo['snapshot'], string> = {
  usable: 'starts warm',
  none: 'no snapshot',
  stale: 'stale snapshot',
  incomplete: 'incomplete snapshot',
};

/** Virtual machines' images, each with the changes that agents have asked for. */
export class ImagesView extends DisposableOwner implements vscode.TreeDataProvider<Node> {
  private readonly changed = this.own(new vscode.EventEmitter<void>());
  readonly onDidChangeTreeData = this.changed.event;

  constructor(
    private readonly companion: Companion,
    sessions: Sessions,
  ) {
    super();
    const view = this.own(vscode.window.createTreeView('sandporch.images', { treeDataProvider: this }));
    this.own(view.onDidChangeVisibility(() => this.refresh()));
    this.own(companion.onDidChange(() => this.refresh()));
    this.own(
      sessions.onDidChange((changes) => {
        if (
          changes.some(
            ({ before, after }) =>
              capabilitiesOf(after.sandbox).programs === 'disk-image' && before?.state !== after.state,
          )
        )
          this.refresh();
      }),
    );
  }

  refresh(): void {
    this.changed.fire();
  }

  async getChildren(parent?: Node): Promise<Node[]> {
    if (parent) return 'requests' in parent ? parent.requests : [];
    return (await this.companion.client?.request('image.list', { env: callerEnvironment() })) ?? [];
  }

  getTreeItem(node: Node): vscode.TreeItem {
    if ('reason' in node) {
      const { reason, session } = node;
      return {
        label: excerpt(reason, 200),
        description: `asked by ${session}`,
        tooltip: reason,
        iconPath: new vscode.ThemeIcon('comment'),
      };
    }
    const { name, version, desktop, windows, bytes, snapshot, staleBecause, requests } = node;
    const { Expanded, None } = vscode.TreeItemCollapsibleState;
    return {
      label: name,
      description: [SNAPSHOTS[snapshot], windows ?? (desktop && 'desktop'), sizeOf(bytes)].filter(Boolean).join(' · '),
      tooltip: `Version ${version}${staleBecause ? `. Since its snapshot, ${staleBecause}.` : ''}`,
      accessibilityInformation: { label: `${name}, ${SNAPSHOTS[snapshot]}` },
      iconPath: new vscode.ThemeIcon(snapshot === 'usable' ? 'vm-active' : 'vm'),
      collapsibleState: requests.length > 0 ? Expanded : None,
      contextValue: 'image',
    };
  }
}
