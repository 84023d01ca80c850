import { mkdirSync, mkdtempSync, readlinkSync, writeFileSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import type { Mount, Visibility } from '../layout';
import { isLink, isWithin, realPath, selfAndParents } from '../paths';
import type { Access, Policy } from './profile';

/** As many as macOS follows in one path. */
const MOST_LINKS = 32;

/** What a sandbox without mounts may reach. Everything stays at its own path, and what is not granted is refused. */
export class Grants implements Visibility {
  /** For each folder that was given a private stand-in, where that is. */
  readonly standIns = new Map<string, string>();
  private readonly paths = new Map<string, Access>();
  private readonly steps = new Set<string>();
  private readonly hidden: string[];
  private readonly masked = new Set<string>();

  /** `home` is the sandbox's private one. */
  constructor(
    readonly home: string,
    hiddenPaths: string[],
  ) {
    this.hidden = hiddenPaths.map((path) => realPath(path) ?? path);
    this.allow(home, 'write');
  }

  /** The kernel checks the path that remains once links are resolved: /tmp is /private/tmp. */
  allow(path: string, access: 'read' | 'write'): void {
    const real = realPath(path);
    if (!real) return;
    if (this.paths.get(real) !== 'write') this.paths.set(real, access);
    this.addWayTo(path);
  }

  /** Lets the path be resolved. Each link on the way is checked too, and Node and Python look at each folder. */
  addWayTo(path: string, linksLeft = MOST_LINKS): void {
    let at = '/';
    for (const name of path.split('/').filter(Boolean)) {
      const step = join(at, name);
      this.steps.add(step);
      if (isLink(step) && linksLeft > 0) this.addWayTo(resolve(at, readlinkSync(step)), linksLeft - 1);
      const real = realPath(step);
      if (!real) return;
      at = real;
    }
  }

  add({ target }: Mount): void {
    this.allow(target, 'read');
  }

  /** A version manager's shims stay read-only, since nothing can be put in their place. */
  addCopy(): void {}

  addWritable(target: string): string {
    const standIn = mkdtempSync(join(this.home, '.copy-'));
    this.standIns.set(target, standIn);
    return standIn;
  }

  writeInHome(path: string, content: string): void {
    mkdirSync(dirname(join(this.home, path)), { recursive: true });
    writeFileSync(join(this.home, path), content);
  }

  mask(path: string): void {
    this.masked.add(path);
  }

  isHidden(path: string): boolean {
    return this.hidden.some((folder) => isWithin(path, folder));
  }

  isGranted(path: string): boolean {
    return selfAndParents(realPath(path) ?? path).some((folder) => this.paths.has(folder));
  }

  finish(): Pick<Policy, 'paths' | 'steps'> {
    const paths = new Map(this.paths);
    for (const path of [...this.hidden, ...this.masked]) {
      const isExposed = selfAndParents(dirname(path)).some((folder) => this.paths.has(folder));
      if (isExposed && !this.paths.has(path)) paths.set(path, 'none');
    }
    const accessTo = (path: string): Access => selfAndParents(path).flatMap((at) => paths.get(at) ?? [])[0] ?? 'none';
    return { paths, steps: [...this.steps].filter((step) => accessTo(step) === 'none') };
  }
}
