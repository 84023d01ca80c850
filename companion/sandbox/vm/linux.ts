import { randomBytes } from 'node:crypto';
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { LIMITS } from '../../protocol/limits';
import type { ResourceLimits } from '../../protocol/options';
import { shellWord } from '../../protocol/shell';
import { LIMIT_NAMES } from '../limits';
import type { GuestSystem } from './guest-system';
import { type Hardware, optionValue, PC } from './qemu';
import { helperDigest, runtimeDisk } from './runtime-disk';
import { FILES } from './store';

const GUEST_ENV = { HOME: '/root', USER: 'root', LOGNAME: 'root', LANG: 'C.UTF-8' };
const GROUP = '/sys/fs/cgroup/session';
const PROCESS_LIST = `${GROUP}/cgroup.procs`;
const WARM_UP_ROOT = '/tmp/.warm-up';

export const LINUX: GuestSystem = {
  platform: PC,
  drives,
  inputs: ['-device', 'virtio-keyboard-pci', '-device', 'virtio-tablet-pci'],
  patience: () => ({ bootSeconds: LIMITS.bootSeconds, shutdownSeconds: 2 }),
  shutdownSign: 'console',
  reportsOnScreen: false,
  helperDigest,
  runtimeDisk: (host, _image, job) => runtimeDisk(host, job),
  env: (hasDesktop) => ({ ...GUEST_ENV, ...(hasDesktop && { DISPLAY: ':0' }) }),
  enforces: () => LIMIT_NAMES,
  readying: (limits) => ({ processList: PROCESS_LIST, prelude: prelude(limits) }),
  warmUp: { root: WARM_UP_ROOT, cleanUp: `rm -r ${WARM_UP_ROOT}` },
  reboot: 'sync; reboot',
  beforeSaving,
  launchCommand,
  browseCommand: (url) => launchCommand(`exec x-www-browser ${shellWord(url)}`),
};

function drives(dir: string, shape: Hardware): string[] {
  const ifThere = (flag: string, name: string): string[] =>
    existsSync(join(dir, name)) ? [flag, join(dir, name)] : [];
  const kernel = ifThere('-kernel', FILES.kernel);
  return [
    // The overlay goes with the session, so the host need never wait for its own disk.
    ...['-drive', `file=${optionValue(join(dir, FILES.overlay))},format=qcow2,if=virtio,cache=unsafe,discard=unmap`],
    ...['-drive', `file=${optionValue(join(dir, FILES.runtime))},format=raw,if=virtio,readonly=on`],
    ...kernel,
    ...ifThere('-initrd', FILES.initrd),
    ...(kernel.length > 0 ? ['-append', kernelArguments(shape.accelerator === 'tcg')] : []),
  ];
}

/** Turns off self-tests and CPU mitigations, which cost an emulated machine seconds and protect it from nothing. */
function kernelArguments(isEmulated: boolean): string {
  const emulated = isEmulated ? ' mitigations=off cryptomgr.notests no_timer_check tsc=reliable' : '';
  return `root=/dev/vda rw console=ttyS0 loglevel=4 panic=-1${emulated}`;
}

/** Runs once the helper answers. After a warm start the clock is the snapshot's. */
function prelude({ memoryMb, processes, cpus }: ResourceLimits): string {
  const limit = (file: string, value: string): string => `echo '${value}' >${GROUP}/${file}`;
  const limits = [
    memoryMb && limit('memory.max', `${memoryMb}M`),
    processes && limit('pids.max', `${processes}`),
    cpus && limit('cpu.max', `${Math.round(cpus * 100_000)} 100000`),
  ].filter(Boolean);
  const group = ['echo +memory +pids +cpu >/sys/fs/cgroup/cgroup.subtree_control', `mkdir -p ${GROUP}`];
  return [
    `echo ${randomBytes(32).toString('hex')} >/dev/urandom`,
    `date -s @${(Date.now() / 1000).toFixed(3)} >/dev/null`,
    ...(limits.length > 0 ? [...group, ...limits, `echo $PPID >${PROCESS_LIST}`] : []),
  ].join('\n');
}

function beforeSaving(root: string): string {
  return `cd / && rm -rf ${shellWord(root)} ~/.sandporch-agent && { rmdir -p ${shellWord(root.replace(/\/[^/]*$/, ''))}; mkdir -pm 1777 /tmp; sync; }`;
}

function launchCommand(command: string): string {
  return `(\n${command}\n) &\nsleep 1; kill -0 $! 2>/dev/null || wait $!`;
}
