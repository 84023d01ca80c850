/** First come, first served. Each caller says how many may hold a place with it, since their sandboxes differ in size. */
export class Queue {
  private held = 0;
  private readonly waiting: { room: number; admit(): void }[] = [];

  /** Gives the function that frees the place. Calling that twice does no harm. */
  enter(room: number, signal: AbortSignal): Promise<() => void> {
    return new Promise((resolve, reject) => {
      signal.throwIfAborted();
      let isHeld = true;
      const leave = (): void => {
        if (isHeld) this.held--;
        isHeld = false;
        this.admitNext();
      };
      const abort = (): void => {
        this.waiting.splice(this.waiting.indexOf(waiter), 1);
        reject(signal.reason);
        queueMicrotask(() => this.admitNext());
      };
      const waiter = { room, admit: () => (signal.removeEventListener('abort', abort), resolve(leave)) };
      signal.addEventListener('abort', abort, { once: true });
      this.waiting.push(waiter);
      this.admitNext();
    });
  }

  private admitNext(): void {
    while (this.waiting[0] && this.held < this.waiting[0].room) {
      this.held++;
      this.waiting.shift()?.admit();
    }
  }
}
