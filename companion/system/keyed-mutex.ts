import pLimit, { type LimitFunction } from 'p-limit';

/** Runs one piece of work at a time for each key. */
export class KeyedMutex {
  private readonly queues = new Map<string, { limit: LimitFunction; users: number }>();

  isHeld(key: string): boolean {
    return this.queues.has(key);
  }

  async run<T>(key: string, work: () => Promise<T>): Promise<T> {
    const queue = this.queues.get(key) ?? { limit: pLimit(1), users: 0 };
    this.queues.set(key, queue);
    queue.users++;
    try {
      return await queue.limit(work);
    } finally {
      if (--queue.users === 0) this.queues.delete(key);
    }
  }
}
