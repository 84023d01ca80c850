import type { ResourceLimits } from '../../protocol/options';
import type { Mount } from '../layout';
import type { EngineFacts } from './engine';

/** What a package manager needs. They count only for root. */
const INSTALL_CAPABILITIES = ['CHOWN', 'DAC_OVERRIDE', 'FOWNER', 'FSETID', 'KILL', 'SETGID', 'SETUID'];
/** The rest of what either engine grants by default. */
const OTHER_CAPABILITIES = ['AUDIT_WRITE', 'MKNOD', 'NET_BIND_SERVICE', 'NET_RAW', 'SETFCAP', 'SETPCAP', 'SYS_CHROOT'];
/** Docker copies these from its own settings into every container, with any password that they hold. */
const PROXY_VARIABLES = ['HTTP', 'HTTPS', 'FTP', 'ALL', 'NO'].flatMap((kind) => [
  `${kind}_PROXY`,
  `${kind.toLowerCase()}_proxy`,
]);

export interface User {
  uid: number;
  gid: number;
}

export const ROOT: User = { uid: 0, gid: 0 };

/** Who to be inside, so that new files belong to the user outside. */
export function userInside({ showsUserAsRoot }: EngineFacts, user: User = hostUser()): User {
  return showsUserAsRoot ? ROOT : user;
}

function hostUser(): User {
  return { uid: process.getuid?.() ?? 0, gid: process.getgid?.() ?? 0 };
}

/** The options that isolate a container. */
export function confinement(engine: EngineFacts, user: User, allowRoot: boolean): string[] {
  return [
    ...['--network=none', '--security-opt=no-new-privileges', `--user=${user.uid}:${user.gid}`],
    // The other way to pass SELinux is to relabel what is mounted, which includes the user's own repository.
    '--security-opt=label=disable',
    ...capabilities(engine, allowRoot),
    // Even without capabilities, user 0 owns the image's files.
    ...(user.uid === 0 && !allowRoot ? ['--read-only'] : []),
    ...(engine.name === 'podman'
      ? ['--http-proxy=false', '--no-hosts', ...(engine.rootless ? ['--userns=keep-id'] : [])]
      : [...PROXY_VARIABLES.map((name) => `--env=${name}=`), ...(engine.remapsUsers ? ['--userns=host'] : [])]),
  ];
}

function capabilities({ name }: EngineFacts, allowRoot: boolean): string[] {
  if (!allowRoot) return ['--cap-drop=ALL'];
  // Podman hands an added capability to an ordinary user too, but not one that it grants by default.
  if (name === 'podman') return OTHER_CAPABILITIES.map((capability) => `--cap-drop=${capability}`);
  return ['--cap-drop=ALL', ...INSTALL_CAPABILITIES.map((capability) => `--cap-add=${capability}`)];
}

/**
 * Podman reads Ctrl-P Ctrl-Q in the stream as a request to detach, and its remote client refuses an empty sequence.
 * A key counts only if it arrives in a read of its own, so a stream of frames never matches these.
 */
const DETACH_KEYS = Array(8).fill('ctrl-^,ctrl-_').join(',');

/** For `run` and `exec`. */
export function streamOptions({ name }: EngineFacts): string[] {
  return ['--interactive', ...(name === 'podman' ? [`--detach-keys=${DETACH_KEYS}`] : [])];
}

export function limitOptions({ memoryMb, processes, cpus }: ResourceLimits): string[] {
  return [
    ...(memoryMb ? [`--memory=${memoryMb}m`, `--memory-swap=${memoryMb}m`] : []),
    ...(processes ? [`--pids-limit=${processes}`] : []),
    ...(cpus ? [`--cpus=${cpus.toFixed(2)}`] : []),
  ];
}

export function mountOption({ source, target, writable }: Mount): string {
  return asMount(['type=bind', `source=${source}`, `target=${target}`, ...(writable ? [] : ['readonly'])]);
}

export function volumeOption(target: string, ...more: string[]): string {
  return asMount(['type=volume', `target=${target}`, ...more]);
}

/** Both engines read this as a line of CSV, so a path may hold commas, colons and quotes. */
function asMount(fields: string[]): string {
  return `--mount=${fields.map((field) => (/[",\r\n]/.test(field) ? `"${field.replaceAll('"', '""')}"` : field)).join(',')}`;
}
