const FIRST_MS = 100;
const LONGEST_MS = 5000;

/** Waits that double, each cut by a random part so that a restarted relay is not met by everybody at once. */
export class Backoff {
  private failures = 0;
  private wake?: () => void;

  wait(): Promise<void> {
    const ms = Math.min(LONGEST_MS, FIRST_MS * 2 ** this.failures++) * (0.5 + Math.random() / 2);
    return new Promise((resolve) => {
      const timer = setTimeout(resolve, ms);
      this.wake = () => resolve(clearTimeout(timer));
    });
  }

  /** Ends the present wait, and starts again from the shortest. */
  reset(): void {
    this.failures = 0;
    this.wake?.();
  }
}
