import { setTimeout as sleep } from 'node:timers/promises';
import * as win32 from './win32';

const ACCOUNTING = { kind: 1, bytes: 48, activeProcesses: 40 };
const EXTENDED_LIMITS = { kind: 9, bytes: 144, flags: 16 };
const KILL_ON_JOB_CLOSE = 0x2000;
const QUERY_LIMITED_INFORMATION = 0x1000;
const SET_QUOTA_AND_TERMINATE = 0x101;
/** What a shell reports for SIGTERM. */
const KILLED = 143;
/** A process that is stuck in a driver cannot be ended, and must not hold up the rest. */
const KILL_TIMEOUT_MS = 3000;

/**
 * A process and all that it starts, orphans and detached ones too. They end when the helper does. It does not hold what
 * a service starts for them, such as a scheduled task.
 */
export class JobObject {
  private static readonly open = new Set<JobObject>();
  private handle?: win32.Handle = win32.checked('CreateJobObject', win32.CreateJobObject(null, null));

  constructor(private readonly onClose: () => void) {
    const limits = Buffer.alloc(EXTENDED_LIMITS.bytes);
    limits.writeUInt32LE(KILL_ON_JOB_CLOSE, EXTENDED_LIMITS.flags);
    const done = win32.SetInformationJobObject(this.handle!, EXTENDED_LIMITS.kind, limits, limits.length);
    win32.checked('SetInformationJobObject', done);
    JobObject.open.add(this);
  }

  /** Whether any command started this process. */
  static anyHolds(pid: number): boolean {
    const process = win32.OpenProcess(QUERY_LIMITED_INFORMATION, 0, pid);
    if (!process) return false;
    const answer = Buffer.alloc(4);
    const isHeld = [...this.open].some(({ handle }) => win32.IsProcessInJob(process, handle!, answer) && answer[0]);
    win32.CloseHandle(process);
    return isHeld;
  }

  /** How many of its processes are alive. */
  get size(): number {
    const facts = Buffer.alloc(ACCOUNTING.bytes);
    if (this.handle) win32.QueryInformationJobObject(this.handle, ACCOUNTING.kind, facts, facts.length, null);
    return facts.readUInt32LE(ACCOUNTING.activeProcesses);
  }

  add(process: win32.Handle): void {
    win32.checked('AssignProcessToJobObject', win32.AssignProcessToJobObject(this.handle!, process));
  }

  addById(pid: number): void {
    const process = win32.checked('OpenProcess', win32.OpenProcess(SET_QUOTA_AND_TERMINATE, 0, pid));
    try {
      this.add(process);
    } finally {
      win32.CloseHandle(process);
    }
  }

  /** Resolves once its processes are gone. Windows has no request to end that a console program would heed. */
  async end(): Promise<void> {
    const started = performance.now();
    while (this.size > 0 && performance.now() - started < KILL_TIMEOUT_MS) {
      win32.TerminateJobObject(this.handle!, KILLED);
      await sleep(10);
    }
    this.close();
  }

  close(): void {
    if (this.handle) win32.CloseHandle(this.handle);
    this.handle = undefined;
    JobObject.open.delete(this);
    this.onClose();
  }
}
