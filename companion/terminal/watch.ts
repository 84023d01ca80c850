import pLimit from 'p-limit';
import { SandporchError } from '../protocol/errors';
import { BackgroundOutput } from './background-output';
import { cancelled } from './command';
import type { CommandText } from './command-text';
import type { Pane } from './pane';
import { Pattern } from './pattern';
import type { Program } from './program';
import type { TerminalsConfig } from './types';

export interface WatchRequest {
  pattern?: string;
  in?: 'screen' | 'events';
  idleSeconds?: number;
  timeoutSeconds?: number;
}

export type WatchReason = 'match' | 'idle' | 'timeout' | 'exited';

export interface Watchable {
  pane: Pane;
  exited?: Promise<void>;
  commandText?: CommandText;
  backgroundJobs?: () => Program[];
}

/** The screen is read at most this often while output flows. */
const SCAN_MS = 25;
const BACKGROUND_SCAN_MS = 200;
const LAST_SCAN_MS = 500;
/** How much that has scrolled by is kept for a pattern that is slower than the output. */
const UNREAD_CHARS = 16 * 1024 * 1024;
const LINE_CHARS = 64 * 1024;
const LONGEST_TIMER_MS = 2 ** 31 - 1;

/** Waits for the first of a match, an idle period, the program's exit and the time-out. */
export class Watch {
  readonly result: Promise<WatchReason>;
  private resolve!: (reason: WatchReason) => void;
  private reject!: (error: unknown) => void;
  private readonly cleanUps: (() => unknown)[] = [];
  private readonly pattern?: Pattern;
  private isOver = false;
  /** The output since the last scan. */
  private unread: string[] = [];
  private unreadChars = 0;
  private readonly queue = pLimit(1);
  private background?: BackgroundOutput;
  private nextScan?: NodeJS.Timeout;

  constructor(
    private readonly target: Watchable,
    private readonly request: WatchRequest,
    followEvents: TerminalsConfig['followEvents'],
    signal: AbortSignal,
  ) {
    const { pattern, idleSeconds, timeoutSeconds } = request;
    if (pattern === undefined && idleSeconds === undefined && timeoutSeconds === undefined) {
      throw new SandporchError('usage', 'Say what to wait for: a pattern, an idle period or a time-out.');
    }
    if (signal.aborted) throw cancelled();
    if (pattern !== undefined) this.pattern = new Pattern(pattern);
    this.result = new Promise<WatchReason>((resolve, reject) => {
      this.resolve = resolve;
      this.reject = reject;
    }).finally(() => this.dispose());
    const cancel = (): void => this.reject(cancelled());
    signal.addEventListener('abort', cancel);
    this.cleanUps.push(() => signal.removeEventListener('abort', cancel));

    if (request.in === 'events') this.followLog(followEvents);
    else this.followScreen();
    this.scan();
    const after = (reason: WatchReason) => (): void => {
      // What is there already counts, however short the time. A slow pattern gets only a moment more.
      this.finishAfterScan(() => this.resolve(reason));
      this.setTimer(() => this.resolve(reason), LAST_SCAN_MS);
    };
    if (idleSeconds !== undefined) this.awaitQuiet(idleSeconds * 1000, performance.now(), after('idle'));
    if (timeoutSeconds !== undefined) this.setTimer(after('timeout'), timeoutSeconds * 1000);
  }

  private followScreen(): void {
    const { pane, exited, backgroundJobs } = this.target;
    if (backgroundJobs && this.pattern) {
      this.background = new BackgroundOutput(backgroundJobs);
      const timer = setInterval(() => this.queue.activeCount === 0 && this.scanBackground(), BACKGROUND_SCAN_MS);
      this.cleanUps.push(() => clearInterval(timer));
      this.scanBackground();
    }
    let open = '';
    // Whole lines are tested as they arrive, since they may scroll off the screen before the next scan.
    const onOutput = (_: string, text: string): void => {
      const end = text.lastIndexOf('\n') + 1;
      this.note(end > 0 ? (open + text.slice(0, end - 1)).replaceAll('\r', '') : undefined);
      open = (end > 0 ? text.slice(end) : open + text).slice(-LINE_CHARS);
    };
    const onClosed = (): void => this.reject(new SandporchError('ended', 'The terminal was closed during the wait.'));
    if (this.pattern) pane.on('output', onOutput);
    pane.on('closed', onClosed);
    this.cleanUps.push(() => pane.off('output', onOutput).off('closed', onClosed));
    void exited?.then(() => this.finishAfterScan(() => this.resolve('exited')));
  }

  private followLog(followEvents: TerminalsConfig['followEvents']): void {
    let isLive = false;
    const stop = followEvents((event) => {
      this.note(JSON.stringify(event), isLive);
      if (!isLive || event.kind !== 'session.ended') return;
      this.finishAfterScan(() => this.reject(new SandporchError('ended', 'The session ended during the wait.')));
    });
    isLive = true;
    this.cleanUps.push(stop);
  }

  private note(text: string | undefined, mayDrop = true): void {
    if (!this.pattern) return;
    if (text !== undefined) {
      this.unread.push(text);
      this.unreadChars += text.length;
      while (mayDrop && this.unreadChars > UNREAD_CHARS) this.unreadChars -= this.unread.shift()?.length ?? 0;
    }
    this.nextScan ??= setTimeout(() => this.scan(), SCAN_MS);
  }

  private scan(): void {
    const { pattern } = this;
    if (!pattern) return;
    this.queue(async () => {
      if (this.isOver) return;
      clearTimeout(this.nextScan);
      this.nextScan = undefined;
      const texts = this.unread.splice(0);
      this.unreadChars = 0;
      if (this.request.in !== 'events') {
        const screen = await this.target.pane.screen();
        // tmux does not keep the blank after a prompt, which a pattern may well ask for.
        texts.push(screen, `${screen} `);
      }
      if (!this.isOver && (await this.matchesOutput(pattern, texts))) this.resolve('match');
    }).catch(this.reject);
  }

  private scanBackground(): void {
    const { pattern, background } = this;
    if (!pattern || !background) return;
    this.queue(async () => {
      const texts = this.isOver ? [] : await background.next();
      if (texts.length > 0 && !this.isOver && (await pattern.matchesAny(texts))) this.resolve('match');
    }).catch(this.reject);
  }

  /** A match that lies within a command's own text does not count. */
  private async matchesOutput(pattern: Pattern, texts: string[]): Promise<boolean> {
    if (!(await pattern.matchesAny(texts))) return false;
    const { commandText } = this.target;
    if (!commandText || this.request.in === 'events') return true;
    const parts = texts.map((text) => commandText.split(text));
    const commands = parts
      .flatMap((part) => part.commands)
      .flatMap((command) => [command, ` ${command}\n`, `${command} `]);
    return !(await pattern.matchesAny(commands)) || pattern.matchesAny(parts.map(({ output }) => output));
  }

  private finishAfterScan(finish: () => void): void {
    this.scan();
    this.scanBackground();
    void this.queue(finish);
  }

  private awaitQuiet(quietMs: number, since: number, onQuiet: () => void): void {
    const left = Math.max(since, this.target.pane.activity.lastAt) + quietMs - performance.now();
    if (left <= 0) onQuiet();
    else this.setTimer(() => this.awaitQuiet(quietMs, since, onQuiet), left);
  }

  private setTimer(action: () => void, delayMs: number): void {
    const timer = setTimeout(action, Math.min(delayMs, LONGEST_TIMER_MS));
    this.cleanUps.push(() => clearTimeout(timer));
  }

  private dispose(): void {
    this.isOver = true;
    clearTimeout(this.nextScan);
    for (const cleanUp of this.cleanUps) cleanUp();
    this.pattern?.dispose();
  }
}
