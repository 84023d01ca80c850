import { chmodSync, mkdirSync, writeFileSync } from 'node:fs';
import { copyFile } from 'node:fs/promises';
import { dirname, join, relative, resolve } from 'node:path';
import { errnoOf, SandporchError } from '../protocol/errors';
import { homeOf } from './environment';
import { GUEST_BASE } from './helper-process';
import { crossesLink, entriesOf, isLink, isWithin, realPath, statOf } from './paths';
import type { SandboxHost, SandboxSpec } from './types';

export const TEMPORARY_FOLDERS = ['/tmp', '/var/tmp'];

/** `source` is a real path on the host. */
export interface Mount {
  source: string;
  target: string;
  writable?: boolean;
}

/** The host's folder for a sandbox's private home. */
export function makeHomeDir({ scratchDir }: SandboxSpec): string {
  const dir = join(scratchDir, 'home');
  mkdirSync(dir, { recursive: true });
  return dir;
}

/** How the search for toolchains says what a sandbox may see, whether that has mounts or only rules. */
export type Visibility = Pick<Layout, 'home' | 'add' | 'addCopy' | 'addWritable' | 'writeInHome' | 'mask' | 'isHidden'>;

/** The mounts of a sandbox. Any host file that is not added here is invisible. */
export class Layout {
  readonly home: string;
  readonly objectDirs: string[];
  private readonly byTarget = new Map<string, Mount>();
  private readonly hidden: string[];
  private readonly masked: string[] = [];
  private readonly copies: { from: string; to: string }[] = [];
  private scratchFiles = 0;

  /** The private home takes the place of `preferredHome`, unless the project or a named folder is there. */
  constructor(
    private readonly spec: SandboxSpec,
    host: SandboxHost,
    preferredHome: string,
  ) {
    this.hidden = host.hiddenPaths.map((path) => realPath(path) ?? path);
    const named = (spec.options.readOnly ?? []).map((path) => namedFolder(path, spec, this));
    const taken = [spec.root, ...named.map(({ target }) => target)];
    const isFree = !taken.some((folder) => isWithin(preferredHome, folder)) && !/^\/(tmp)?$/.test(preferredHome);
    this.home = isFree ? preferredHome : `${GUEST_BASE}/home`;
    // An ended session has no such folder, but its files can still be read.
    const objectDirs = spec.objectDirs.filter(statOf);
    this.objectDirs = objectDirs.map((_, index) => `${GUEST_BASE}/objects/${index}`);

    this.add({ source: spec.copyDir, target: spec.root, writable: true });
    this.add({ source: makeHomeDir(spec), target: this.home, writable: true });
    for (const target of TEMPORARY_FOLDERS) {
      const source = this.scratch();
      // A package manager's downloads run as a user of its own. On the host, the scratch folder keeps others out.
      chmodSync(source, 0o1777);
      this.add({ source, target, writable: true });
    }
    objectDirs.forEach((source, index) => this.add({ source, target: this.objectDirs[index]! }));
    for (const mount of named) this.add(mount);
  }

  /** The first mount at a target stays. */
  add(mount: Mount): void {
    if (!this.byTarget.has(mount.target)) this.byTarget.set(mount.target, mount);
  }

  addFile(target: string, content: string): void {
    this.add({ source: this.scratch(content), target });
  }

  /** A private, writable copy of the files in a small folder, at the folder's own path. `fillCopies` fills it. */
  addCopy(dir: string): void {
    if (statOf(dir)?.isDirectory() && !isLink(dir)) this.copies.push({ from: dir, to: this.addWritable(dir) });
  }

  /** A sandbox can start meanwhile, but no command may run in it. */
  async fillCopies(): Promise<void> {
    for (const { from, to } of this.copies) {
      const files = entriesOf(from).filter((entry) => entry.isFile() && !entry.name.startsWith('.'));
      await Promise.all(files.map(({ name }) => copyFile(join(from, name), join(to, name)).catch(unlessGone)));
    }
  }

  /** An empty folder of the sandbox's own. Gives its path on the host. */
  addWritable(target: string): string {
    const source = this.scratch();
    this.add({ source, target, writable: true });
    return source;
  }

  writeInHome(path: string, content: string): void {
    const file = join(this.byTarget.get(this.home)!.source, path);
    mkdirSync(dirname(file), { recursive: true });
    writeFileSync(file, content);
  }

  /** Hides this real path behind an empty file or folder, wherever a read-only mount would expose it. */
  mask(path: string): void {
    this.masked.push(path);
  }

  isHidden(path: string): boolean {
    return this.hidden.some((folder) => isWithin(path, folder));
  }

  /** Every mount, parents first. Their mount points in the scratch folder are made here, so that the user owns them. */
  finish(): Mount[] {
    for (const mount of [...this.byTarget.values()].filter(({ writable }) => !writable)) {
      const covered = [...new Set([...this.hidden, ...this.masked])].filter(
        (path) => path !== mount.source && isWithin(path, mount.source),
      );
      for (const path of covered) {
        const stats = !covered.some((other) => other !== path && isWithin(path, other)) && statOf(path);
        if (!stats) continue;
        const target = join(mount.target, relative(mount.source, path));
        this.add({ source: this.scratch(stats.isDirectory() ? undefined : ''), target });
      }
    }
    const placed: Mount[] = [];
    for (const mount of [...this.byTarget.values()].sort((a, b) => a.target.length - b.target.length)) {
      const parent = placed.findLast(({ target }) => isWithin(mount.target, target));
      if (!parent || this.makeMountPoint(mount, parent)) placed.push(mount);
    }
    return placed;
  }

  private makeMountPoint(mount: Mount, parent: Mount): boolean {
    const point = join(parent.source, relative(parent.target, mount.target));
    // An engine would follow a link that the project has put in the way.
    if (parent.source === this.spec.copyDir && crossesLink(parent.source, point)) return false;
    if (statOf(point) || !(parent.writable || isWithin(parent.source, this.spec.scratchDir))) return true;
    const isFolder = statOf(mount.source)?.isDirectory();
    mkdirSync(isFolder ? point : dirname(point), { recursive: true });
    if (!isFolder) writeFileSync(point, '', { flag: 'wx' });
    return true;
  }

  /** A new folder, or with `content` a new file. */
  private scratch(content?: string): string {
    const path = join(this.spec.scratchDir, String(this.scratchFiles++));
    if (content === undefined) mkdirSync(path);
    else writeFileSync(path, content);
    return path;
  }
}

/** One of the folders in the `readOnly` setting. */
export function namedFolder(name: string, { root, clientEnv }: SandboxSpec, visibility: Visibility): Mount {
  const target = resolve(
    root,
    name.replace(/^~(?=\/|$)/, () => homeOf(clientEnv)),
  );
  const source = realPath(target);
  const refuse = (why: string): SandporchError =>
    new SandporchError('setup', `The read-only folder ${name} ${why}. Correct "readOnly" in the settings.`);
  if (!source) throw refuse('does not exist');
  if (target === '/' || ['/proc', '/dev', GUEST_BASE].some((own) => isWithin(target, own)))
    throw refuse("would cover the sandbox's own system");
  if (visibility.isHidden(source)) throw refuse("is Sandporch's own state, which no sandbox may see");
  if (isWithin(target, root) && !isWithin(source, root))
    throw refuse(`is a link out of the project. To show ${source}, name that path itself`);
  return { source, target };
}

/** A version manager rewrites its shims whenever a shell starts, so files come and go during a copy. */
function unlessGone(error: unknown): void {
  if (!['ENOENT', 'EACCES'].includes(errnoOf(error) ?? '')) throw error;
}
