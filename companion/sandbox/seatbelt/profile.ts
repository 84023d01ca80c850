// The profile for sandbox-exec, in Apple's SBPL. For one operation the last rule that matches wins, and a rule for a
// narrow operation (file-read-metadata) wins over one for its family (file-read*), wherever it stands.

export type Access = 'none' | 'read' | 'write';

export interface Policy {
  /** Real paths, each with all that is under it. The longest path that matches decides. */
  paths: Map<string, Access>;
  /** The folders and links on the way to those. They can be looked at, but not listed. */
  steps: string[];
  /** The loopback ports that it may listen on and connect to. */
  ports: number[];
}

const READ = 'file-read* file-clone process-exec';
/** A hard link would give a file a second path, under another rule. */
const WRITE = 'file-write* file-link';

const BASE = String.raw`(version 1)
(deny default)

; "default" leaves these open. process-info would show the environment of the user's other programs, with their keys.
(deny process-info* nvram* file-link file-clone)
; F_MAKECOMPRESSED and F_TRANSFEREXTENTS change a file through a descriptor that is only open for reading.
(deny system-fcntl (fcntl-command 80 110))

(allow process-fork)
(allow process-info* (target self) (target same-sandbox))
(allow signal (target self) (target same-sandbox))

; Not kern.procargs2, which is the other way to a process's environment.
(allow sysctl-read
  (sysctl-name-prefix "hw.") (sysctl-name-prefix "machdep.cpu.") (sysctl-name-prefix "kern.os")
  (sysctl-name-prefix "kern.max") (sysctl-name-prefix "kern.proc.pid.") (sysctl-name-prefix "kern.proc.pgrp.")
  (sysctl-name-prefix "net.routetable.") (sysctl-name-prefix "kern.sysv.sem") (sysctl-name-prefix "sysctl.")
  (sysctl-name "kern.argmax" "kern.bootargs" "kern.boottime" "kern.clockrate" "kern.hostname" "kern.hv_vmm_present"
    "kern.iossupportversion" "kern.ipc.somaxconn" "kern.ngroups" "kern.secure_kernel"
    "kern.tcsm_available" "kern.tcsm_enable" "kern.usrstack64" "kern.version" "kern.willshutdown"
    "machdep.ptrauth_enabled" "security.mac.lockdown_mode_state" "vm.loadavg" "vm.pagesize" "vm.swapusage"))
; V8 and Java ask about the processor with calls that count as writes.
(allow sysctl-write (sysctl-name "kern.tcsm_enable" "kern.grade_cputype"))

; Users' names, the temporary folder, the time zone and file watching. Any other service acts outside the sandbox:
; Launch Services and Apple events start programs, and the resolver and trustd reach any host.
(allow mach-lookup
  (global-name "com.apple.system.opendirectoryd.libinfo" "com.apple.system.opendirectoryd.membership"
    "com.apple.bsd.dirhelper" "com.apple.system.notification_center" "com.apple.FSEvents"))
(allow ipc-posix-shm-read-data (ipc-posix-name "apple.shm.notification_center"))

; Python's multiprocessing, OpenMP and PyTorch.
(allow ipc-posix-sem)
(allow ipc-posix-shm
  (ipc-posix-name-prefix "/psm_") (ipc-posix-name-prefix "/__KMP_REGISTERED_LIB_") (ipc-posix-name-prefix "/torch_"))

; Every program opens the top folder as it starts.
(allow file-read* (literal "/") (literal "/dev") (literal "/dev/random") (literal "/dev/urandom") (literal "/dev/autofs_nowait"))
(allow file-read-metadata (subpath "/dev"))
; /Users and /private are firmlinks into this volume, and resolving a path looks at the way there.
(allow file-read-metadata
  (literal "/System/Volumes") (literal "/System/Volumes/Data") (literal "/System/Volumes/Data/Users"))
(allow file-read* file-write-data file-ioctl
  (literal "/dev/null") (literal "/dev/zero") (literal "/dev/dtracehelper") (subpath "/dev/fd"))

; The extension comes with a terminal that was made in this sandbox, so the user's own stay closed.
(allow pseudo-tty)
(allow file-read* file-write* file-ioctl (literal "/dev/ptmx") (literal "/dev/tty"))
(allow file-read* file-write* (require-all (regex #"^/dev/ttys[0-9]+$") (extension "com.apple.sandbox.pty")))
(allow file-ioctl (regex #"^/dev/ttys[0-9]+$"))
; TIOCSTI types into a terminal.
(deny file-ioctl (ioctl-command 2147578994))

(allow system-socket (socket-domain AF_UNIX))`;

/** The arguments for sandbox-exec. A path is only ever a parameter's value, so no name can add a rule. */
export function profileArguments({ paths, steps, ports }: Policy): string[] {
  const names = new Map<string, string>();
  const param = (path: string): string => {
    if (!names.has(path)) names.set(path, `P${names.size}`);
    return `(param "${names.get(path)}")`;
  };
  const pathRules = [...paths]
    .sort(([a], [b]) => a.length - b.length)
    .flatMap(([path, access]) => rulesFor(access, param(path)));
  const profile = [
    BASE,
    ...steps.map((path) => `(allow file-read-metadata (literal ${param(path)}))`),
    ...pathRules,
    ...ports.flatMap((port) => [
      `(allow network-bind network-inbound (local tcp "localhost:${port}"))`,
      // It has to be "remote": a socket's local address is still "any" when it connects, and that counts as localhost.
      `(allow network-outbound (remote tcp "localhost:${port}"))`,
    ]),
  ];
  return ['-p', profile.join('\n'), ...[...names].flatMap(([path, name]) => ['-D', `${name}=${path}`])];
}

function rulesFor(access: Access, path: string): string[] {
  const under = `(subpath ${path})`;
  if (access === 'none') return [`(deny ${READ} ${WRITE} ${under})`];
  if (access === 'read') return [`(allow ${READ} ${under})`, `(deny ${WRITE} ${under})`];
  return [
    `(allow ${READ} ${WRITE} ${under})`,
    // Otherwise it could put a link in the folder's place, which the host or the next profile would follow.
    `(deny file-write-unlink file-write-create (literal ${path}))`,
    `(allow network-bind network-inbound (local unix-socket ${under}))`,
    `(allow network-outbound (remote unix-socket ${under}))`,
  ];
}
