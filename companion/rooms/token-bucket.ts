/** A token bucket. It may be overdrawn, and is then empty for longer. */
export class TokenBucket {
  private level: number;
  private filledAt = performance.now();

  constructor(
    private readonly burst: number,
    public perSecond: number,
  ) {
    this.level = burst;
  }

  /** How long until something can be taken. Zero means now. */
  get waitMs(): number {
    const now = performance.now();
    this.level = Math.min(this.burst, this.level + ((now - this.filledAt) / 1000) * this.perSecond);
    this.filledAt = now;
    return this.level >= 1 ? 0 : Math.ceil(((1 - this.level) / this.perSecond) * 1000);
  }

  take(): boolean {
    if (this.waitMs > 0) return false;
    this.level--;
    return true;
  }

  charge(cost: number): void {
    this.level -= cost;
  }

  giveBack(): void {
    this.level = Math.min(this.burst, this.level + 1);
  }
}
