import { accessSync, constants, mkdirSync, writeFileSync } from 'node:fs';
import { availableParallelism, release } from 'node:os';
import { join } from 'node:path';
import { SandporchError } from '../../protocol/errors';
import type { ResourceLimits } from '../../protocol/options';
import type { Environment } from '../../protocol/shapes';
import { installHint } from '../../system/install';
import { findProgram } from '../../system/programs';
import { textOf } from '../paths';
import { runProgram } from '../run-program';
import { AsyncMemo } from '../async-memo';
import { Unavailable } from '../unavailable';

/** For the guest's kernel and the helper, above a session's own limit. */
const SYSTEM_MEMORY_MB = 256;
const PROBE_MS = 5000;

export type Accelerator = 'kvm' | 'hvf' | 'tcg';

export const ACCELERATOR_NAMES: Record<Accelerator, string> = { kvm: 'KVM', hvf: 'HVF', tcg: 'software emulation' };

/** The virtual hardware. A snapshot can be resumed only on the same configuration. */
export interface Hardware {
  accelerator: Accelerator;
  memoryMb: number;
  cpus: number;
}

/** The kind of computer that a guest's system needs. */
export interface Platform {
  machine: string;
  /** Its usual size. */
  memoryMb: number;
  leastCpus: number;
  /** More of the processor's features, under KVM. */
  kvmFeatures: string[];
}

export const PC: Platform = { machine: 'pc', memoryMb: 2048, leastCpus: 1, kvmFeatures: [] };

export interface Qemu {
  program: string;
  version: string;
  /** Runs `qemu-img`, and throws if it fails. */
  img(args: string[], signal?: AbortSignal): Promise<string>;
}

/** Debian keeps some of these programs off a user's PATH. */
export function withSystemFolders(env: Environment): Environment {
  return { ...env, PATH: `${env.PATH}:/usr/sbin:/sbin:/opt/homebrew/opt/e2fsprogs/sbin:/usr/local/opt/e2fsprogs/sbin` };
}

export function requireProgram(name: string, packageName: string, env: Environment): string {
  const program = findProgram(name, withSystemFolders(env));
  if (program) return program;
  throw new Unavailable(`${name} is not installed.`, `Install it with: ${installHint(packageName)}`);
}

const versions = new AsyncMemo<string>();

export async function findQemu(env: Environment): Promise<Qemu> {
  const isMac = process.platform === 'darwin';
  const program = requireProgram('qemu-system-x86_64', isMac ? 'qemu' : 'qemu-system-x86', env);
  const qemuImg = requireProgram('qemu-img', isMac ? 'qemu' : 'qemu-utils', env);
  const version = await versions.get(program, async () => {
    const { stdout, errorText } = await runProgram([program, '--version'], { env: {} });
    const [line = '', major, minor] = /version (\d+)\.(\d+).*/.exec(stdout) ?? [];
    if (Number(major) * 100 + Number(minor) >= 701) return line.replace('version', 'QEMU');
    throw new Unavailable(`${program} is too old or does not run: ${errorText}.`, 'Install QEMU 7.1 or later.');
  });
  return {
    program,
    version,
    async img(args, signal) {
      const { ok, stdout, errorText } = await runProgram([qemuImg, ...args], { env: {}, timeoutMs: 0, signal });
      if (!ok) throw new SandporchError('sandbox', `${errorText}.`);
      return stdout;
    },
  };
}

/** A limit under the usual size is kept inside the guest, so that the machine can still start warm. */
export function hardwareFor(
  platform: Platform,
  accelerator: Accelerator,
  { memoryMb = 0, cpus = 0 }: ResourceLimits = {},
): Hardware {
  return {
    accelerator,
    memoryMb: Math.max(platform.memoryMb, memoryMb + SYSTEM_MEMORY_MB),
    cpus: Math.max(platform.leastCpus, Math.min(4, availableParallelism()), Math.ceil(cpus)),
  };
}

export function machineArguments(
  { machine, kvmFeatures }: Platform,
  { accelerator, memoryMb, cpus }: Hardware,
): string[] {
  const processor = { tcg: 'max,la57=off', hvf: 'host', kvm: ['host', ...kvmFeatures].join(',') }[accelerator];
  return [
    ...['-nodefaults', '-no-user-config', '-no-reboot', '-display', 'none', '-nic', 'none', '-machine', machine],
    // The cores share one socket, since Windows uses only one or two.
    ...['-accel', accelerator, '-cpu', processor, '-m', `${memoryMb}`, '-smp', `${cpus},sockets=1`],
  ];
}

/** A path as the value of one of QEMU's comma-separated options. */
export function optionValue(path: string): string {
  return path.replaceAll(',', ',,');
}

const probes = new AsyncMemo<Accelerator>();

/**
 * Hardware support counts only once a guest has been seen to run on it: the device can exist and still hang, or lack
 * the features that the platform asks for.
 */
export function findAccelerator(
  qemu: Qemu,
  platform: Platform,
  cacheDir: string,
  kernel?: string,
): Promise<Accelerator> {
  const hardware = process.platform === 'darwin' ? 'hvf' : canOpen('/dev/kvm') ? 'kvm' : undefined;
  if (!hardware || process.arch !== 'x64') return Promise.resolve('tcg');
  const file = join(cacheDir, `accelerator-v2-${platform.machine.split(',')[0]}-${kernel ? 'kernel' : 'firmware'}`);
  const key = `${qemu.version} on ${release()}: `;
  return probes.get(file + key, async () => {
    const known = textOf(file);
    if (known.startsWith(key)) return known.endsWith(hardware) ? hardware : 'tcg';
    const found = (await guestRuns(qemu, platform, hardware, kernel)) ? hardware : 'tcg';
    mkdirSync(cacheDir, { recursive: true });
    writeFileSync(file, key + found);
    return found;
  });
}

/** With no disk, a kernel runs until it panics and the firmware until it gives up. Either then resets, and QEMU exits. */
async function guestRuns(
  { program }: Qemu,
  platform: Platform,
  accelerator: Accelerator,
  kernel: string | undefined,
): Promise<boolean> {
  const boot = kernel ? ['-kernel', kernel, '-append', 'console=ttyS0 panic=-1'] : ['-boot', 'reboot-timeout=0'];
  const command = [
    program,
    ...machineArguments(platform, { accelerator, memoryMb: 256, cpus: 1 }),
    '-serial',
    'stdio',
    ...boot,
  ];
  const { ok, stdout } = await runProgram(command, { env: {}, timeoutMs: PROBE_MS });
  return ok && (!kernel || stdout.includes('Unable to mount root'));
}

function canOpen(path: string): boolean {
  try {
    accessSync(path, constants.R_OK | constants.W_OK);
    return true;
  } catch {
    return false;
  }
}
