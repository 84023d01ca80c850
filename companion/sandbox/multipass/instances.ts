import { randomBytes } from 'node:crypto';
import { mkdir, rm, writeFile } from 'node:fs/promises';
import { availableParallelism, totalmem } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { SandporchError } from '../../protocol/errors';
import type { Environment } from '../../protocol/shapes';
import { entriesOf } from '../paths';
import type { SandboxHost, SandboxSpec } from '../types';
import { Multipass } from './client';
import { launchInstance } from './launch';
import { provision, type Provisioned } from './provision';

const DEFAULTS = { image: '24.04', cpus: 4, memoryMb: 4096, diskGb: 40 };
/** For Ubuntu itself, beside a sandbox's limit. */
const SYSTEM_MB = 1024;
/** Work with no session opens its sandboxes one after another, and should not launch an instance for each. */
const LINGER_MS = 10_000;
/** How long a stop waits for Multipass. The deletion goes on after that. */
const DELETE_MS = 60_000;

export interface Lease extends Provisioned {
  multipass: Multipass;
  name: string;
  /** Deletes the instance if no other sandbox needs it. Otherwise it runs `cleanUp`. */
  release(cleanUp: () => Promise<unknown>): Promise<void>;
}

interface Instance {
  multipass: Multipass;
  name: string;
  ready: Promise<Provisioned>;
  leases: number;
  /** It has held a session's own sandbox, which outlasts the others. */
  hadMain?: boolean;
  lingering?: NodeJS.Timeout;
  delete(): Promise<void>;
}

/** A launch is slow, so all the sandboxes of one session share an instance. Two sessions never do. */
export class Instances {
  private readonly byKey = new Map<string, Instance>();
  /** An empty file for each instance that may exist. No instance without one is ever touched. */
  private readonly recordsDir: string;

  constructor(private readonly host: SandboxHost) {
    this.recordsDir = join(host.cacheDir, 'multipass-v1', host.homeId);
  }

  async lease(spec: SandboxSpec): Promise<Lease> {
    const key = JSON.stringify([spec.session, launchFlags(spec.options), spec.options.multipass]);
    const instance = this.byKey.get(key) ?? this.create(spec);
    this.byKey.set(key, instance);
    clearTimeout(instance.lingering);
    instance.leases++;
    instance.hadMain ||= spec.role === 'main';
    const remove = (): Promise<void> => (this.byKey.delete(key), instance.delete());

    const provisioned = await untilCancelled(instance.ready, spec.signal).catch(async (error: unknown) => {
      const removed = --instance.leases === 0 && remove();
      // A launch may go on for minutes, and a cancel does not wait for it.
      if (!spec.signal.aborted) await removed;
      throw error;
    });
    return {
      ...provisioned,
      multipass: instance.multipass,
      name: instance.name,
      async release(cleanUp) {
        if (instance.leases > 1 || !instance.hadMain) await cleanUp();
        if (--instance.leases > 0) return;
        if (instance.hadMain) await remove();
        else instance.lingering = setTimeout(() => void remove(), LINGER_MS).unref();
      },
    };
  }

  /** Deletes those that outlived their watchdog, as after a power cut. */
  async removeLeftovers(env: Environment): Promise<void> {
    for (const { name } of entriesOf(this.recordsDir)) {
      if (name.startsWith(this.prefix)) await this.deleteRecorded(new Multipass(env), name);
    }
  }

  private get prefix(): string {
    return `sandporch-${this.host.homeId}-`;
  }

  private create(spec: SandboxSpec): Instance {
    const multipass = new Multipass(spec.clientEnv);
    // The watchdog of an earlier companion may still be deleting this session's last instance.
    const name = `${this.prefix}${randomBytes(4).toString('hex')}`;
    const stopping = new AbortController();
    const { signal } = stopping;
    const onProgress = (text: string): void => void (signal.aborted || spec.onProgress(text));
    const launched = (async () => {
      await mkdir(this.recordsDir, { recursive: true, mode: 0o700 });
      await writeFile(join(this.recordsDir, name), '', { flush: true });
      onProgress(`Launching the Multipass instance ${name}`);
      return launchInstance(multipass, name, launchFlags(spec.options), onProgress);
    })();
    const deleteInstance = async (): Promise<void> => {
      if (await (await launched).delete()) await rm(join(this.recordsDir, name), { force: true });
      else await this.deleteRecorded(multipass, name);
    };
    return {
      multipass,
      name,
      leases: 0,
      ready: launched
        .then(({ running }) => running)
        .then(() => provision(this.host, multipass, name, { ...spec, signal, onProgress })),
      delete() {
        stopping.abort();
        // If Multipass fails, the record stays for the next start.
        return Promise.race([deleteInstance().catch(() => undefined), sleep(DELETE_MS, undefined, { ref: false })]);
      },
    };
  }

  private async deleteRecorded(multipass: Multipass, name: string): Promise<void> {
    await multipass.delete(name);
    await rm(join(this.recordsDir, name), { force: true });
  }
}

/** The instance is large enough for one sandbox to reach its limits. */
function launchFlags({ image = DEFAULTS.image, limits = {}, multipass = {} }: SandboxSpec['options']): string[] {
  const cpus = Math.min(availableParallelism(), Math.max(DEFAULTS.cpus, Math.ceil(limits.cpus ?? 0)));
  const usualMb = Math.min(DEFAULTS.memoryMb, Math.floor(totalmem() / 2 ** 21));
  const memoryMb = Math.max(usualMb, (limits.memoryMb ?? 0) + SYSTEM_MB);
  const diskGb = multipass.diskGb ?? DEFAULTS.diskGb;
  return ['--cpus', `${cpus}`, '--memory', `${memoryMb}M`, '--disk', `${diskGb}G`, '--', image];
}

function untilCancelled<T>(work: Promise<T>, signal: AbortSignal): Promise<T> {
  return new Promise((resolve, reject) => {
    const cancel = (): void => reject(new SandporchError('cancelled', 'Cancelled.'));
    if (signal.aborted) cancel();
    signal.addEventListener('abort', cancel);
    void work.then(resolve, reject).finally(() => signal.removeEventListener('abort', cancel));
  });
}
