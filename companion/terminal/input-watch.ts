import type { InputState } from '../protocol/guest/processes';

export interface Watched {
  inputState(): Promise<InputState>;
  /** `depth` grows with each new line, and `end` is the present end of the text. */
  look(): { depth: number; end: string; fullScreen: boolean };
  /** With a prompt when a wait begins, and with none when it is over. */
  onChange(prompt: string | undefined): void;
}

const PROBE_MS = 1000;
/** A blocked read counts as a wait after this many probes, even if another process keeps printing. */
const PROBES_UNDER_NOISE = 3;
/** After this many probes with no output, probing slows down until there is output again. */
const EAGER_PROBES = 20;
const LAZY_PROBE_MS = 4000;
const PROMPT_LINES = 12;
const QUESTION =
  /^\s*[?◆❯›] |\?(?:\s|$)|[[(]y(?:es)?\/no?\b|\b(?:password|passphrase|username)\b[^\n]*:|\bpress\b.{1,30}\b(?:to|key)\b|\b(?:enter|select|choose)\b[^\n]*:/im;

/**
 * Notices that a program waits for input. The kernel tells what it is blocked in. Where that leaves doubt, as with a
 * server that also listens for keys, the end of the output has to look like a prompt.
 */
export class InputWatch {
  private timer?: NodeJS.Timeout;
  private waiting = false;
  private before = { depth: -1, end: '' };
  private reads = 0;
  private silences = 0;
  /** Incremented at each start, so that the result of an earlier probe is ignored. */
  private round = 0;

  constructor(private readonly watched: Watched) {}

  /** Restarts the detection, for example after the prompt was answered. */
  start(): void {
    this.stop();
    this.before = { depth: -1, end: '' };
    this.reads = 0;
    this.probeIn(PROBE_MS / 2);
  }

  noteOutput(): void {
    if (this.silences <= EAGER_PROBES) return;
    this.silences = 0;
    this.probeIn(PROBE_MS / 2);
  }

  stop(): void {
    clearTimeout(this.timer);
    this.round++;
    this.silences = 0;
    this.set(false, '');
  }

  private probeIn(delayMs: number): void {
    clearTimeout(this.timer);
    this.timer = setTimeout(() => void this.probe(), delayMs);
  }

  private async probe(): Promise<void> {
    const { round } = this;
    const state = await this.watched.inputState();
    if (round !== this.round) return;
    const { depth, end, fullScreen } = this.watched.look();
    const stalled = depth === this.before.depth;
    const silent = stalled && end === this.before.end;
    this.before = { depth, end };
    this.reads = state === 'reading' ? this.reads + 1 : 0;
    const lines = end.trimEnd().split('\n').slice(-PROMPT_LINES);
    const question = lines.findLast((line) => QUESTION.test(line));
    const openLine = /\S[^\n]*$/.test(end);
    const promptLike =
      state === 'polling'
        ? fullScreen || question !== undefined || (silent && openLine)
        : state === 'unknown' && openLine && (QUESTION.test(lines.at(-1) ?? '') || (silent && /[:>$#] ?$/.test(end)));
    this.silences = silent ? this.silences + 1 : 0;
    this.probeIn(this.silences > EAGER_PROBES ? LAZY_PROBE_MS : PROBE_MS);
    const prompt = (openLine && silent ? undefined : question) ?? lines.at(-1) ?? '';
    this.set(this.reads >= PROBES_UNDER_NOISE || (stalled && (this.reads > 0 || promptLike)), prompt);
  }

  private set(waiting: boolean, prompt: string): void {
    if (waiting === this.waiting) return;
    this.waiting = waiting;
    this.watched.onChange(waiting ? prompt.trim().slice(-200) : undefined);
  }
}
