import { messageOf, SandporchError } from '../../protocol/errors';
import { portableVariables } from '../environment';
import { splitLimits } from '../limits';
import type { Backend, StartedSandbox, LimitName, SandboxHost, SandboxSpec } from '../types';
import { addressOf, openCluster } from './cluster';
import { Canaries, requirePolicy } from './network-policy';
import { HOME, sessionPod } from './manifests';
import { Pods } from './pods';
import { streamToPod } from './stream';
import { explainRefusal } from './errors';

const ENFORCES: LimitName[] = ['memoryMb', 'cpus'];

/** A pod for each sandbox, on the cluster of the user's kubeconfig. */
export function kubernetesBackend(host: SandboxHost): Backend {
  const pods = new Pods(host);
  const canaries = new Canaries(host, pods);

  async function start(spec: SandboxSpec): Promise<StartedSandbox> {
    const { clientEnv, options, root, dir } = spec;
    if (options.build)
      throw new SandporchError(
        'setup',
        'A cluster cannot build an image. Push one to a registry, and name it with --image.',
      );
    const cluster = await openCluster(addressOf(clientEnv, options.kubernetes), clientEnv);
    const name = `sandporch-${host.homeId}-${spec.id}`;
    const body = sessionPod(host, name, spec);
    const isOpen = options.acceptOpenNetwork === true;
    await requirePolicy(cluster, body.metadata?.labels ?? {}).catch((error: unknown) => {
      if (!isOpen) throw error;
    });
    const canary = isOpen ? undefined : canaries.borrow(cluster, spec);
    const stop = async (): Promise<void> => void (await Promise.all([canary?.release(), pods.remove(cluster, name)]));
    let announceEnd!: (cause: string) => void;
    const ended = new Promise<string>((resolve) => (announceEnd = resolve));
    const whyEnded = async (): Promise<string | undefined> => {
      const cause = await pods.whyEnded(cluster, name);
      if (cause) announceEnd(cause);
      return cause;
    };

    await pods.start(cluster, body, spec).catch(async (error: unknown) => {
      await canary?.release();
      throw error;
    });
    const transport = await streamToPod(cluster, name, whyEnded).catch(async (error: unknown) => {
      const cause = await whyEnded();
      await stop();
      const errorText = String(Object(error).message ?? messageOf(error));
      if (cause) throw new SandporchError('setup', `The sandbox did not start: ${cause}.`);
      throw explainRefusal(
        /: 403$/.test(errorText)
          ? { code: 403, body: '"message": "you cannot get resource pods/exec"' }
          : new Error(errorText),
        cluster,
      );
    });
    const warning = {
      code: 'open-network',
      message: "This pod's network may be open, so the agent could go round the proxy's rules.",
    };
    return {
      ...{ transport, ended, stop },
      config: { root, dir, env: { ...portableVariables(clientEnv), HOME, ...options.env }, isolated: true },
      objectDirs: [],
      ownCopy: true,
      unenforced: splitLimits(options.limits, ENFORCES).unenforced,
      warnings: isOpen ? [warning] : [],
      afterHandshake: async (guest) => canary?.requireBlocked(guest).finally(canary.release),
    };
  }

  return {
    // The settings may name another context, so errors in the current one are reported only at a start.
    check: async (env) => void (addressOf(env).files.length === 0 && (await openCluster(addressOf(env), env))),
    runsHostBinaries: () => process.platform === 'linux',
    start,
    reap: async () => undefined,
    removeLeftovers: (env) => pods.removeOrphans(env),
    async describe(env) {
      const { context, namespace } = await openCluster(addressOf(env), env);
      const limitsFix = "Sandporch ends a runaway itself. A hard limit is the kubelet's podPidsLimit.";
      return { detail: `context ${context}, namespace ${namespace} (not contacted)`, enforces: ENFORCES, limitsFix };
    },
  };
}
