import type { Duplex } from 'node:stream';
import type { GuestLink } from '../../protocol/guest';
import type { ImageInfo } from '../../protocol/methods/machine';
import type { Environment } from '../../protocol/shapes';

export interface Point {
  x: number;
  y: number;
}

export type Button = 'left' | 'middle' | 'right';

/** A machine's screen, mouse and keyboard. Each method throws `invalid-arguments` before it sends anything wrong. */
export interface Desktop {
  screenshot(): Promise<{ png: Buffer; width: number; height: number }>;
  move(to: Point): Promise<void>;
  click(at: Point, button: Button, count: number): Promise<void>;
  scroll(at: Point, direction: 'up' | 'down' | 'left' | 'right', notches: number): Promise<void>;
  /** Such as `ctrl+l` or `Enter`. */
  press(combination: string): Promise<void>;
  type(text: string, signal: AbortSignal): Promise<void>;
  /** Shell commands that start a program, or the browser, and leave it running. */
  launchCommand(command: string): string;
  browseCommand(url: string): string;
}

export interface Machine {
  image: string;
  hasDesktop: boolean;
  /** Waits until the desktop is up. */
  desktop(signal: AbortSignal): Promise<Desktop>;
  /** A VNC connection to its screen. */
  screen(): Duplex;
  /** Begins an orderly restart. */
  reboot(guest: GuestLink): void;
  /** Stores its disk, less the project, as the image's next version. The machine stays halted. */
  saveAsImage(guest: GuestLink): Promise<void>;
}

export interface Job {
  env: Environment;
  signal: AbortSignal;
  onProgress(text: string): void;
}

export interface Recipe {
  desktop: boolean;
  browser?: string;
  packages: string[];
}

export interface WindowsRecipe {
  iso: string;
  virtioIso: string;
  edition?: string;
  productKey?: string;
  /** node.exe, or the zip that has it. */
  node?: string;
  timeoutMinutes?: number;
}

export interface OwnDisk {
  disk: string;
  kernel?: string;
  initrd?: string;
  desktop: boolean;
}

export interface Images {
  list(env: Environment): Promise<ImageInfo[]>;
  describe(name: string, env: Environment): Promise<ImageInfo>;
  /** The name of the image that a session would use. Throws `setup` if there is none. */
  choose(wanted: string | undefined): string;
  hasWindows(name: string): boolean;
  build(name: string, recipe: Recipe, job: Job): Promise<void>;
  /** Installs Windows, and takes the snapshot. */
  buildWindows(name: string, recipe: WindowsRecipe, job: Job): Promise<void>;
  editions(iso: string, job: Job): Promise<{ index: number; title: string }[]>;
  import(name: string, own: OwnDisk, job: Job): Promise<void>;
  snapshot(name: string, job: Job): Promise<void>;
  remove(name: string): Promise<void>;
  noteRequest(name: string, request: ImageInfo['requests'][number]): void;
}
