import { randomUUID } from 'node:crypto';
import { writeFileSync } from 'node:fs';
import { release } from 'node:os';
import { join } from 'node:path';
import type { InputState, ProcessSpec } from '../../protocol/guest/processes';
import { PROMPT_MARK } from '../../protocol/guest/prompt-mark';
import { WINDOWS_LEADER } from '../../protocol/guest/windows';
import type { Terminal } from '../processes/types';
import type { JobObject } from './job-object';
import type { LeaderSpec } from './leader';
import { PROMPT_TITLE } from './powershell';
import type { PseudoConsole, Size } from './pseudo-console';
import { Screen } from './screen';
import * as win32 from './win32';

const POLL_MS = 100;
/** After the leader was killed, how many polls with no output show that ConPTY has painted everything. */
const QUIET_POLLS = 5;
const CTRL_C = 3;
/** What a Unix shell reports for SIGINT. */
const INTERRUPTED = 130;
const INPUT_BYTES = 16 * 1024 * 1024;

/** A shell on a console of its own. The console stays for as long as anything that the shell started is alive. */
export class ConsoleProcess implements Terminal {
  readonly exited: Promise<number>;
  onData?: (data: Buffer) => void;
  hasExited = false;
  isOpen = true;
  private announceExit!: (code: number) => void;
  private readonly screen: Screen;
  private readonly leader: win32.Handle;
  private readonly exitTitle = `sandporch-exit-${randomUUID()}-`;
  private readonly poller: NodeJS.Timeout;
  private hasExitTitle = false;
  private hadCtrlC = false;
  private lastTitle = '';
  private quietPolls = 0;
  private isPaused = true;
  private isClosing = false;
  private painting?: Promise<void>;
  private wantedSize?: Size;

  constructor(
    private readonly console: PseudoConsole,
    private readonly job: JobObject,
    private readonly spec: ProcessSpec,
    shell: Omit<LeaderSpec, 'exitTitle'>,
    privateDir: string,
    private readonly wasCutShort: () => boolean,
  ) {
    this.exited = new Promise((resolve) => (this.announceExit = resolve));
    const specFile = join(privateDir, `${this.exitTitle}.json`);
    writeFileSync(specFile, JSON.stringify({ ...shell, exitTitle: this.exitTitle } satisfies LeaderSpec));
    this.leader = console.start([process.execPath, join(__dirname, WINDOWS_LEADER), specFile], job);
    this.screen = new Screen({
      ...spec,
      build: Number(release().split('.')[2]),
      print: (output) => this.onData?.(Buffer.from(output)),
      reply: (input) => console.input.write(input),
      onTitle: (title) => this.readTitle(title),
    });
    console.output.on('data', (data: Buffer) => this.paint(data));
    console.output.on('close', () => void Promise.resolve(this.painting).then(() => this.finish()));
    this.poller = setInterval(() => this.poll(), POLL_MS);
  }

  pause(): void {
    this.isPaused = !this.isClosing;
  }

  resume(): void {
    this.isPaused = false;
    if (!this.painting) this.console.output.resume();
  }

  /** ConPTY paints everything again at a new size. A command's text must not suffer, so only a screen is resized. */
  resize(cols: number, rows: number): void {
    this.wantedSize = { cols, rows };
    if (!this.isOpen || !(this.spec.interactive || this.screen.isFullScreen)) return;
    this.screen.resize(this.wantedSize);
    this.console.resize(this.wantedSize);
    this.wantedSize = undefined;
  }

  /** A console takes only CR for Enter. */
  type(data: Buffer): void {
    if (this.console.input.writableLength > INPUT_BYTES) return;
    this.hadCtrlC ||= data.includes(CTRL_C);
    this.console.input.write(data.toString('latin1').replace(/\r?\n/g, '\r'), 'latin1');
  }

  /** Windows does not tell who waits on a console, so the host goes by what is on the screen. */
  inputState(): InputState {
    return 'unknown';
  }

  async kill(): Promise<void> {
    await this.job.end();
    this.closeConsole();
  }

  private paint(data: Buffer): void {
    this.console.output.pause();
    this.quietPolls = 0;
    const painting = this.screen.write(data).then(() => {
      if (this.painting === painting) this.painting = undefined;
      if (this.wantedSize) this.resize(this.wantedSize.cols, this.wantedSize.rows);
      if (!this.isPaused) this.resume();
    });
    this.painting = painting;
  }

  private readTitle(title: string): void {
    if (title === this.lastTitle) return;
    this.lastTitle = title;
    // An elevated console puts "Administrator: " before it.
    const [, command] = new RegExp(`${PROMPT_TITLE}\\d+;(.*)`).exec(title) ?? [];
    if (command !== undefined) this.onData?.(Buffer.from(`${PROMPT_MARK};${command}\x07`));
    if (!title.includes(this.exitTitle) || this.hasExitTitle) return;
    this.hasExitTitle = true;
    // The leader is about to exit, and until then it would count as a background job.
    win32.WaitForSingleObject.async(this.leader, POLL_MS, () => this.poll());
  }

  private poll(): void {
    if (!this.isOpen || win32.WaitForSingleObject(this.leader, 0) === win32.WAIT_TIMEOUT) return;
    if (!this.isPaused && !this.painting) this.quietPolls++;
    // With nothing left, the end of the console's output tells that all of it has come.
    if (this.job.size === 0) this.closeConsole();
    else if (this.hasExitTitle || this.quietPolls > QUIET_POLLS) this.reportExit();
    // That end never comes if a process outside the job holds the console or its pipe.
    if (this.isClosing && this.quietPolls > 2 * QUIET_POLLS) this.console.output.destroy();
  }

  private closeConsole(): void {
    if (this.isClosing) return;
    this.quietPolls = 0;
    this.job.close();
    this.console.close();
    // Closing waits for a reader, on one of the few threads of Node's pool. What is left is little.
    this.isClosing = true;
    this.resume();
  }

  private reportExit(): void {
    if (this.hasExited) return;
    this.screen.flush(true);
    this.hasExited = true;
    const code = Buffer.alloc(4);
    win32.GetExitCodeProcess(this.leader, code);
    const own = code.readInt32LE();
    // A PowerShell that was interrupted, or has lost its console, may exit with 0.
    this.announceExit((own === 0 || this.hadCtrlC) && this.wasCutShort() ? INTERRUPTED : own);
  }

  private finish(): void {
    clearInterval(this.poller);
    this.screen.flush(true);
    this.isOpen = false;
    // The console's host may have been killed under a live shell.
    void this.kill().then(() => {
      this.reportExit();
      this.screen.dispose();
      win32.CloseHandle(this.leader);
    });
  }
}
