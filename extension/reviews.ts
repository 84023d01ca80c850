import pLimit from 'p-limit';
import * as vscode from 'vscode';
import type { FileChange } from '../companion/protocol/shapes';
import type { Companion } from './companion';
import { type Feeds, LeaseSet } from './feeds';
import { notify, showFailure } from './notify';
import { DisposableOwner } from './disposable-owner';
import { sidesOf } from './session-files';

const REMEMBERED = 'reviews.v1';

interface Review {
  session: string;
  name: string;
  /** The list that its tab was opened with, as JSON. */
  files: string;
}

/**
 * The tabs that show all of a session's changes. The editor fixes such a tab's list of files when it opens, so a tab
 * whose list is out of date is opened again when it comes to the front. One that is in front already only offers that,
 * because opening takes the keyboard from wherever the person is typing, and loses their place in the diff.
 */
export class Reviews extends DisposableOwner {
  private reviews: Review[];
  private inFront?: Review;
  private offered?: Review;
  private readonly leases: LeaseSet;
  private readonly exclusively = pLimit(1);

  constructor(
    private readonly companion: Companion,
    feeds: Feeds,
    private readonly storage: vscode.Memento,
  ) {
    super();
    this.reviews = storage.get(REMEMBERED, []);
    this.leases = this.own(new LeaseSet(feeds));
    const { tabGroups } = vscode.window;
    for (const event of [feeds.onDidChangeFiles, tabGroups.onDidChangeTabs, tabGroups.onDidChangeTabGroups]) {
      this.own(event(() => this.refreshSoon()));
    }
    this.refreshSoon();
  }

  show({ session, name }: Omit<Review, 'files'>): Promise<void> {
    return this.exclusively(async () =>
      this.open({ session, name }, await this.companion.request('work.changes', { session })),
    );
  }

  private refreshSoon(): void {
    if (this.reviews.length > 0 && this.exclusively.pendingCount === 0)
      this.exclusively(() => this.refresh()).catch(showFailure);
  }

  private async refresh(): Promise<void> {
    this.keep(this.reviews.filter((review) => tabsOf(review).length > 0));
    const review = this.reviews.find(isActive);
    const wasInFront = review === this.inFront;
    this.inFront = review;
    if (!review) return;
    const { session } = review;
    // A session that was removed, or a companion that is away, leaves the tab as it is.
    const changes = await this.companion.client
      ?.request('work.changes', { session, scan: false })
      .catch(() => undefined);
    if (!changes || JSON.stringify(changes) === review.files || !isActive(review)) return;
    if (wasInFront) this.offerRefresh(review);
    else await this.open(review, changes);
  }

  private offerRefresh(review: Review): void {
    if (this.offered === review) return;
    this.offered = review;
    notify('info', `${review.name} has changed other files than this review lists.`, {
      Refresh: () => this.show(review),
    });
  }

  private async open({ session, name }: Omit<Review, 'files'>, changes: FileChange[]): Promise<void> {
    const review = { session, name, files: JSON.stringify(changes) };
    const files = changes.map((change) => {
      const { before, after } = sidesOf(session, change);
      return [after ?? before, before, after];
    });
    if (files.length === 0) notify('info', `${name} has changed no file.`);
    else await vscode.commands.executeCommand('vscode.changes', tabTitle(review), files);
    const outdated = tabsOf(review).filter((tab) => files.length === 0 || !isInFront(tab));
    await vscode.window.tabGroups.close(outdated, true);
    this.keep([...this.reviews.filter((other) => other.name !== name), review]);
    this.inFront = review;
  }

  private keep(reviews: Review[]): void {
    this.reviews = reviews;
    this.leases.keepOnly(reviews.map(({ session }) => session));
    void this.storage.update(REMEMBERED, reviews);
  }
}

function tabTitle({ name }: Review): string {
  return `Changes in ${name}`;
}

/** The editor adds the number of files to the title, and gives extensions no other way to recognise these tabs. */
function tabsOf(review: Review): vscode.Tab[] {
  const tabs = vscode.window.tabGroups.all.flatMap((group) => group.tabs);
  return tabs.filter(({ label }) => `${label} `.startsWith(`${tabTitle(review)} `));
}

function isActive(review: Review): boolean {
  return tabsOf(review).some(isInFront);
}

function isInFront(tab: vscode.Tab): boolean {
  return tab.isActive && tab.group.isActive;
}
