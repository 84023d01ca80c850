import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { createServer, type Socket } from 'node:net';
import type { JobObject } from './job-object';
import * as win32 from './win32';

const STARTUP_INFO = { bytes: 112, flags: 60, attributes: 104 };
const PROCESS_INFO = { bytes: 24, process: 0, thread: 8 };
const USE_STD_HANDLES = 0x100;
const PSEUDO_CONSOLE_ATTRIBUTE = 0x2_0016;
const CREATE_SUSPENDED = 0x4;
const EXTENDED_STARTUP_INFO = 0x8_0000;
const LONGEST_SIDE = 0x7fff;

export interface Size {
  cols: number;
  rows: number;
}

/**
 * A ConPTY. node-pty's binding is not used: it cannot put a process in a job before it runs, and it forgets the console
 * when the first process exits, although others may still print on it.
 */
export class PseudoConsole {
  static async open(size: Size): Promise<PseudoConsole> {
    const [input, output] = await Promise.all([openPipe(), openPipe()]);
    const handle = Buffer.alloc(8);
    const result = win32.CreatePseudoConsole(coordinates(size), input.far, output.far, 0, handle);
    for (const { far } of [input, output]) win32.CloseHandle(far);
    if (result === 0) return new PseudoConsole(win32.handleAt(handle, 0), input.near, output.near);
    for (const { near } of [input, output]) near.destroy();
    throw new Error(`CreatePseudoConsole failed with Windows error 0x${(result >>> 0).toString(16)}.`);
  }

  private constructor(
    private handle: win32.Handle | undefined,
    readonly input: Socket,
    readonly output: Socket,
  ) {}

  /** Starts a program on it, in the job. The arguments hold no double quote. The caller closes the handle. */
  start(argv: string[], job: JobObject): win32.Handle {
    // A process that is started in a new group ignores Ctrl-C, and its children would inherit that.
    win32.SetConsoleCtrlHandler(null, 0);
    const size = Buffer.alloc(8);
    win32.InitializeProcThreadAttributeList(null, 1, 0, size);
    const attributes = Buffer.allocUnsafeSlow(size.readUInt32LE());
    win32.InitializeProcThreadAttributeList(attributes, 1, 0, size);
    const started = Buffer.alloc(PROCESS_INFO.bytes);
    try {
      win32.UpdateProcThreadAttribute(attributes, 0, PSEUDO_CONSOLE_ATTRIBUTE, this.handle!, 8, null, null);
      const startup = Buffer.allocUnsafeSlow(STARTUP_INFO.bytes).fill(0);
      startup.writeUInt32LE(STARTUP_INFO.bytes);
      // With no handles given, it gets none of the helper's.
      startup.writeUInt32LE(USE_STD_HANDLES, STARTUP_INFO.flags);
      startup.writeBigUInt64LE(win32.addressOf(attributes), STARTUP_INFO.attributes);
      const line = Buffer.from(`${argv.map((word) => `"${word}"`).join(' ')}\0`, 'utf16le');
      const flags = CREATE_SUSPENDED | EXTENDED_STARTUP_INFO;
      win32.checked(
        'CreateProcess',
        win32.CreateProcess(null, line, null, null, 0, flags, null, null, startup, started),
      );
    } finally {
      win32.DeleteProcThreadAttributeList(attributes);
    }
    const process = win32.handleAt(started, PROCESS_INFO.process);
    const thread = win32.handleAt(started, PROCESS_INFO.thread);
    try {
      job.add(process);
      win32.ResumeThread(thread);
      return process;
    } catch (error) {
      win32.TerminateProcess(process, 1);
      win32.CloseHandle(process);
      throw error;
    } finally {
      win32.CloseHandle(thread);
    }
  }

  resize(size: Size): void {
    if (this.handle) win32.ResizePseudoConsole(this.handle, coordinates(size));
  }

  /** `output` then gives what is left, and ends. It must be read, since the call may wait for that. */
  close(): void {
    if (this.handle) win32.ClosePseudoConsole.async(this.handle, () => this.input.destroy());
    this.handle = undefined;
  }
}

function coordinates({ cols, rows }: Size): number {
  return Math.min(cols, LONGEST_SIDE) | (Math.min(rows, LONGEST_SIDE) << 16);
}

/** ConPTY needs an end that blocks, and Node one that does not. */
async function openPipe(): Promise<{ near: Socket; far: win32.Handle }> {
  const path = `\\\\.\\pipe\\sandporch-${randomUUID()}`;
  const server = createServer({ pauseOnConnect: true });
  try {
    await once(server.listen(path), 'listening');
    const far = win32.checked('CreateFile', win32.openDevice(path));
    const [near] = (await once(server, 'connection')) as [Socket];
    return { near: near.on('error', () => undefined), far };
  } finally {
    server.close();
  }
}
