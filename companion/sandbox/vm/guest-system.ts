// All that depends on the guest's operating system, which is Linux.
import type { ResourceLimits } from '../../protocol/options';
import { shellWord } from '../../protocol/shell';
import { HELPER_COMMAND } from '../runtime';

export const PORT_NAME = 'org.sandporch.link';
export const GUEST_ENV = { HOME: '/root', USER: 'root', LOGNAME: 'root', LANG: 'C.UTF-8' };
export const DESKTOP_ENV = { DISPLAY: ':0' };

/** Printed on the console once every write has reached the disk. */
export const SYNCED = 'sandporch: synced';

/** Printed on the console once the window manager is up. */
export const DESKTOP_READY = 'sandporch: desktop ready';

/** Turns off self-tests and CPU mitigations, which cost an emulated machine seconds and protect it from nothing. */
export function kernelArguments(isEmulated: boolean): string {
  const emulated = isEmulated ? ' mitigations=off cryptomgr.notests no_timer_check tsc=reliable' : '';
  return `root=/dev/vda rw console=ttyS0 loglevel=4 panic=-1${emulated}`;
}

/** The guest's init runs this from the runtime's disk. Writes reach the disk within a second, in case of a reset. */
export const BOOT_SCRIPT = `#!/bin/sh
export PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin
trap '' TERM
modprobe virtio_console
echo 50 >/proc/sys/vm/dirty_expire_centisecs
echo 50 >/proc/sys/vm/dirty_writeback_centisecs
until port=$(grep -ls ${PORT_NAME} /sys/class/virtio-ports/*/name); do sleep 0.1; done
port=\${port%/name}
bash -c 'git --version; date; mkdir -p /' >/dev/null 2>&1 &
(trap - TERM; exec ${HELPER_COMMAND.join(' ')} 0<>"/dev/\${port##*/}" >&0)
sync
echo ${SYNCED} >/dev/console
sleep 2
reboot -f
`;

const GROUP = '/sys/fs/cgroup/session';
export const PROCESS_LIST = `${GROUP}/cgroup.procs`;

/** Runs once the helper answers. After a warm start the clock is the snapshot's. */
export function prelude({ memoryMb, processes, cpus }: ResourceLimits, entropy: string): string {
  const limit = (file: string, value: string): string => `echo '${value}' >${GROUP}/${file}`;
  const limits = [
    memoryMb && limit('memory.max', `${memoryMb}M`),
    processes && limit('pids.max', `${processes}`),
    cpus && limit('cpu.max', `${Math.round(cpus * 100_000)} 100000`),
  ].filter(Boolean);
  const group = ['echo +memory +pids +cpu >/sys/fs/cgroup/cgroup.subtree_control', `mkdir -p ${GROUP}`];
  return [
    `echo ${entropy} >/dev/urandom`,
    `date -s @${(Date.now() / 1000).toFixed(3)} >/dev/null`,
    ...(limits.length > 0 ? [...group, ...limits, `echo $PPID >${PROCESS_LIST}`] : []),
  ].join('\n');
}

export const WARM_UP_ROOT = '/tmp/.warm-up';

export const REBOOT = 'sync; reboot';

export function beforeSaving(root: string): string {
  return `cd / && rm -rf ${shellWord(root)} ~/.sandporch-agent && { rmdir -p ${shellWord(root.replace(/\/[^/]*$/, ''))}; mkdir -pm 1777 /tmp; sync; }`;
}

/** Starts a program in the background. If it fails at once, its output and status are shown. */
export function launchCommand(command: string): string {
  return `(\n${command}\n) &\nsleep 1; kill -0 $! 2>/dev/null || wait $!`;
}

export function browseCommand(url: string): string {
  return launchCommand(`exec x-www-browser ${shellWord(url)}`);
}

/** The type of the partition that Windows reserves on a GPT disk, as it is stored. */
const MICROSOFT_RESERVED = Buffer.from('16e3c9e35c0bb84d817df92df00215ae', 'hex');
const MBR_TYPES = [450, 466, 482, 498];
const NTFS = 7;

/** From the first sectors of a disk. */
export function looksLikeWindows(head: Buffer): boolean {
  const hasTable = head.length >= 512 && head.readUInt16BE(510) === 0x55aa;
  return (
    head.includes(MICROSOFT_RESERVED) ||
    head.toString('latin1', 3, 7) === 'NTFS' ||
    (hasTable && MBR_TYPES.some((offset) => head[offset] === NTFS))
  );
}
