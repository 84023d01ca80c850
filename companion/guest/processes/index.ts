import { mkdirSync, realpathSync, statSync } from 'node:fs';
import { relative, resolve } from 'node:path';
import { SandporchError } from '../../protocol/errors';
import type { processMethods } from '../../protocol/guest/processes';
import type { Handlers } from '../../protocol/link/methods';
import type { GuestContext } from '../context';
import { DenialWatcher } from './denials';
import { ProcessLimiter } from './limiter';
import { ProcessTrees } from './process-trees';
import { inputStateOf } from './input-state';
import { Job } from './job';
import { Launcher } from './launcher';
import { runPiped } from './pipe';
import { SandboxTable } from './sandbox-table';
import { listProcesses } from './table';

/** How many jobs that have ended keep their unread output. */
const ENDED_JOBS = 50;

export function processHandlers(context: GuestContext): Handlers<typeof processMethods> {
  const { isolated, ownProcesses, processLimit, processList, rules } = context;
  const hostsTable = isolated && !ownProcesses ? new SandboxTable(context.host) : undefined;
  const table = hostsTable ?? { list: () => listProcesses() };
  const trees = new ProcessTrees(table);
  const launcher = new Launcher(context, trees);
  const jobs = new Map<number, Job>();

  // A sandbox's processes die with it. In host mode the helper has to kill them.
  if (!context.isolated) {
    context.onExit(() => trees.killAllNow());
    for (const signal of ['SIGTERM', 'SIGHUP', 'SIGINT']) process.on(signal, () => process.exit(0));
  }

  const limiter =
    isolated && processLimit
      ? new ProcessLimiter(
          processLimit,
          hostsTable ?? { list: () => listProcesses(processList) },
          trees,
          (tree, message) => {
            const job = [...jobs.values()].find((candidate) => candidate.tree === tree);
            job?.pty.onData?.(Buffer.from(`\r\n${message}\r\n`));
          },
        )
      : undefined;

  const forgetOldJobs = (): void => {
    const ended = [...jobs].filter(([, { pty }]) => pty.hasExited && !pty.isOpen);
    for (const [id] of ended.slice(0, -ENDED_JOBS)) jobs.delete(id);
  };

  return {
    async 'process.run'({ channel: id, ...spec }, call) {
      const channel = call.acceptChannel(id);
      if (context.preludeDone) await context.preludeDone;
      if (limiter) await limiter.makeRoom();
      const denials = rules && !spec.interactive ? new DenialWatcher(rules) : undefined;
      const job = new Job(launcher.launch(spec, startingFolder(context, spec.dir)), channel, table, denials);
      job.tree.lasting = spec.lasting;
      jobs.set(id, job);
      const ending = await job.ended;
      if (ending.background) forgetOldJobs();
      else if (!spec.interactive) jobs.delete(id);
      return ending;
    },
    async 'process.pipe'({ command, channel: id }, call) {
      const channel = call.acceptChannel(id);
      if (context.preludeDone) await context.preludeDone;
      return runPiped(context, trees, launcher.find('bash') ?? 'sh', command, channel);
    },
    'process.resize'({ channel, cols, rows }) {
      jobs.get(channel)?.pty.resize(cols, rows);
      return {};
    },
    'process.inputState'({ channel }) {
      const pty = jobs.get(channel)?.pty;
      return pty && !pty.hasExited ? inputStateOf(pty) : 'no';
    },
    async 'process.kill'({ channel }) {
      if (context.preludeDone) await context.preludeDone;
      const job = jobs.get(channel);
      if (job) await trees.end(job.tree);
      jobs.delete(channel);
      return {};
    },
    'process.laterOutput': ({ channel }) =>
      jobs.get(channel)?.takeLaterOutput() ?? { output: '', skipped: 0, running: false },
    'process.peekLaterOutput': ({ channel, position }) =>
      jobs.get(channel)?.peekLaterOutput(position) ?? { output: '', position, running: false },
    async 'process.stopAll'() {
      launcher.dropSpare();
      await trees.endAllButLasting();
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
  if (/^\.\.(\/|$)/.test(exists ? relative(realpathSync(root), realpathSync(path)) : relative(root, path))) {
    throw new SandporchError('refused', `${wanted} is outside the project. Name a folder inside it.`);
  }
  if (!exists) throw new SandporchError('not-found', `There is no folder ${wanted} in the project. Create it first.`);
  return path;
}
