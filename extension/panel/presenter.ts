import type { SessionEvent } from '../../companion/protocol/events';
import type { NetworkDecision, PanelLive, PanelResult, PanelState, ToPanel } from '../../companion/protocol/panel';
import type { FileChange } from '../../companion/protocol/shapes';
import { effectiveEvents } from '../../companion/protocol/effective-events';
import type { SessionState } from '../../companion/protocol/state';
import { MAIN_TERMINAL, reportOf, statusOf } from '../../companion/protocol/status';
import type { Update } from '../../companion/protocol/update';
import { inEditorWords, reportInEditorWords } from '../editor-words';
import { Timeline } from './timeline';

/** How many rows the panel opens with, and how many more "Show earlier" brings. */
const PAGE_ROWS = 60;
const MOST_DECISIONS = 200;

/** Turns a session's log into messages for the panel. It sends only what changed, so long logs cost no more to draw. */
export class Presenter {
  private timeline: Timeline;
  private readonly network = new Map<string, NetworkDecision>();
  private progress?: string;
  private pause?: string;
  private isReplying = false;
  private snapshot?: string;
  /** The files as they were last pushed. */
  private published?: { snapshot?: string };
  /** The files that differ from the start now. The log lists only those of the last commit. */
  changes?: FileChange[];
  /** The error of each check that could not run, even if it has been corrected since. */
  private readonly checkProblems = new Set<string>();
  /** The event that the result card follows. */
  private restedAt?: number;
  /** The index of the first row that the panel holds. Undefined until it holds any. */
  private firstShown?: number;
  private told: { state?: string; live?: string } = {};

  /** `log` is the session's whole log, and grows. */
  constructor(
    private readonly log: readonly SessionEvent[],
    private readonly you?: string,
  ) {
    this.timeline = new Timeline(effectiveEvents(log), you);
    for (const event of log) this.track(event);
  }

  /** The events among these are in the log already. */
  take(updates: Update[]): void {
    for (const update of updates) {
      if ('live' in update) continue;
      this.track(update);
      this.timeline.add(update);
    }
    if (updates.some((update) => 'kind' in update && update.kind === 'rewound')) {
      this.timeline = new Timeline(effectiveEvents(this.log), this.you);
      this.firstShown = undefined;
    }
  }

  /** Call when the page has loaded, so that everything is sent again. */
  startOver(): void {
    this.firstShown = undefined;
    this.told = {};
  }

  earlier(): ToPanel {
    const end = this.firstShown ?? 0;
    const earlier = Math.max(0, end - PAGE_ROWS);
    this.firstShown = earlier;
    return { type: 'rows', rows: this.timeline.rows.slice(earlier, end), replace: false, earlier };
  }

  /** The messages that bring the panel up to date. */
  news(session: SessionState, live: PanelLive, connected: boolean, room?: PanelState['room']): ToPanel[] {
    const state = { ...this.stateOf(session, connected), room, members: session.members };
    const { told } = this;
    this.told = { state: JSON.stringify(state), live: JSON.stringify(live) };
    const messages = this.newRows();
    if (told.live !== this.told.live) messages.push({ type: 'live', live });
    if (told.state !== this.told.state) messages.push({ type: 'state', state });
    return messages;
  }

  private newRows(): ToPanel[] {
    const { rows } = this.timeline;
    const changed = this.timeline.takeChanged();
    if (this.firstShown === undefined) {
      const earlier = (this.firstShown = Math.max(0, rows.length - PAGE_ROWS));
      return [{ type: 'rows', rows: rows.slice(earlier), replace: true, earlier }];
    }
    const firstId = rows[this.firstShown]?.id ?? 0;
    const visible = changed.filter(({ id }) => id >= firstId);
    return visible.length > 0 ? [{ type: 'rows', rows: visible, replace: false, earlier: this.firstShown }] : [];
  }

  /** Tracks facts that come from the whole log, including events that a rewind skipped. */
  private track(event: SessionEvent): void {
    switch (event.kind) {
      case 'message':
        if (event.intent === 'question' || event.restates) this.isReplying = !event.restates;
        break;
      case 'notice':
        if (event.level === 'error') this.isReplying = false;
        break;
      case 'agent.answer':
      case 'session.ended':
        this.isReplying = false;
        break;
      case 'agent.paused':
        this.pause = event.text;
        break;
      case 'checkpoint':
        this.snapshot = event.snapshot;
        break;
      case 'published':
        if (event.published.branchUrl) this.published = { snapshot: this.snapshot };
        break;
      case 'agent.started':
        this.restedAt = undefined;
        break;
      case 'verification.finished':
        this.progress = undefined;
        this.restedAt = event.seq;
        break;
      case 'rewound':
        this.snapshot = event.snapshot;
        this.restedAt = event.seq;
        break;
      case 'agent.stopped':
        this.restedAt = event.seq;
        break;
      case 'session.progress':
        this.progress = event.text;
        break;
      case 'session.ready':
      case 'verification.cancelled':
        this.progress = undefined;
        break;
      case 'check.unusable':
        this.checkProblems.add(event.text);
        break;
      case 'network.decision': {
        const { allowed, reason } = event;
        const target = `${event.host}:${event.port}`;
        const key = `${allowed} ${target}`;
        const count = (this.network.get(key)?.count ?? 0) + (event.repeats ?? 1);
        this.network.delete(key);
        this.network.set(key, { target, allowed, reason, count });
      }
    }
  }

  private stateOf(session: SessionState, connected: boolean): PanelState {
    const { lastSeq, ...status } = statusOf(session);
    return {
      ...status,
      connected,
      agentAtWork: session.agent !== 'off',
      takenOver: session.heldBy !== undefined && !session.ended,
      agentCommand: session.agentCommand,
      progress: this.progress,
      pause: session.agent === 'paused' ? this.pause : undefined,
      isReplying: this.isReplying,
      prompts: [...session.prompts].map(([terminal, prompt]) => ({ terminal, prompt })),
      terminals: session.terminals.filter((name) => name !== MAIN_TERMINAL),
      network: [...this.network.values()].slice(-MOST_DECISIONS).reverse(),
      unusableChecks: session.unusableChecks.map(({ text }) => text),
      result: status.outcome && this.resultOf(session),
    };
  }

  private resultOf(session: SessionState): PanelResult {
    const { heldBack, verification, unusableChecks, lastSeq } = session;
    const report = reportInEditorWords(reportOf(session));
    const files = this.changes?.filter(({ path }) => !heldBack.some((held) => held.path === path)) ?? session.files;
    const hasUnpublishedWork = this.published && this.published.snapshot !== session.snapshot;
    const result = {
      after: this.restedAt ?? lastSeq,
      report,
      files,
      heldBack,
      hasUnpublishedWork,
      verdict: verification?.seq,
    };
    const wasStoppedByCheck = [...this.checkProblems].some((text) => report.reason?.includes(inEditorWords(text).text));
    if (!wasStoppedByCheck) return { ...result, failure: failureOf(session) };
    if (unusableChecks.length > 0) return { ...result, failure: 'check' };
    return { ...result, report: { ...report, reason: 'A check could not run. It has been corrected.' } };
  }
}

function failureOf({ ended, agentStop }: SessionState): 'model' | 'setup' | undefined {
  if (ended?.error?.code === 'setup' || ended?.error?.code === 'sandbox') return 'setup';
  return agentStop?.reason === 'error' ? 'model' : undefined;
}
