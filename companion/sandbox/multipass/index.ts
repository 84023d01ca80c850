import { SandporchError } from '../../protocol/errors';
import { AsyncMemo } from '../async-memo';
import { INIT } from '../container/scripts';
import { portableVariables } from '../environment';
import { type HelperProcess, killProcess, spawnHelper } from '../helper-process';
import { LIMIT_NAMES, splitLimits } from '../limits';
import { HELPER_COMMAND } from '../runtime';
import type { Backend, RunningHelper, SandboxHost, SandboxSpec, StartedSandbox } from '../types';
import { Multipass } from './client';
import { Instances } from './instances';
import { requireIsolated } from './isolation';
import { SANDBOX_SCRIPT } from './provision';

const HOME = '/home/sandporch';
const CPU_PERIOD_US = 100_000;
const LEAST_CPU_US = 1000;
/** Changing the owner of root's files back to the user walks the whole working copy. */
const RESTORE_OWNER_MS = 120_000;

/** An Ubuntu instance for each session. Its sandboxes are namespaces in it, which `sandbox.sh` makes. */
export function multipassBackend(host: SandboxHost): Backend {
  const instances = new Instances(host);
  const versions = new AsyncMemo<string>();

  async function start(spec: SandboxSpec): Promise<StartedSandbox> {
    const { id, root, dir, options, clientEnv } = spec;
    if (options.build) {
      throw new SandporchError(
        'setup',
        'Multipass cannot build an image. Remove "build" from the settings, and list what you need in "multipass.packages".',
      );
    }
    const { multipass, name, address, enforces, release } = await instances.lease(spec);
    const { limits, unenforced } = splitLimits(options.limits, enforces);
    const cpuMicroseconds = limits.cpus && Math.max(LEAST_CPU_US, Math.round(limits.cpus * CPU_PERIOD_US));
    const amounts = [limits.memoryMb, limits.processes, cpuMicroseconds].map((amount = 0) => `${amount}`);
    // Multipass decodes its arguments by the locale and quotes them byte by byte, which only ASCII is sure to survive.
    const project = Buffer.from(root).toString('base64');
    const spawnIn = (action: string, ...args: string[]): HelperProcess => {
      const command = [SANDBOX_SCRIPT, action, id, project, ...args, 'sh', '-c', INIT, 'sh', HOME, ...HELPER_COMMAND];
      return spawnHelper(multipass.execCommand(name, command), multipass.env);
    };
    const helper = spawnIn('start', ...amounts);

    const rootHelpers = new Set<RunningHelper>();
    const startRootHelper = (): RunningHelper => {
      const second = spawnIn('root');
      const running: RunningHelper = {
        ...second,
        async stop() {
          second.transport.close();
          if (!(await second.endsWithin(RESTORE_OWNER_MS))) endClient(second);
          rootHelpers.delete(running);
        },
      };
      rootHelpers.add(running);
      return running;
    };

    return {
      transport: helper.transport,
      ended: helper.ended,
      config: { root, dir, env: { ...portableVariables(clientEnv), HOME, ...options.env }, isolated: true },
      objectDirs: [],
      ownCopy: true,
      unenforced,
      startRootHelper: options.allowRoot ? startRootHelper : undefined,
      afterHandshake: (guest) => requireIsolated(guest, address),
      beforeStop: async () => void (await Promise.all([...rootHelpers].map((running) => running.stop()))),
      async stop() {
        endClient(helper);
        // Whatever this fails to remove goes with the instance.
        await release(() => multipass.exec(name, [SANDBOX_SCRIPT, 'stop', id], 'stop a sandbox').catch(() => ''));
      },
    };
  }

  return {
    check: async (env) => void (await versions.get(env.PATH ?? '', () => new Multipass(env).version())),
    runsHostBinaries: () => process.platform === 'linux',
    start,
    reap: async () => undefined,
    removeLeftovers: (env) => instances.removeLeftovers(env),
    describe: async (env) => ({
      detail: `Multipass ${await new Multipass(env).version()}`,
      enforces: LIMIT_NAMES,
      limitsFix: '',
    }),
  };
}

function endClient({ child, isRunning }: HelperProcess): void {
  if (isRunning()) killProcess(-child.pid!);
}
