import { mkdir } from 'node:fs/promises';
import { once } from 'node:events';
import { connect } from 'node:net';
import { join } from 'node:path';
import { messageOf, SandporchError } from '../../protocol/errors';
import type { GuestLink } from '../../protocol/guest';
import { LIMITS } from '../../protocol/limits';
import { removeTree } from '../../system/remove';
import { portableVariables } from '../environment';
import { LIMIT_NAMES, splitLimits } from '../limits';
import type { Backend, StartedSandbox, SandboxHost, SandboxSpec } from '../types';
import { Boot, type BootSpec } from './boot';
import { QemuDesktop } from './desktop';
import { VmImages } from './images';
import { layOut, planMachine } from './plan';
import { ACCELERATOR_NAMES, findQemu, requireProgram } from './qemu';
import { BASE_FILES, FILES, ImageStore, linkFiles } from './store';
import type { Images, Machine } from './types';

const QUICK_RESTART_MS = 60_000;

/** QEMU. It shares no folder with the host, and has no network device. */
export function vmBackend(host: SandboxHost): Backend & { images: Images } {
  const store = new ImageStore(host.imagesDir);
  const images = new VmImages(host, store);

  /** Resumes from the snapshot if possible. Otherwise it boots cold, with a warning. */
  async function firstBoot(spec: SandboxSpec): Promise<{ boot: Boot; cold: BootSpec; image: string; note?: string }> {
    const { signal, onProgress, clientEnv: env, options } = spec;
    const image = store.get(images.choose(options.image));
    const plan = await planMachine(host, image, env, options.limits);
    const dir = join(spec.scratchDir, 'machine');
    const screenSocket = image.desktop ? join(host.runDir, `${spec.id}.vnc`) : undefined;
    const cold = { ...plan, dir, screenSocket, name: `sandporch-${host.homeId}-${spec.id}` };
    const attempt = async (isWarm: boolean): Promise<Boot> => {
      onProgress(`${isWarm ? 'Resuming' : 'Booting'} ${image.name} with ${ACCELERATOR_NAMES[plan.shape.accelerator]}`);
      await removeTree(dir);
      await mkdir(dir);
      await layOut(host, plan, dir, isWarm, { env, signal, onProgress });
      const boot = new Boot({ ...cold, isWarm });
      await boot.waitForHelper(signal);
      return boot;
    };
    const { snapshot, staleBecause } = store.snapshotState(image, plan.conditions);
    let why = snapshot === 'none' ? undefined : `its snapshot is ${snapshot}${staleBecause ? `: ${staleBecause}` : ''}`;
    try {
      if (snapshot === 'usable') return { boot: await attempt(true), cold, image: image.name };
    } catch (error) {
      if (signal.aborted) throw error;
      why = `the warm start failed (${messageOf(error).split('\n')[0]})`;
    }
    const note = why && `This was a cold boot, because ${why}. Run \`sandporch image snapshot ${image.name}\`.`;
    return { boot: await attempt(false), cold, image: image.name, note };
  }

  async function start(spec: SandboxSpec): Promise<StartedSandbox> {
    const { cold, image, note, ...first } = await firstBoot(spec);
    const { version, desktop: hasDesktop, windows } = store.get(image);
    const { system, shape } = cold;
    const stopping = new AbortController();
    let { boot } = first;
    let isSaving = false;
    let restarts = { count: 0, at: 0 };
    const requireDesktop = (): string => {
      if (cold.screenSocket) return cold.screenSocket;
      throw new SandporchError(
        'refused',
        `The image ${image} has no desktop. Build one with \`sandporch image build NAME --desktop\`.`,
      );
    };

    const machine: Machine = {
      image,
      hasDesktop,
      async desktop(signal) {
        requireDesktop();
        await boot.waitForDesktop(signal);
        return new QemuDesktop(boot.qmp, cold.dir, system);
      },
      screen: () => connect(requireDesktop()),
      reboot: (guest) => void runIn(guest, system.reboot).catch(() => undefined),
      saveAsImage: (guest) =>
        images.change(image, async (draft) => {
          if (store.get(image).version !== version) {
            throw new SandporchError('conflict', `The image ${image} was edited meanwhile. Make this edit again.`);
          }
          await runIn(guest, system.beforeSaving(spec.root));
          isSaving = true;
          await (system.powerOff ? powerOff(boot, cold, guest, system.powerOff) : boot.qmp.send('stop'));
          await cold.qemu.img(['convert', '-U', '-O', 'qcow2', join(cold.dir, FILES.overlay), join(draft, FILES.base)]);
          await linkFiles(
            cold.dir,
            draft,
            BASE_FILES.filter((file) => file !== FILES.base),
          );
          await store.addVersion(image, draft, { desktop: hasDesktop, windows });
        }),
    };

    const env = {
      ...portableVariables(spec.clientEnv),
      ...system.env(hasDesktop),
      ...spec.options.env,
    };
    const { limits, unenforced } = splitLimits(spec.options.limits, system.enforces(spec.options.limits ?? {}, shape));
    return {
      machine,
      transport: boot.transport,
      get ended() {
        const { process, qmp } = boot;
        return process.ended.then((errorText) =>
          qmp.shutdownReason?.startsWith('guest') ? 'the machine was shut down' : errorText,
        );
      },
      get config() {
        return { root: spec.root, dir: spec.dir, env, isolated: true, ...system.readying(limits) };
      },
      objectDirs: [],
      ownCopy: true,
      unenforced,
      warnings: note ? [{ code: 'cold-boot', message: note }] : [],
      async restart(reason) {
        // A sandbox that is reported dead is removed, with the disk that is being copied.
        if (isSaving && !stopping.signal.aborted) return once(stopping.signal, 'abort').then(() => undefined);
        const isWedged = !(await boot.goesDown());
        const { qmp, wasSynced } = boot;
        await boot.kill();
        if (!isWedged && qmp.shutdownReason !== 'guest-reset') return undefined;
        restarts = { count: Date.now() - restarts.at < QUICK_RESTART_MS ? restarts.count + 1 : 1, at: Date.now() };
        if (restarts.count > LIMITS.quickRestarts) throw new SandporchError('sandbox', 'the machine keeps restarting');
        stopping.signal.throwIfAborted();
        boot = new Boot(cold);
        await boot.waitForHelper(stopping.signal);
        const cause = isWedged
          ? `was reset, because ${reason}`
          : wasSynced
            ? 'was rebooted'
            : 'crashed and was restarted';
        return { transport: boot.transport, isClean: !isWedged && wasSynced, cause: `The virtual machine ${cause}.` };
      },
      stop() {
        stopping.abort();
        return boot.kill();
      },
    };
  }

  return {
    images,
    async check(env) {
      await findQemu(env);
      requireProgram('mke2fs', 'e2fsprogs', env);
    },
    runsHostBinaries: () => process.platform === 'linux' && process.arch === 'x64',
    start,
    // The machines exited with their companion, and their overlays are removed with their sessions' temporary files.
    async reap(ids) {
      await Promise.all(ids.map((id) => removeTree(join(host.runDir, `${id}.vnc`))));
    },
    removeLeftovers: () => store.removeDrafts(),
    async describe(env) {
      const [name] = store.names();
      const plan = name === undefined ? undefined : await planMachine(host, store.get(name), env);
      const more = plan
        ? `with ${ACCELERATOR_NAMES[plan.shape.accelerator]}`
        : 'and no image yet: `sandporch image build default`';
      return { detail: `${(await findQemu(env)).version}, ${more}`, enforces: LIMIT_NAMES, limitsFix: '' };
    },
  };
}

async function powerOff(boot: Boot, { system, shape }: BootSpec, guest: GuestLink, command: string): Promise<void> {
  // The helper may be ended before it answers.
  runIn(guest, command).catch(() => undefined);
  const hasEnded = await boot.process.endsWithin(system.patience(shape).shutdownSeconds * 1000);
  if (hasEnded && boot.qmp.shutdownReason?.startsWith('guest')) return;
  const screen = await boot.keepScreen();
  throw new SandporchError('sandbox', `The machine did not shut down, so the image is as it was.${screen}`);
}

async function runIn(guest: GuestLink, command: string): Promise<void> {
  const channel = guest.openChannel().resume();
  const { exitCode, errors } = await guest
    .request('process.pipe', { command, channel: channel.id })
    .finally(() => channel.destroy());
  if (exitCode !== 0) throw new SandporchError('sandbox', `A step in the virtual machine failed: ${errors.trim()}`);
}
