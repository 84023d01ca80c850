import { EventEmitter, once } from 'node:events';
import { costLimitReached } from '../agent/cost';
import type { Account, Reservation } from '../agent/types';
import type { SessionStatus } from '../protocol/methods/session';
import type { SessionState } from '../protocol/state';
import type { Journal } from './log/journal';

interface Sessions {
  get(id: string): { readonly journal: Journal } | undefined;
  list(): SessionStatus[];
}

/**
 * Holds sessions to their cost limits. What was spent is read from the logs, so only requests under way are kept here.
 * Children draw on their parent's limit, and sessions that were started with the same `costGroup` draw on one.
 */
export class CostLedger {
  private readonly reserved = new Set<{ pool: string; usd: number }>();
  private readonly releases = new EventEmitter().setMaxListeners(0);

  constructor(private readonly sessions: () => Sessions) {}

  accountOf(journal: Journal): Account {
    const payer = (): SessionState => this.payerOf(journal);
    return {
      get hasLimit() {
        return payer().options.maxCostUsd !== undefined;
      },
      reserve: (usd, signal) => this.reserve(payer, usd, signal),
      charge: (costUsd) => {
        const child = journal.state.session;
        for (const above of this.ancestorsOf(journal)) above.emit({ kind: 'child.spent', child, costUsd });
      },
    };
  }

  private async reserve(
    payer: () => SessionState,
    { least, most }: { least: number; most: number },
    signal: AbortSignal,
  ): Promise<Reservation> {
    for (;;) {
      const state = payer();
      const pool = state.costGroup ?? state.session;
      const limit = state.options.maxCostUsd ?? Infinity;
      const spent = this.spentBy(state);
      if (spent >= limit || spent + least > limit) throw costLimitReached(state.name, spent, limit, least);
      const others = [...this.reserved].filter((one) => one.pool === pool);
      const free = others.reduce((left, { usd }) => left - usd, limit - spent);
      if (others.length === 0 || (free > 0 && free >= least && most < Infinity)) {
        // Half is left for other sessions. A request of unknown cost takes it all, and so goes alone.
        const entry = { pool, usd: most === Infinity ? free : Math.min(most, Math.max(least, free / 2)) };
        this.reserved.add(entry);
        return { usd: entry.usd, release: () => void (this.reserved.delete(entry), this.releases.emit('release')) };
      }
      await once(this.releases, 'release', { signal });
    }
  }

  /** The topmost session that is still open. A child that is resumed alone has its own limit. */
  private payerOf(journal: Journal): SessionState {
    return (this.ancestorsOf(journal).findLast(({ state }) => !state.ended) ?? journal).state;
  }

  private spentBy({ costGroup, usage }: SessionState): number {
    if (costGroup === undefined) return usage.costUsd ?? 0;
    return this.sessions()
      .list()
      .reduce((sum, one) => sum + (one.costGroup === costGroup ? (one.usage.costUsd ?? 0) : 0), 0);
  }

  private ancestorsOf({ state }: Journal): Journal[] {
    const parent = state.parent === undefined ? undefined : this.sessions().get(state.parent)?.journal;
    return parent ? [parent, ...this.ancestorsOf(parent)] : [];
  }
}
