import { SandporchError } from '../../protocol/errors';
import type { Call, Handlers } from '../../protocol/link/methods';
import { splice } from '../../protocol/link/relay';
import type { ImageInfo, machineMethods } from '../../protocol/methods/machine';
import { capabilitiesOf } from '../../protocol/sandboxes';
import type { Environment } from '../../protocol/shapes';
import type { Job, Machine } from '../../sandbox/vm/types';
import type { SessionSandbox } from '../../session/sandboxes/launcher';
import { readPicture } from '../../session/log/pictures';
import type { Companion } from '../companion';

export function machineHandlers({ registry }: Companion): Handlers<typeof machineMethods> {
  const { images } = registry.shared.sandboxes;

  async function withProgress(
    { name, env, channel }: { name: string; env: Environment; channel?: number },
    { signal, acceptChannel }: Call,
    work: (job: Job) => Promise<void>,
  ): Promise<ImageInfo> {
    const lines = channel === undefined ? undefined : acceptChannel(channel).resume();
    await work({ env, signal, onProgress: (text) => void lines?.write(`${text}\n`) }).finally(() => lines?.end());
    return images.describe(name, env);
  }

  async function machineOf(session: string, signal: AbortSignal): Promise<SessionSandbox & { machine: Machine }> {
    const { box } = await registry.find(session).open.runtime.ready(signal);
    if (box.machine) return { ...box, machine: box.machine };
    throw new SandporchError('usage', 'That session is not in a virtual machine. Start one with --sandbox vm.');
  }

  return {
    'image.list': ({ env }) => images.list(env),
    'image.build': (params, call) => withProgress(params, call, (job) => images.build(params.name, params, job)),
    'image.buildWindows': (params, call) =>
      withProgress(params, call, (job) => images.buildWindows(params.name, params, job)),
    'image.editions': ({ iso, env }, { signal }) => images.editions(iso, { env, signal, onProgress: () => undefined }),
    'image.import': (params, call) => withProgress(params, call, (job) => images.import(params.name, params, job)),
    'image.snapshot': (params, call) => withProgress(params, call, (job) => images.snapshot(params.name, job)),
    async 'image.save'({ session: wanted, env }, { signal }) {
      const session = registry.find(wanted);
      const { machine, guest } = await machineOf(wanted, signal);
      await session.open.runtime.abandonCopy();
      await machine.saveAsImage(guest).finally(() => session.close('stopped'));
      return images.describe(machine.image, env);
    },
    async 'image.remove'({ name }) {
      const user = registry.active.find(
        ({ journal: { state } }) =>
          capabilitiesOf(state.sandbox).programs === 'disk-image' && state.options.image === name,
      );
      if (user) throw new SandporchError('refused', `Session ${user.status.name} runs on ${name}. Stop it first.`);
      await images.remove(name);
      return {};
    },
    async 'desktop.attach'({ session, channel }, { signal, acceptChannel }) {
      splice((await machineOf(session, signal)).machine.screen(), acceptChannel(channel));
      return {};
    },
    'session.picture': ({ session, call }) => readPicture(registry.find(session).storage, call),
  };
}
