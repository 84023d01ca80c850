import { messageOf, SandporchError } from '../protocol/errors';
import type { Emit } from '../protocol/events';
import type { GuestLink } from '../protocol/guest';
import { InputWatch } from './input-watch';
import { Layer } from './layer';
import type { Pane } from './pane';
import { Program } from './program';
import { Transcript } from './transcript';
import type { Transport } from './types';

export interface TerminalSpec {
  name: string;
  /** With none, a shell. */
  command?: string;
  dir?: string;
  /** The program starts when somebody first attaches or types. */
  startOnAttach?: boolean;
  /** Runs on a throwaway copy of the working copy. */
  fork?: boolean;
  transport?: Transport;
}

/** Where a terminal's program runs. Only a fork has something to stop. */
export interface Place {
  guest: GuestLink;
  stop?(): Promise<void>;
}

const RECENT_BYTES = 4096;

/** One program with a pane to itself. The pane outlasts the program. */
export class NamedTerminal {
  /** Undefined until the program has ended. Null if it was lost with its sandbox. */
  exitCode?: number | null;
  /** Resolves once the program has ended. */
  readonly exited: Promise<void>;
  private announceExit!: () => void;
  private readonly layer: Layer;
  private readonly recent = new Transcript(RECENT_BYTES);
  private readonly inputWatch: InputWatch;

  constructor(
    readonly pane: Pane,
    readonly spec: TerminalSpec,
    private readonly place: Place,
    private readonly emit: Emit,
  ) {
    this.exited = new Promise((resolve) => (this.announceExit = resolve));
    this.layer = new Layer(pane);
    this.layer.show();
    this.inputWatch = new InputWatch({
      inputState: async () => (await this.layer.program?.inputState()) ?? 'no',
      look: () => ({
        depth: this.recent.depth,
        end: this.recent.end(1000),
        fullScreen: this.layer.modes.onAlternateScreen,
      }),
      onChange: (prompt) => pane.activity.noteWait(prompt),
    });
    pane.modes = () => this.layer.modes;
    pane.onKeys = (keys) => this.type(keys);
    pane.once('viewers', () => this.start());
    if (!spec.startOnAttach) this.start();
  }

  get state(): 'not started' | 'running' | 'exited' {
    if (this.exitCode !== undefined) return 'exited';
    return this.layer.program ? 'running' : 'not started';
  }

  requireAlive(): void {
    if (this.state !== 'exited') return;
    throw new SandporchError(
      'ended',
      `The program in terminal ${this.spec.name} has exited with status ${this.exitCode}. Close the terminal, and open a new one.`,
    );
  }

  /** Ends the program and all that it started. The screen stays. */
  async stop(): Promise<void> {
    await this.layer.program?.kill().catch(() => undefined);
    const { stop } = this.place;
    if (!stop) return;
    this.place.stop = undefined;
    await stop();
    this.noteExit(null, 'its fork was stopped');
  }

  async close(): Promise<void> {
    await Promise.all([this.pane.close(), this.stop()]);
  }

  private start(): void {
    if (this.state !== 'not started') return;
    const { command, dir } = this.spec;
    const lost = (error: unknown): void => this.noteExit(null, messageOf(error));
    try {
      this.layer.program = new Program(
        this.place.guest,
        { command, dir, interactive: true, lasting: false, ...this.pane.size },
        (output) => {
          this.layer.push(output);
          this.recent.push(output);
          this.inputWatch.noteOutput();
        },
      );
      this.layer.program.ended.then(({ exitCode }) => this.noteExit(exitCode, `exited with status ${exitCode}`), lost);
      this.inputWatch.start();
    } catch (error) {
      lost(error);
    }
  }

  private type(keys: Buffer): void {
    this.start();
    if (this.state !== 'running') return;
    this.layer.program?.type(keys);
    if (keys.includes('\r') || keys.includes('\n')) this.inputWatch.start();
  }

  private noteExit(exitCode: number | null, words: string): void {
    if (this.state === 'exited') return;
    this.exitCode = exitCode;
    this.pane.activity.stop();
    this.inputWatch.stop();
    // If a program died on the alternate screen, keep its last screen visible.
    if (!this.layer.modes.onAlternateScreen) this.layer.printNotice(`[${words}]`);
    this.pane.showState(words);
    if (!this.pane.isClosed) this.emit({ kind: 'terminal.exited', terminal: this.spec.name, exitCode });
    this.announceExit();
  }
}
