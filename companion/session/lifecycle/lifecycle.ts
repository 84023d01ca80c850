import pLimit from 'p-limit';
import type { SandporchError } from '../../protocol/errors';
import type { Running } from './resources';

/** How far an open session has got. */
export type Stage =
  | { phase: 'starting'; running?: undefined }
  | { phase: 'running' | 'rewinding' | 'restarting'; running: Running }
  /** It has `running` only while the sandbox can still be asked for its files. */
  | { phase: 'closing'; running?: Running };

export type OpenState<Open> = Stage & {
  open: Open;
  /** Fires as soon as the session is asked to close. Each opening has its own. */
  lifetime: AbortController;
};

export type State<Open> = OpenState<Open> | { phase: 'ended' | 'removed'; open?: undefined };

type Phase = State<unknown>['phase'];

const NEXT: Record<Phase, Phase[]> = {
  ended: ['starting', 'removed'],
  starting: ['running', 'closing'],
  running: ['rewinding', 'restarting', 'closing'],
  rewinding: ['running'],
  restarting: ['running', 'closing'],
  closing: ['ended'],
  removed: [],
};

/**
 * A session's state, and the queue of the transitions that change it. One transition runs at a time, so it may rely on
 * the state that it finds. A request to close does not wait in line to be heard: `interrupt` cuts short what is ahead.
 */
export class Lifecycle<Open extends object> {
  private current: State<Open> = { phase: 'ended' };
  private readonly queue = pLimit(1);
  private readonly waiters = new Set<() => void>();

  get state(): State<Open> {
    return this.current;
  }

  /** From the request to close until the session has ended. */
  get isClosing(): boolean {
    return this.current.phase === 'closing' || this.ifActive?.lifetime.signal.aborted === true;
  }

  /** A transition must not wait for another, or for anything that does. */
  transition<T>(work: () => T | Promise<T>): Promise<T> {
    return this.queue(work);
  }

  /** The stage of the opening that has this signal, unless that one is over. */
  stageOf(signal: AbortSignal): Stage | undefined {
    return this.ifActive?.lifetime.signal === signal ? this.ifActive : undefined;
  }

  begin(makeOpen: (signal: AbortSignal) => Open): Open {
    const lifetime = new AbortController();
    const open = makeOpen(lifetime.signal);
    this.enter({ phase: 'starting', open, lifetime });
    return open;
  }

  advance(stage: Stage): void {
    const active = this.ifActive;
    if (!active) throw new Error(`A session that is ${this.current.phase} cannot be ${stage.phase}.`);
    this.enter({ ...stage, open: active.open, lifetime: active.lifetime });
  }

  end(phase: 'ended' | 'removed'): void {
    this.enter({ phase });
  }

  interrupt(reason: SandporchError): void {
    this.ifActive?.lifetime.abort(reason);
  }

  /** Resolves with what `find` gives, as soon as that is truthy. It is asked again at each change of state. */
  until<T>(find: () => T | false | undefined, signal?: AbortSignal): Promise<T> {
    return new Promise((resolve, reject) => {
      const check = (): void => {
        const found = find();
        if (!found && !signal?.aborted) return;
        this.waiters.delete(check);
        signal?.removeEventListener('abort', check);
        if (found) resolve(found);
        else reject(signal?.reason);
      };
      this.waiters.add(check);
      signal?.addEventListener('abort', check);
      check();
    });
  }

  /** For a change that `until` may be waiting for, within one phase. */
  wake(): void {
    for (const check of [...this.waiters]) check();
  }

  private get ifActive(): OpenState<Open> | undefined {
    return 'lifetime' in this.current ? this.current : undefined;
  }

  private enter(next: State<Open>): void {
    const { phase } = this.current;
    if (!NEXT[phase].includes(next.phase)) throw new Error(`A session that is ${phase} cannot be ${next.phase}.`);
    this.current = next;
    this.wake();
  }
}
