/** Remembers what slow questions gave. A failure is asked again, since the user may have mended it. */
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
