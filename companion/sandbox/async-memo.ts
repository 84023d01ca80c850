/** Caches the results of slow lookups. Failures are not cached, since the user may have fixed the cause. */
export class AsyncMemo<T> {
  private readonly known = new Map<string, Promise<T>>();

  get(key: string, ask: () => Promise<T>): Promise<T> {
    let answer = this.known.get(key);
    if (!answer) {
      this.known.set(key, (answer = ask()));
      answer.catch(() => this.known.delete(key));
    }
    return answer;
  }
}
