import pLimit from 'p-limit';
import { SandporchError } from '../protocol/errors';
import type { GuestLink } from '../protocol/guest';
import type { Actor } from '../protocol/shapes';
import { cancelled, checkRequest, Command, type CommandReport, type Waiter } from './command';
import { CommandText } from './command-text';
import { Layer } from './layer';
import type { Pane } from './pane';
import type { Program } from './program';
import { Shell } from './shell';
import { watchForIdleScreen } from './idle-screen';
import type { CommandRequest, TerminalsConfig, Typing } from './types';
import { withNamedPipe } from './named-pipe';

export interface PaneRequest extends CommandRequest {
  by: Actor;
  /** If the command waits for input and no person answers, return with it still running. */
  canAnswer?: boolean;
  /** What the pane calls it, if not the command itself. */
  title?: string;
}

/** `job` is there if the command, or something that it started, is still running. */
export type PaneReport = CommandReport & { job?: number };

interface Shown {
  command: Command;
  layer: Layer;
  prompt?: string;
  slowTimer?: NodeJS.Timeout;
  canAnswer: boolean;
  by: Actor;
  title: string;
}

/** How long an attached person has to start answering, and to go on. */
const PERSON_ANSWER_MS = 15_000;
/** Keys that follow each other this closely belong together. */
const TYPING_PAUSE_MS = 2000;
/** A key typed sooner than this after a command appears was not meant for that command. */
const REACTION_MS = 400;
const KEPT_JOBS = 50;
const KEPT_UNSEEN = 20;
const HEADING_LINES = 8;
const HEADING_CHARS = 1000;

/** The shared pane: the interactive shell, and in front of it the commands that agents and `exec` run. */
export class MainTerminal {
  readonly commandText = new CommandText();
  private readonly shell: Shell;
  /** The commands under way, the newest last. All but the newest were left waiting for input. */
  private readonly running: Shown[] = [];
  private readonly jobs = new Map<number, Shown>();
  /** Commands that ended while something else was in front. */
  private unseen: Layer[] = [];
  private lastJob = 0;
  private front: Layer;
  private frontSince = 0;
  private readonly queue = pLimit(1);
  private routing?: Promise<void>;

  constructor(
    readonly pane: Pane,
    private readonly config: TerminalsConfig,
  ) {
    this.shell = new Shell(pane, (command) => {
      this.commandText.noteEntered(command);
      config.onPersonCommand(command);
    });
    this.front = this.shell.layer;
    this.front.show();
    pane.modes = () => this.front.modes;
    pane.onKeys = (keys) => this.route(keys);
    pane.on('viewers', () => this.running.forEach((shown) => pane.isAttended || this.offerPrompt(shown)));
    // A person who leaves a full-screen program uncovers the command that ran meanwhile.
    pane.on('output', () => {
      const isDue = this.front === this.shell.layer && this.running.length + this.unseen.length > 0;
      if (isDue) queueMicrotask(() => this.arrange());
    });
    config.guest.then((guest) => this.shell.startSoon(guest, config.shellDelayMs)).catch(() => undefined);
  }

  run(request: PaneRequest): Promise<PaneReport> {
    checkRequest(request);
    return this.enqueue(request.signal, async () => {
      const guest = request.guest ?? (await this.config.guest);
      const run = async (inputFile?: string): Promise<PaneReport> => {
        const shown = this.start(guest, { ...request, inputFile });
        const report = await shown.command.wait(request);
        const goesOn = !shown.command.isOver || shown.command.leftBackground;
        return goesOn ? { ...report, job: this.keep(shown) } : report;
      };
      return request.input ? withNamedPipe(guest, request.input, run) : run();
    });
  }

  /** The newest command of this actor that has not ended. */
  commandOf(actor: Actor): { title: string; ended: Promise<unknown> } | undefined {
    const shown = this.running.findLast(({ by }) => by === actor);
    return shown && { title: shown.title, ended: shown.command.finished.catch(() => undefined) };
  }

  /** The commands that have left something running, the newest last. */
  readonly backgroundJobs = (): Program[] =>
    [...this.jobs.values()].filter(({ command }) => command.leftBackground).map(({ command }) => command.program);

  get isShellBusy(): boolean {
    return this.shell.state === 'running';
  }

  /** When a key last went to a program in the people's shell, by `performance.now`. Zero at the prompt. */
  get personTypedAt(): number {
    return this.isShellBusy ? this.shell.typedAt : 0;
  }

  /** Starts the interactive shell again after the sandbox has restarted. */
  restartShell(): void {
    this.shell.restart();
  }

  /** Runs an installed agent's program. Other commands do not wait for it, and are shown in front of it. */
  async runAgent(request: PaneRequest): Promise<CommandReport> {
    checkRequest(request);
    const shown = await this.enqueue(request.signal, async () => this.start(await this.config.guest, request, true));
    if (request.noInput) return shown.command.wait(request);
    const endWatch = watchForIdleScreen(
      () => this.pane.screen(0),
      (prompt) => this.noteWait(shown, prompt),
    );
    return shown.command.wait(request).finally(endWatch);
  }

  /** Types into a command that was left waiting, and waits for it again. */
  answer(wanted: number | undefined, typing: Typing, waiter: Waiter): Promise<PaneReport> {
    const [job, { command }] = this.findJob(wanted, ({ command }) => !command.isOver);
    return this.enqueue(waiter.signal, async () => {
      if (!command.isOver) await this.pane.type(typing, (keys) => command.type(keys));
      command.resetInputWait();
      const report = await command.wait(waiter);
      return !command.isOver || command.leftBackground ? { ...report, job } : report;
    });
  }

  async laterOutput(
    wanted: number | undefined,
    stop: boolean,
  ): Promise<{ job: number; output: string; truncated: boolean; running: boolean }> {
    const [job, { command }] = this.findJob(wanted);
    const later = await command.laterOutput();
    if (stop) await command.program.kill();
    return { job, ...later, running: later.running && !stop };
  }

  private start(guest: GuestLink, request: PaneRequest, isHosted = false): Shown {
    const layer = new Layer(this.pane);
    const command = new Command(guest, request, {
      size: this.pane.size,
      fullScreen: () => layer.modes.onAlternateScreen,
      show: (output) => layer.push(output),
      onWaitChange: (prompt) => void (isHosted || this.noteWait(shown, prompt)),
    });
    const { by, title = request.command, canAnswer = false } = request;
    const shown: Shown = { command, layer, canAnswer, by, title };
    layer.program = command.program;
    this.running.push(shown);
    this.pane.activity.noteWork();
    this.arrange();
    const { prompt, text } = heading(request);
    this.commandText.noteHeading(prompt, text);
    layer.push(`\x1b[1;36m${prompt}\x1b[0m ${text}\r\n`);
    const finish = (remark: string): void => {
      if (remark) layer.printNotice(`[${remark}]`);
      this.running.splice(this.running.indexOf(shown), 1);
      if (!layer.isShown) this.unseen = [...this.unseen.slice(1 - KEPT_UNSEEN), layer];
      this.arrange();
    };
    command.finished.then(
      (exitCode) => finish(exitCode === null ? 'timed out' : exitCode === 0 ? '' : `exit status ${exitCode}`),
      () => finish('lost'),
    );
    return shown;
  }

  /** A person's full-screen program is never drawn over. */
  private get isPersonFullScreen(): boolean {
    return this.front === this.shell.layer && this.front.modes.onAlternateScreen;
  }

  private arrange(): void {
    if (this.isPersonFullScreen) return;
    for (const layer of this.unseen.splice(0)) this.bringForward(layer);
    this.bringForward(this.running.at(-1)?.layer ?? this.shell.layer);
  }

  private bringForward(layer: Layer): void {
    if (layer === this.front) return;
    this.front.cover(this.front === this.shell.layer && this.shell.state !== 'running');
    this.front = layer;
    this.frontSince = performance.now();
    layer.show();
  }

  private route(keys: Buffer): void {
    const shown = this.running.find(({ layer }) => layer === this.front);
    if (!this.routing && (!shown || this.shell.state === 'prompt')) return this.deliver(keys, shown);
    const routing = Promise.resolve(this.routing).then(async () => {
      this.deliver(keys, shown && (await this.isMeantFor(shown, keys)) ? shown : undefined);
      if (this.routing === routing) this.routing = undefined;
    });
    this.routing = routing;
  }

  /** A person who was typing into the shell keeps the keyboard, unless the command is waiting for input. */
  private async isMeantFor({ command }: Shown, keys: Buffer): Promise<boolean> {
    if (this.shell.state === 'prompt' || keys.equals(Buffer.from('\x03'))) return true;
    const now = performance.now();
    const isTypingOn = this.shell.isMidLine || now - this.frontSince < REACTION_MS;
    if (this.shell.state === 'running' && isTypingOn && now - this.shell.typedAt < TYPING_PAUSE_MS) return false;
    const state = await command.program.inputState();
    return state === 'reading' || state === 'polling' || this.running.at(-1)?.prompt !== undefined;
  }

  private deliver(keys: Buffer, shown: Shown | undefined): void {
    if (!shown && !this.isShellBusy) this.commandText.noteKeys(keys);
    if (!shown) return this.shell.type(keys);
    shown.slowTimer?.refresh();
    shown.command.type(keys);
  }

  private noteWait(shown: Shown, prompt: string | undefined): void {
    shown.prompt = prompt;
    clearTimeout(shown.slowTimer);
    shown.slowTimer = undefined;
    this.pane.activity.noteWait(prompt);
    this.pane.showState(prompt === undefined ? '' : 'waiting for input');
    if (prompt === undefined) return;
    if (!this.pane.isAttended) return this.offerPrompt(shown);
    this.pane.write('\x07');
    shown.slowTimer = setTimeout(() => this.offerPrompt(shown), PERSON_ANSWER_MS);
  }

  private offerPrompt({ command, prompt, canAnswer }: Shown): void {
    if (canAnswer && prompt !== undefined) command.releaseWaiter(prompt);
  }

  private keep(shown: Shown): number {
    this.jobs.set(++this.lastJob, shown);
    this.jobs.delete(this.lastJob - KEPT_JOBS);
    return this.lastJob;
  }

  /** With no number, the newest that is `preferred`, or else the newest. */
  private findJob(wanted: number | undefined, preferred: (shown: Shown) => boolean = () => true): [number, Shown] {
    const jobs = [...this.jobs];
    const found =
      wanted === undefined
        ? (jobs.findLast(([, shown]) => preferred(shown)) ?? jobs.at(-1))
        : jobs.find(([job]) => job === wanted);
    if (found) return found;
    throw new SandporchError(
      'not-found',
      jobs.length === 0
        ? 'No command is waiting for input or has left anything running. Start one with run.'
        : `There is no job ${wanted}. These are known: ${jobs.map(([job]) => job).join(', ')}.`,
    );
  }

  /** Gives the pane to one caller at a time. A caller that is cancelled while queued is rejected at once. */
  private enqueue<T>(signal: AbortSignal, work: () => Promise<T>): Promise<T> {
    return new Promise((resolve, reject) => {
      const leave = (): void => reject(cancelled());
      signal.addEventListener('abort', leave, { once: true });
      void this.queue(() => {
        signal.removeEventListener('abort', leave);
        return signal.aborted ? leave() : work().then(resolve, reject);
      });
    });
  }
}

function heading({ by, command, title = command }: PaneRequest): { prompt: string; text: string } {
  const whole = title.slice(0, HEADING_CHARS + 1).trimEnd();
  const start = whole.slice(0, HEADING_CHARS).split('\n').slice(0, HEADING_LINES).join('\n');
  const visible = (text: string): string => text.replace(/[\0-\x08\x0b-\x1f\x7f-\x9f]/g, '�').replaceAll('\n', '\r\n');
  return { prompt: `${visible(by)} $`, text: `${visible(start)}${start === whole ? '' : ' …'}` };
}
