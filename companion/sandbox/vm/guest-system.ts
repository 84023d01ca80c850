import type { GuestConfig } from '../../protocol/guest';
import type { ResourceLimits } from '../../protocol/options';
import type { Environment } from '../../protocol/shapes';
import type { LimitName, SandboxHost } from '../types';
import type { Hardware, Platform } from './qemu';
import type { StoredImage } from './store';
import type { Job } from './types';

export const PORT_NAME = 'org.sandporch.link';

/** Printed on the console once the desktop is up. */
export const DESKTOP_READY = 'sandporch: desktop ready';

/** Printed on the console once every write has reached the disk. */
export const SYNCED = 'sandporch: synced';

/** All that depends on the guest's operating system. Commands are for its own shell. */
export interface GuestSystem {
  platform: Platform;
  /** QEMU's arguments for its disks and its firmware or kernel. `dir` has the files under the names in `FILES`. */
  drives(dir: string, shape: Hardware): string[];
  /** QEMU's arguments for its keyboard and mouse. */
  inputs: string[];
  /** How long a boot may take, and how long a shutdown after the helper has ended. */
  patience(shape: Hardware): { bootSeconds: number; shutdownSeconds: number };
  /** How an orderly shutdown shows: by `SYNCED`, or by the helper's port being closed, which a crash leaves open. */
  shutdownSign: 'console' | 'port';
  /** Whether it says what goes wrong on its screen, and not on its console. */
  reportsOnScreen: boolean;

  /** Differs whenever the helper does. A snapshot holds a running one. */
  helperDigest(host: SandboxHost): string;
  /** Gives a folder with the read-only disk that brings the helper and its Node, so that an image needs neither. */
  runtimeDisk(host: SandboxHost, image: StoredImage, job: Job): Promise<string>;

  env(hasDesktop: boolean): Environment;
  enforces(wanted: ResourceLimits, shape: Hardware): LimitName[];
  /** Made anew for each helper, since it sets the clock. */
  readying(limits: ResourceLimits): Pick<GuestConfig, 'prelude' | 'processList' | 'clock'>;

  /** A project's folder for the steps before a snapshot, and a command that removes its files. */
  warmUp: { root: string; cleanUp: string };
  reboot: string;
  /** Removes the project, and gets the disk ready to be copied. */
  beforeSaving(root: string): string;
  /** Ends the machine, if only that leaves its disk whole. */
  powerOff?: string;
  /** Starts a program in the background. If it fails at once, its output and status are shown. */
  launchCommand(command: string): string;
  browseCommand(url: string): string;
}
