import { mkdirSync, realpathSync, statSync } from 'node:fs';
import { resolve } from 'node:path';
import { SandporchError } from '../../protocol/errors';
import type { processMethods } from '../../protocol/guest/processes';
import type { Handlers } from '../../protocol/link/methods';
import type { GuestContext } from '../context';
import { leadsOutside, relativePath } from '../relative-path';
import { DenialWatcher } from './denials';
import { Job } from './job';
import type { Terminal } from './types';

/** How many jobs that have ended keep their unread output. */
const ENDED_JOBS = 50;

export function processHandlers(context: GuestContext): Handlers<typeof processMethods> {
  const processes = context.platform.processes(context);
  const jobs = new Map<number, Job>();
  /** A request to kill may overtake a start that takes time. */
  const starting = new Map<number, Promise<Terminal>>();

  const forgetOldJobs = (): void => {
    const ended = [...jobs].filter(([, { pty }]) => pty.hasExited && !pty.isOpen);
    for (const [id] of ended.slice(0, -ENDED_JOBS)) jobs.delete(id);
  };

  return {
    async 'process.run'({ channel: id, ...spec }, call) {
      const channel = call.acceptChannel(id);
      if (context.preludeDone) await context.preludeDone;
      const denials = context.rules && !spec.interactive ? new DenialWatcher(context.rules) : undefined;
      let terminal = processes.run(spec, startingFolder(context, spec.dir));
      if (terminal instanceof Promise) {
        starting.set(id, terminal);
        terminal = await terminal.finally(() => starting.delete(id));
      }
      const job = new Job(terminal, channel, denials);
      jobs.set(id, job);
      const ending = await job.ended;
      if (ending.background) forgetOldJobs();
      else if (!spec.interactive) jobs.delete(id);
      return ending;
    },
    async 'process.pipe'({ command, channel: id }, call) {
      const channel = call.acceptChannel(id);
      if (context.preludeDone) await context.preludeDone;
      return processes.pipe(command, channel);
    },
    async 'process.feed'({ channel }, call) {
      await processes.feed(call.acceptChannel(channel));
      return {};
    },
    'process.resize'({ channel, cols, rows }) {
      jobs.get(channel)?.pty.resize(cols, rows);
      return {};
    },
    'process.inputState'({ channel }) {
      const pty = jobs.get(channel)?.pty;
      return pty && !pty.hasExited ? pty.inputState() : 'no';
    },
    async 'process.kill'({ channel }) {
      if (context.preludeDone) await context.preludeDone;
      const pty = jobs.get(channel)?.pty ?? (await starting.get(channel)?.catch(() => undefined));
      await pty?.kill();
      jobs.delete(channel);
      return {};
    },
    'process.laterOutput': ({ channel }) =>
      jobs.get(channel)?.takeLaterOutput() ?? { output: '', skipped: 0, running: false },
    'process.peekLaterOutput': ({ channel, position }) =>
      jobs.get(channel)?.peekLaterOutput(position) ?? { output: '', position, running: false },
    async 'process.stopAll'() {
      await processes.stopAll();
      return {};
    },
    'process.checkDir'({ dir }) {
      startingFolder(context, dir);
      return {};
    },
  };
}

function startingFolder({ root, dir }: GuestContext, wanted: string | undefined): string {
  if (wanted === undefined) {
    // A command may have deleted it, and no later one could then start.
    mkdirSync(dir, { recursive: true });
    return dir;
  }
  const path = resolve(dir, wanted);
  const exists = statSync(path, { throwIfNoEntry: false })?.isDirectory();
  if (leadsOutside(exists ? relativePath(realpathSync(root), realpathSync(path)) : relativePath(root, path))) {
    throw new SandporchError('refused', `${wanted} is outside the project. Name a folder inside it.`);
  }
  if (!exists) throw new SandporchError('not-found', `There is no folder ${wanted} in the project. Create it first.`);
  return path;
}
