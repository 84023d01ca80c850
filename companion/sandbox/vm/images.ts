import { copyFile, readFile, rename } from 'node:fs/promises';
import { basename, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { messageOf, SandporchError } from '../../protocol/errors';
import { LIMITS } from '../../protocol/limits';
import type { ImageInfo } from '../../protocol/methods/machine';
import type { Environment } from '../../protocol/shapes';
import { shellWord } from '../../protocol/shell';
import { entriesOf, statOf } from '../paths';
import { runProgram } from '../run-program';
import type { SandboxHost } from '../types';
import { Boot } from './boot';
import { failureScreenOf, layOut, planMachine } from './plan';
import { findQemu, requireProgram, withSystemFolders } from './qemu';
import { warmUp } from './warm-up';
import { FILES, type ImageKind, type ImageStore } from './store';
import type { Images, Job, OwnDisk, Recipe, WindowsRecipe } from './types';
import { looksLikeWindows } from './windows/disk';
import { installWindows } from './windows/install';
import { Archive } from './windows/iso';
import { editionsOn } from './windows/media';

const BASICS = ['ca-certificates', 'curl', 'git', 'less', 'libstdc++6', 'procps'];
const DESKTOP = ['fonts-dejavu-core', 'openbox', 'xinit', 'xserver-xorg-core', 'xserver-xorg-input-evdev', 'xterm'];
const DEFAULT_BROWSER = 'firefox-esr';
const DEFAULT_NAME = 'default';
/** Of what the build prints, the lines that mean something to a user. */
const BUILD_STEP = /(?<=^I: )(downloading|extracting|installing|cleaning|writing) [a-z ]+/gm;
const MIGRATION_POLL_MS = 50;
/** A machine is at rest once it moves no more than this in one look. */
const REST = { bytes: 1 << 20, lookMs: 2000, mostLooks: 90 };

/** Creates, lists and removes images. A verb can call only `noteRequest`. */
export class VmImages implements Images {
  private readonly busy = new Set<string>();

  constructor(
    private readonly host: SandboxHost,
    private readonly store: ImageStore,
  ) {}

  list(env: Environment): Promise<ImageInfo[]> {
    return Promise.all(this.store.names().map((name) => this.describe(name, env)));
  }

  async describe(name: string, env: Environment): Promise<ImageInfo> {
    const image = this.store.get(name);
    const { version, desktop, windows, requests, dir, snapshotDir } = image;
    const plan = statOf(snapshotDir) && (await planMachine(this.host, image, env).catch(() => undefined));
    const files = [dir, snapshotDir].flatMap((folder) => entriesOf(folder).map((entry) => join(folder, entry.name)));
    const bytes = files.reduce((sum, file) => sum + (statOf(file)?.blocks ?? 0) * 512, 0);
    return {
      name,
      version,
      desktop,
      windows,
      bytes,
      requests,
      ...this.store.snapshotState(image, plan?.conditions ?? { QEMU: '' }),
    };
  }

  choose(wanted: string | undefined): string {
    const names = this.store.names();
    if (wanted !== undefined || names.length < 2 || names.includes(DEFAULT_NAME)) {
      return this.store.get(wanted ?? (names.length === 1 ? names[0]! : DEFAULT_NAME)).name;
    }
    throw new SandporchError('usage', `Name an image with --image: ${names.join(', ')}.`);
  }

  hasWindows(name: string): boolean {
    return this.store.has(name) && this.store.get(name).windows !== undefined;
  }

  async build(name: string, { desktop, browser = DEFAULT_BROWSER, packages }: Recipe, job: Job): Promise<void> {
    await findQemu(job.env);
    for (const program of ['mmdebstrap', 'fakeroot']) requireProgram(program, program, job.env);
    requireProgram('mke2fs', 'e2fsprogs', job.env);
    const all = [...BASICS, ...(desktop ? [...DESKTOP, browser] : []), ...packages];
    await this.create(name, async (draft) => {
      const script = join(this.host.distDir, '../media/vm/build.sh');
      const { ok, errorText } = await runProgram(['/bin/sh', script, draft, all.join(',')], {
        ...{ env: withSystemFolders(job.env), timeoutMs: 0, signal: job.signal },
        onOutput: (text) => text.match(BUILD_STEP)?.forEach((step) => job.onProgress(step)),
      });
      if (!ok) throw new SandporchError('failed', `The image could not be built: ${errorText}.`);
      return { desktop };
    });
  }

  async buildWindows(name: string, recipe: WindowsRecipe, job: Job): Promise<void> {
    await this.create(name, async (dir) => {
      const machine = { ...this.machineIn(dir), failureScreen: failureScreenOf(this.host, name) };
      return { desktop: true, windows: await installWindows(this.host, machine, recipe, job) };
    });
    // The installation took long, and is kept whatever happens from here on.
    await this.snapshot(name, job).catch((error: unknown) => {
      if (job.signal.aborted) throw error;
      const way = `Try again with \`sandporch image snapshot ${name}\`.`;
      throw new SandporchError('setup', `Windows is installed, but has no snapshot. ${messageOf(error)}\n${way}`);
    });
  }

  async editions(iso: string, job: Job): ReturnType<Images['editions']> {
    return (await editionsOn(await Archive.openIso(iso, job))).map(({ index, title }) => ({ index, title }));
  }

  async import(name: string, { disk, kernel, initrd, desktop }: OwnDisk, job: Job): Promise<void> {
    const absent = [disk, kernel, initrd].find((file) => file !== undefined && !statOf(file)?.isFile());
    if (absent !== undefined) throw new SandporchError('not-found', `There is no file ${absent}.`);
    if (initrd && !kernel) throw new SandporchError('usage', 'An initrd needs its kernel. Give --kernel too.');
    const qemu = await findQemu(job.env);
    const facts = JSON.parse(await qemu.img(['info', '--output=json', disk])) as { format: string };
    // Such a disk can name any file of the user's, whose bytes would then be the guest's to read.
    if (/"(backing-filename|data-file)"|"monolithicFlat"|"twoGbMaxExtent/.test(JSON.stringify(facts))) {
      throw new SandporchError(
        'refused',
        `${disk} draws on other files. If you trust it, flatten it with \`qemu-img convert\`.`,
      );
    }
    await this.create(name, async (draft) => {
      const head = join(draft, 'head');
      await qemu.img(['dd', '-f', facts.format, '-O', 'raw', 'bs=64k', 'count=1', `if=${disk}`, `of=${head}`]);
      if (looksLikeWindows(await readFile(head))) {
        const way = `Only Linux disks can be imported. Install Windows with \`sandporch image build ${name} --iso FILE\`.`;
        throw new SandporchError('refused', `${disk} looks like a Windows disk. ${way}`);
      }
      job.onProgress(`copying ${basename(disk)}`);
      await qemu.img(['convert', '-f', facts.format, '-O', 'qcow2', disk, join(draft, FILES.base)], job.signal);
      if (kernel) await copyFile(kernel, join(draft, FILES.kernel));
      if (initrd) await copyFile(initrd, join(draft, FILES.initrd));
      return { desktop };
    });
  }

  snapshot(name: string, job: Job): Promise<void> {
    return this.change(name, async (dir) => {
      const plan = await planMachine(this.host, this.store.get(name), job.env);
      await layOut(this.host, plan, dir, false, job);
      job.onProgress('booting');
      const machine = this.machineIn(dir);
      const screenSocket = plan.image.desktop ? machine.screenSocket : undefined;
      const boot = new Boot({ ...plan, ...machine, screenSocket, maySave: true });
      try {
        await boot.waitForHelper(job.signal);
        if (screenSocket) {
          job.onProgress('starting the desktop');
          await boot.waitForDesktop(job.signal);
        }
        await warmUp(plan.system, boot.transport, join(dir, 'warm-up'), job.signal);
        if (plan.image.windows) await waitForRest(boot, job);
        job.onProgress('saving the machine');
        await saveState(boot, join(dir, FILES.state), job.signal);
      } finally {
        await boot.kill();
      }
      await rename(join(dir, FILES.overlay), join(dir, FILES.booted));
      await this.store.addSnapshot(plan.image, dir, plan.conditions);
    });
  }

  remove(name: string): Promise<void> {
    return this.change(name, () => this.store.remove(name));
  }

  noteRequest(name: string, request: ImageInfo['requests'][number]): void {
    const image = this.store.get(name);
    this.store.setRequests(image, [...image.requests, request].slice(-LIMITS.imageRequests));
  }

  /** Runs a change in a draft folder. An image can have only one change under way at a time. */
  async change(name: string, work: (draft: string) => Promise<void>): Promise<void> {
    if (this.busy.has(name))
      throw new SandporchError('conflict', `The image ${name} is being worked on. Wait for that.`);
    this.busy.add(name);
    await this.store.withDraft(work).finally(() => this.busy.delete(name));
  }

  private create(name: string, fill: (draft: string) => Promise<ImageKind>): Promise<void> {
    return this.change(name, async (draft) => {
      if (this.store.has(name))
        throw new SandporchError('conflict', `The image ${name} exists. Remove it, or choose another name.`);
      await this.store.addVersion(name, draft, await fill(draft));
    });
  }

  private machineIn(dir: string): { dir: string; name: string; screenSocket: string } {
    const { homeId, runDir } = this.host;
    return { dir, name: `sandporch-${homeId}-image`, screenSocket: join(runDir, `${basename(dir)}.vnc`) };
  }
}

/** Windows is busy for a while after a logon. Saved then, it would do that work again in every session. */
async function waitForRest(boot: Boot, { signal, onProgress }: Job): Promise<void> {
  onProgress('waiting for the machine to settle');
  for (let look = 0, before = -Infinity; look < REST.mostLooks; look++) {
    const moved = Object.values(await boot.traffic()).reduce((sum, bytes) => sum + bytes, 0);
    if (moved - before <= REST.bytes) return;
    before = moved;
    await sleep(REST.lookMs, undefined, { signal });
  }
}

async function saveState({ qmp, process }: Boot, file: string, signal: AbortSignal): Promise<void> {
  await qmp.send('migrate-set-parameters', { 'max-bandwidth': 2 ** 40, 'downtime-limit': 100_000 });
  await qmp.send('migrate', { uri: `exec:/bin/cat >${shellWord(file)}` });
  for (;;) {
    const { status, 'error-desc': cause } = await qmp.send<Record<string, string>>('query-migrate');
    if (status === 'completed') break;
    if (status === 'failed') throw new SandporchError('failed', `The machine could not be saved: ${cause}.`);
    await sleep(MIGRATION_POLL_MS, undefined, { signal });
  }
  // It closes the file, and the disk, as it exits.
  await qmp.send('quit').catch(() => undefined);
  await process.ended;
}
