const MAX_KEPT = 20;
const MAX_SHOWN = 5;

/** The proxy's latest errors, kept for the agent because most programs do not print a proxy's error message. */
export class RecentFailures {
  private messages: string[] = [];
  private total = 0;

  add(message: string): void {
    this.messages = [...this.messages.slice(1 - MAX_KEPT), message];
    this.total++;
  }

  latest(count = MAX_KEPT): string[] {
    return count > 0 ? [...new Set(this.messages.slice(-count))].slice(-MAX_SHOWN) : [];
  }

  /** The function gives what has failed since this call. */
  watch(): () => string | undefined {
    const start = this.total;
    return () => this.latest(this.total - start).join('\n') || undefined;
  }
}
