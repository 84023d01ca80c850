import { readFileSync } from 'node:fs';

export interface System {
  platform: NodeJS.Platform;
  /** The text of /etc/os-release. */
  osRelease: string;
  isRoot: boolean;
}

/** Each command with the `ID` and `ID_LIKE` words of the systems that use it. */
const INSTALLERS: [command: string, systems: string[]][] = [
  ['apt-get install', ['debian', 'ubuntu']],
  ['dnf install', ['fedora', 'rhel', 'centos', 'amzn']],
  ['pacman -S', ['arch']],
  ['zypper install', ['suse', 'opensuse', 'sles']],
  ['apk add', ['alpine']],
];

export function thisSystem(): System {
  let osRelease = '';
  try {
    osRelease = readFileSync('/etc/os-release', 'utf8');
  } catch {
    // Only Linux has the file.
  }
  return { platform: process.platform, osRelease, isRoot: process.getuid?.() === 0 };
}

/** The line that installs a package, such as `sudo apt-get install tmux`. It reads well after "Install it with: ". */
export function installHint(packageName: string, system: System = thisSystem()): string {
  if (system.platform === 'darwin') {
    // bubblewrap is for Linux alone. A Mac's sandboxes are containers, which run in Podman's virtual machine.
    // eslint-disable-next-line no-restricted-syntax -- This is a package's name.
    return packageName === 'bubblewrap' || packageName === 'podman'
      ? 'brew install podman && podman machine init --now'
      : `brew install ${packageName}`;
  }
  if (system.platform === 'win32') return `wsl --install, then in WSL: sudo apt-get install ${packageName}`;
  const names = [...system.osRelease.matchAll(/^ID(?:_LIKE)?=["']?([^"'\r\n]*)/gm)].flatMap(([, ids]) =>
    ids!.split(' '),
  );
  const command = INSTALLERS.find(([, systems]) => names.some((name) => systems.includes(name)))?.[0];
  if (!command) return `your system's package manager (the package is ${packageName})`;
  return `${system.isRoot ? '' : 'sudo '}${command} ${packageName}`;
}
