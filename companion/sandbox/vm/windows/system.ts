import { join } from 'node:path';
import { powerShellWord, toWindowsPath } from '../../../protocol/guest/windows';
import { EXIT_IF_FAILED, startInBackground } from '../../../system/powershell-jobs';
import type { GuestSystem } from '../guest-system';
import { optionValue } from '../qemu';
import { FILES } from '../store';
import { helperDigest, runtimeDisc } from './runtime-disc';

/** Hyper-V's timers and interrupts, without which an idle Windows keeps a core busy. All of them can be saved. */
const ENLIGHTENMENTS = ['relaxed', 'vapic', 'spinlocks=0x1fff', 'time', 'vpindex', 'synic', 'stimer'];
/** An emulated Windows is this many times slower to boot. */
const EMULATION_FACTOR = 4;
const MEMORY_MB = 4096;
const WARM_UP_ROOT = '/Windows/Temp/sandporch-warm-up';

/** Long enough for a second PowerShell to start, and to find no such program. */
const LAUNCH_MS = 3000;

export const WINDOWS: GuestSystem = {
  platform: {
    machine: 'q35,vmport=off',
    memoryMb: MEMORY_MB,
    leastCpus: 2,
    kvmFeatures: ENLIGHTENMENTS.map((name) => `hv-${name}`),
  },
  drives,
  // Windows has its own drivers for this, and for the machine's PS/2 keyboard.
  inputs: ['-device', 'qemu-xhci', '-device', 'usb-tablet'],
  patience({ accelerator }) {
    // A new feature of Windows is installed while it shuts down and boots.
    const seconds = 600 * (accelerator === 'tcg' ? EMULATION_FACTOR : 1);
    return { bootSeconds: seconds, shutdownSeconds: seconds };
  },
  shutdownSign: 'port',
  reportsOnScreen: true,
  helperDigest,
  runtimeDisk: runtimeDisc,
  env: () => ({}),
  // Only the machine's own size holds a limit.
  enforces: ({ memoryMb = 0, cpus }, shape) => [
    ...(memoryMb >= MEMORY_MB ? ['memoryMb' as const] : []),
    ...(cpus === shape.cpus ? ['cpus' as const] : []),
  ],
  readying: () => ({ clock: Date.now() }),
  warmUp: { root: WARM_UP_ROOT, cleanUp: emptying(WARM_UP_ROOT) },
  reboot: 'shutdown.exe /r /f /t 0',
  beforeSaving: emptying,
  powerOff: 'shutdown.exe /s /f /t 0',
  launchCommand: (command) =>
    `${startInBackground(command)}\n$null = $started.WaitForExit(${LAUNCH_MS})\n${EXIT_IF_FAILED}`,
  browseCommand: (url) => `Start-Process ${powerShellWord(url)}`,
};

/** The folder itself stays, since Windows cannot remove one that a shell is in. */
function emptying(root: string): string {
  return `Get-ChildItem -Force -LiteralPath ${powerShellWord(toWindowsPath(root, ''))} | Remove-Item -Recurse -Force`;
}

function drives(dir: string): string[] {
  const file = (name: string): string => `file=${optionValue(join(dir, name))}`;
  return [
    ...['-drive', `${file(FILES.firmware)},format=raw,if=pflash,readonly=on`],
    ...['-drive', `${file(FILES.ownVariables)},format=raw,if=pflash`],
    ...['-drive', `${file(FILES.overlay)},format=qcow2,if=none,id=system,cache=unsafe,discard=unmap`],
    ...['-device', 'virtio-blk-pci,drive=system,bootindex=0'],
    // Server leaves a second disk offline, and every edition mounts a disc.
    ...discDrive('runtime', join(dir, FILES.runtime), 0, false),
    ...['-rtc', 'base=utc,driftfix=slew', '-global', 'ICH9-LPC.disable_s3=1', '-global', 'ICH9-LPC.disable_s4=1'],
  ];
}

export function discDrive(id: string, file: string, port: number, boots: boolean): string[] {
  return [
    ...['-drive', `file=${optionValue(file)},format=raw,if=none,id=${id},media=cdrom,readonly=on`],
    ...['-device', `ide-cd,drive=${id},bus=ide.${port}${boots ? ',bootindex=1' : ''}`],
  ];
}
