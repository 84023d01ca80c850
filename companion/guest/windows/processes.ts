import { spawn } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:net';
import { messageOf, SandporchError } from '../../protocol/errors';
import type { ProcessSpec } from '../../protocol/guest/processes';
import type { Channel } from '../../protocol/link/channel';
import type { GuestContext } from '../context';
import { joinToChannel } from '../processes/piped-child';
import type { PipeEnding, Processes, Terminal } from '../processes/types';
import { ConsoleProcess } from './console-process';
import { NO_WAITING, withoutDuplicates } from './environment';
import { JobObject } from './job-object';
import { invocationOf } from './powershell';
import { PseudoConsole } from './pseudo-console';

const NO_INPUT = '/dev/null';

/** Runs each command in a PowerShell and a job of its own. */
export class WindowsProcesses implements Processes {
  /** Whether each is spared by `stopAll`. */
  private readonly jobs = new Map<JobObject, boolean>();

  constructor(private readonly context: GuestContext) {
    context.onExit(() => this.jobs.forEach((_, job) => job.close()));
  }

  async run(spec: ProcessSpec, cwd: string): Promise<Terminal> {
    const { command, inputFile, interactive, lasting } = spec;
    const job = this.newJob(lasting);
    let console: PseudoConsole | undefined;
    try {
      console = await PseudoConsole.open(spec);
      const { argv, wasCutShort, removeFiles } = invocationOf(this.context, command, inputFile !== NO_INPUT);
      const input = inputFile === NO_INPUT ? '\\\\.\\NUL' : inputFile;
      const shell = { argv, cwd, input, env: this.environment(interactive) };
      const terminal = new ConsoleProcess(console, job, spec, shell, this.context.privateDir, wasCutShort);
      terminal.exited.then(removeFiles).catch(() => undefined);
      return terminal;
    } catch (error) {
      job.close();
      console?.close();
      console?.output.resume();
      throw new SandporchError(
        'sandbox',
        `The command could not start: ${messageOf(error)} The sandbox may be out of memory or disk space.`,
      );
    }
  }

  async pipe(command: string, channel: Channel): Promise<PipeEnding> {
    const { argv, removeFiles } = invocationOf(this.context, command, false);
    const child = spawn(argv[0], argv.slice(1), { cwd: this.context.dir, env: this.environment(), windowsHide: true });
    const ending = joinToChannel(child, channel).finally(removeFiles);
    const job = this.newJob(false);
    // PowerShell takes far longer to start than this does, so it has no child yet.
    if (child.pid) job.addById(child.pid);
    channel.once('close', () => void job.end());
    return ending;
  }

  async feed(channel: Channel): Promise<void> {
    const path = `\\\\.\\pipe\\sandporch-input-${randomUUID()}`;
    const server = createServer((reader) => channel.pipe(reader.on('error', () => undefined))).listen(path);
    try {
      await once(server, 'listening');
      channel.write(`${path}\n`);
      if (!channel.destroyed) await new Promise((resolve) => channel.once('close', resolve));
    } finally {
      server.close();
    }
  }

  async stopAll(): Promise<void> {
    await Promise.all([...this.jobs].map(async ([job, isLasting]) => isLasting || job.end()));
  }

  private newJob(isLasting: boolean): JobObject {
    const job = new JobObject(() => this.jobs.delete(job));
    this.jobs.set(job, isLasting);
    return job;
  }

  private environment(isInteractive = false): Record<string, string> {
    return withoutDuplicates({ ...this.context.env, ...(!isInteractive && NO_WAITING) });
  }
}
