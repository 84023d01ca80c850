import { mkdirSync, mkdtempSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { SandporchError } from '../../protocol/errors';
import type { GuestContext } from '../context';
import { Launcher } from './launcher';
import { ProcessLimiter } from './limiter';
import { runPiped } from './pipe';
import { type ProcessTree, ProcessTrees } from './process-trees';
import type { Pty } from './pty';
import { SandboxTable } from './sandbox-table';
import { feedScript } from './scripts';
import { listProcesses } from './table';
import type { Processes } from './types';
import { UnixTerminal } from './unix-terminal';

export function unixProcesses(context: GuestContext): Processes {
  const { isolated, ownProcesses, processLimit, processList, privateDir } = context;
  const hostsTable = isolated && !ownProcesses ? new SandboxTable(context.host) : undefined;
  const table = hostsTable ?? { list: () => listProcesses() };
  const trees = new ProcessTrees(table);
  const launcher = new Launcher(context, trees);
  /** Where the limiter's message for each command goes. */
  const ptys = new WeakMap<ProcessTree, Pty>();

  // A sandbox's processes die with it. In host mode the helper has to kill them.
  if (!isolated) {
    context.onExit(() => trees.killAllNow());
    for (const signal of ['SIGTERM', 'SIGHUP', 'SIGINT']) process.on(signal, () => process.exit(0));
  }

  const tell = (tree: ProcessTree, message: string): void =>
    ptys.get(tree)?.onData?.(Buffer.from(`\r\n${message}\r\n`));
  const limited = hostsTable ?? { list: () => listProcesses(processList) };
  const limiter = isolated && processLimit ? new ProcessLimiter(processLimit, limited, trees, tell) : undefined;

  const start: Processes['run'] = (spec, cwd) => {
    const { pty, tree } = launcher.launch(spec, cwd);
    tree.lasting = spec.lasting;
    if (limiter) ptys.set(tree, pty);
    return new UnixTerminal(pty, table, () => trees.end(tree));
  };
  const pipe: Processes['pipe'] = (command, channel) =>
    runPiped(context, trees, launcher.find('bash') ?? 'sh', command, channel);

  return {
    run: limiter ? (spec, cwd) => limiter.makeRoom().then(() => start(spec, cwd)) : start,
    pipe,
    async feed(channel) {
      // An earlier command may have emptied the temporary folder.
      mkdirSync(privateDir, { recursive: true, mode: 0o700 });
      const dir = mkdtempSync(join(privateDir, 'input-'));
      const { errors } = await pipe(feedScript(join(dir, 'in')), channel).finally(() =>
        rmSync(dir, { recursive: true, force: true }),
      );
      if (!channel.destroyed) throw new SandporchError('failed', errors.trim());
    },
    async stopAll() {
      launcher.dropSpare();
      await trees.endAllButLasting();
    },
  };
}
