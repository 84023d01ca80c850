import { once } from 'node:events';
import { createContext, Script } from 'node:vm';
import { Worker } from 'node:worker_threads';
import { messageOf, SandporchError } from '../protocol/errors';

/** How long a pattern may block the companion, once. After that it runs in a worker thread. */
const INLINE_MS = 20;
const THREAD_MS = 5000;
const TEST = 'texts.some((text) => pattern.test(text))';
const THREAD = `const { parentPort, workerData: pattern } = require('node:worker_threads');
parentPort.on('message', (texts) => parentPort.postMessage(${TEST}));`;

/** An untrusted regular expression, matched under a time limit. It runs one match at a time. */
export class Pattern {
  private readonly pattern: RegExp;
  private readonly script = new Script(TEST);
  private readonly context = createContext();
  private thread?: Worker;

  constructor(source: string) {
    try {
      this.pattern = new RegExp(source, 'm');
    } catch (error) {
      throw new SandporchError(
        'invalid-arguments',
        `${messageOf(error)}. Put a backslash before a character that is meant as it is.`,
      );
    }
  }

  async matchesAny(texts: string[]): Promise<boolean> {
    if (!this.thread) {
      try {
        return (
          this.script.runInContext(Object.assign(this.context, { pattern: this.pattern, texts }), {
            timeout: INLINE_MS,
          }) === true
        );
      } catch {
        // It ran out of time.
      }
    }
    this.thread ??= new Worker(THREAD, { eval: true, workerData: this.pattern }).on('error', () => undefined);
    this.thread.postMessage(texts);
    const [matched] = await once(this.thread, 'message', { signal: AbortSignal.timeout(THREAD_MS) }).catch(() => {
      throw tooSlow();
    });
    return matched === true;
  }

  dispose(): void {
    void this.thread?.terminate();
  }
}

function tooSlow(): SandporchError {
  return new SandporchError(
    'invalid-arguments',
    'That pattern takes too long on this text. Avoid a repeat inside a repeat, as in (a+)+.',
  );
}
