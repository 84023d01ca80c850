import type { GuestLink } from '../protocol/guest';
import { Layer } from './layer';
import type { Pane } from './pane';
import { Program } from './program';

/** A shell that ends sooner than this is started again only by a key, so that a broken one cannot spin. */
const SHORTEST_LIFE_MS = 1000;
/** Enter with Shift or Ctrl, which a shell would print as rubbish. */
const MODIFIED_ENTER = /^\x1b\[(?:13;\du|27;\d;13~)$/;

/** The interactive shell in the main pane. It is restarted when it exits. */
export class Shell {
  readonly layer: Layer;
  state: 'prompt' | 'typing' | 'running' = 'prompt';
  typedAt = 0;
  /** Whether the last key was other than Enter. */
  isMidLine = false;
  private guest?: GuestLink;
  /** Keys from before the sandbox was up. */
  private early: Buffer[] = [];
  private hasTyped = false;

  constructor(
    private readonly pane: Pane,
    onCommand: (command: string) => void,
  ) {
    this.layer = new Layer(pane, {
      isWorking: () => this.state === 'running',
      onPrompt: (command) => {
        const ran = command ?? (this.state === 'running' ? '(a command that this shell does not record)' : '');
        // The first prompt may come after the first keys.
        if (ran || this.state !== 'typing') this.state = 'prompt';
        if (ran && this.hasTyped) onCommand(ran.slice(0, 2000));
      },
    });
  }

  /** Starts after `delayMs`, or as soon as somebody attaches. */
  startSoon(guest: GuestLink, delayMs = 0): void {
    this.guest = guest;
    if (delayMs === 0 || this.pane.viewers.size > 0 || this.early.length > 0) return this.restart();
    const start = (): void => {
      clearTimeout(timer);
      this.pane.off('viewers', start);
      this.restart();
    };
    const timer = setTimeout(start, delayMs).unref();
    this.pane.on('viewers', start);
  }

  private start(guest: GuestLink): void {
    if (this.pane.isClosed) return;
    const startedAt = performance.now();
    const program = new Program(guest, { interactive: true, lasting: true, ...this.pane.size }, (output) =>
      this.layer.push(output),
    );
    this.layer.program = program;
    for (const keys of this.early.splice(0)) program.type(keys);
    const ended = (remark: string, again: boolean): void => {
      this.layer.program = undefined;
      this.state = 'prompt';
      this.layer.printNotice(again ? `[${remark}]` : `[${remark} Press a key for a new one.]`);
      if (again) this.restart();
    };
    program.ended.then(
      () => ended('The shell exited.', this.typedAt > startedAt || performance.now() - startedAt > SHORTEST_LIFE_MS),
      () => ended('The shell was lost.', false),
    );
  }

  type(typed: Buffer): void {
    const keys =
      this.state !== 'running' && typed.length < 16 && MODIFIED_ENTER.test(typed.toString())
        ? Buffer.from('\r')
        : typed;
    this.hasTyped = true;
    this.typedAt = performance.now();
    this.isMidLine = !/[\r\n]/.test(keys.toString('latin1', keys.length - 1));
    if (keys.includes('\r') || keys.includes('\n')) this.state = 'running';
    else if (this.state !== 'running')
      this.state = /^[\x03\x15]$/.test(keys.toString('latin1', keys.length - 1)) ? 'prompt' : 'typing';
    if (this.layer.program) return this.layer.program.type(keys);
    if (this.early.length < 1000) this.early.push(keys);
    this.restart();
  }

  /** Starts one, if there is none. */
  restart(): void {
    try {
      if (this.guest && !this.layer.program) this.start(this.guest);
    } catch {
      // The sandbox is gone, which the session reports.
    }
  }
}
