const DELAY_MS = 100;
const LARGEST_CHARS = 64 * 1024;

/** All batches share one timer, so that many readers cost one burst of work and not one for each step. */
const due = new Set<WriteBatch>();

/** Joins small writes for a reader that only watches, and so does not mind a short delay. */
export class WriteBatch {
  private held = '';

  constructor(private readonly send: (text: string) => void) {}

  write(text: string, mayWait: boolean): void {
    this.held += text;
    if (!mayWait || this.held.length >= LARGEST_CHARS) return this.flush();
    if (due.size === 0) setTimeout(flushAll, DELAY_MS);
    due.add(this);
  }

  flush(): void {
    const { held } = this;
    this.held = '';
    if (held) this.send(held);
  }
}

function flushAll(): void {
  const batches = [...due];
  due.clear();
  for (const batch of batches) batch.flush();
}
