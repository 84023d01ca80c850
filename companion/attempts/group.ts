import { createHash } from 'node:crypto';
import { EventEmitter, once } from 'node:events';
import pLimit from 'p-limit';
import type { AttemptSummary } from '../protocol/attempts';
import { SandporchError } from '../protocol/errors';
import type { GroupStatus } from '../protocol/methods/attempts';
import type { Report } from '../protocol/report';
import { reportOf } from '../protocol/status';
import type { Registry } from '../session/registry';
import type { Session } from '../session/session';
import { writeDurably } from '../system/durable';
import { type GroupRecord, recordFile } from './record';
import { stalledSince } from './stall';

/** Several attempts at one task: what is recorded of them, and how they stand. */
export class Group {
  /** What this companion is doing for it. */
  activity?: 'working' | 'comparing';
  /** For work that uses the group's workspace, which has one user at a time. */
  readonly exclusively = pLimit(1);
  private readonly changes = new EventEmitter().setMaxListeners(0);
  private readonly writes = pLimit(1);

  constructor(
    readonly registry: Registry,
    readonly dir: string,
    readonly record: GroupRecord,
  ) {}

  get id(): string {
    return this.record.group;
  }

  /** Undefined before its turn, and once it has been removed. */
  sessionAt(at: number): Session | undefined {
    const id = this.record.attempts[at]?.session;
    return id === undefined ? undefined : this.registry.get(id);
  }

  get sessions(): Session[] {
    return this.record.attempts.flatMap((_, at) => this.sessionAt(at) ?? []);
  }

  get chosen(): Session | undefined {
    return this.record.chosen === undefined ? undefined : this.sessionAt(this.record.chosen);
  }

  indexOf(session: string): number {
    return this.record.attempts.findIndex((attempt) => attempt.session === session);
  }

  get status(): GroupStatus {
    const { group, name, root, createdAt, request, ending, grid, why, notices } = this.record;
    const attempts = this.summaries.map((summary, at): GroupStatus['attempts'][number] => {
      const session = this.sessionAt(at);
      const isQueued = !ending && !this.record.attempts[at]?.isOver;
      const { state = isQueued ? 'queued' : 'ended', questions = [] } = session?.status ?? {};
      return {
        ...summary,
        state,
        questions,
        stalled: session?.isActive === true && stalledSince(session.journal.events, Date.now()) !== undefined,
      };
    });
    const state = this.activity ?? ending ?? 'interrupted';
    const status = { group, name, root, createdAt, task: request.task, state, attempts, grid, why, notices } as const;
    return { ...status, revision: createHash('sha256').update(JSON.stringify(status)).digest('hex').slice(0, 16) };
  }

  get summaries(): AttemptSummary[] {
    const { attempts, chosen, ending } = this.record;
    return attempts.map(({ name, model, score, ...attempt }, at) => {
      const session = this.sessionAt(at);
      const own = { name, model, score, chosen: at === chosen };
      if (!session) {
        if (attempt.session !== undefined) return { ...own, reason: 'It was removed.' };
        const outcome = attempt.isOver && !ending ? 'stopped' : ending && 'cancelled';
        return { ...own, outcome, reason: attempt.reason };
      }
      const { proof, reason, usage } = reportOf(session.journal.state);
      const { outcome } = session.status;
      const hasFinished = session.journal.state.verification?.accepted;
      const level = outcome && proof?.level;
      return {
        ...own,
        session: session.id,
        outcome,
        level,
        usage,
        reason: hasFinished ? undefined : (attempt.reason ?? reason),
      };
    });
  }

  /** With no attempt chosen, its outcome is never one that a script takes for success. */
  get report(): Report {
    const { chosen, sessions, record } = this;
    const shown = chosen ?? sessions.find(({ status }) => status.outcome === 'unverified') ?? sessions[0];
    if (!shown) {
      const reason = record.attempts.find((attempt) => attempt.reason)?.reason ?? '';
      throw new SandporchError(
        record.ending === 'cancelled' ? 'cancelled' : 'failed',
        `No attempt of ${record.name} has started. ${reason}`.trim(),
      );
    }
    const report = { ...reportOf(shown.journal.state), attempts: this.summaries, why: record.why };
    if (chosen) return report;
    if (record.ending !== 'done') return { ...report, outcome: record.ending ?? 'stopped' };
    return ['verified', 'unchecked'].includes(report.outcome) ? { ...report, outcome: 'unverified' } : report;
  }

  /** Resolves once the record, as it is now, would survive a power cut. */
  async save(): Promise<void> {
    this.announce();
    await this.writes(() => writeDurably(recordFile(this.dir), JSON.stringify(this.record)));
  }

  announce(): void {
    this.changes.emit('change');
  }

  async statusAfter(revision: string | undefined, signal: AbortSignal): Promise<GroupStatus> {
    for (;;) {
      const { status } = this;
      if (status.revision !== revision) return status;
      await once(this.changes, 'change', { signal });
    }
  }
}
