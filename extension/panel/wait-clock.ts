/** Adds up the time during which at least one question was open. Times are ISO dates. */
export class WaitClock {
  private readonly open = new Set<string>();
  private since = 0;
  private totalMs = 0;

  start(question: string, time: string): void {
    if (this.open.size === 0) this.since = Date.parse(time);
    this.open.add(question);
  }

  stop(question: string, time: string): void {
    this.totalMs = this.totalAt(time);
    this.since = Date.parse(time);
    this.open.delete(question);
  }

  stopAll(time: string): void {
    for (const question of this.open) this.stop(question, time);
  }

  totalAt(time: string): number {
    return this.totalMs + (this.open.size > 0 ? Date.parse(time) - this.since : 0);
  }
}
