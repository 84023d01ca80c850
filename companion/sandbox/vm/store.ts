import { chmodSync, mkdirSync, renameSync, writeFileSync } from 'node:fs';
import { link, mkdtemp, symlink } from 'node:fs/promises';
import { join } from 'node:path';
import { z } from 'zod';
import { SandporchError } from '../../protocol/errors';
import { ImageInfo } from '../../protocol/methods/machine';
import { removeTree } from '../../system/remove';
import { entriesOf, statOf, textOf } from '../paths';

/** A disk names the one under it by these names, so each machine's folder can have links to them. */
export const FILES = {
  base: 'disk.qcow2',
  kernel: 'kernel',
  initrd: 'initrd',
  firmware: 'firmware.fd',
  /** The firmware's variables. Each machine writes to a copy. */
  variables: 'variables.fd',
  ownVariables: 'own-variables.fd',
  node: 'node.exe',
  runtime: 'runtime.img',
  booted: 'booted.qcow2',
  state: 'state',
  overlay: 'overlay.qcow2',
};
export const BASE_FILES = [FILES.base, FILES.kernel, FILES.initrd, FILES.firmware, FILES.variables, FILES.node];
export const SNAPSHOT_FILES = [FILES.booted, FILES.state, FILES.runtime];

const FORMAT = 1;
/** A release that knows only Linux refuses this one, instead of booting it on the wrong hardware. */
const WINDOWS_FORMAT = 2;
const DRAFT = '.draft-';

const ImageRecord = ImageInfo.pick({ version: true, desktop: true, requests: true, windows: true }).extend({
  format: z.literal([FORMAT, WINDOWS_FORMAT]),
});

/** The machine's configuration at the snapshot, and the files' sizes, which reveal a truncated copy. */
const SnapshotRecord = z.object({
  format: z.literal(FORMAT),
  conditions: z.record(z.string(), z.string()),
  sizes: z.record(z.string(), z.number()),
});
export type Conditions = z.infer<typeof SnapshotRecord>['conditions'];

export interface StoredImage extends z.infer<typeof ImageRecord> {
  name: string;
  /** Holds this version's files, which never change. */
  dir: string;
  snapshotDir: string;
}

/** What stays the same from one version of an image to the next. */
export type ImageKind = Pick<StoredImage, 'desktop' | 'windows'>;

/** `NAME/image.json` names the present version, whose files are in `NAME/VERSION`. */
export class ImageStore {
  constructor(private readonly root: string) {}

  names(): string[] {
    return entriesOf(this.root)
      .map(({ name }) => name)
      .filter((name) => this.has(name))
      .sort();
  }

  has(name: string): boolean {
    return /^[^./][^/]*$/.test(name) && statOf(this.recordFile(name)) !== undefined;
  }

  get(name: string): StoredImage {
    if (!this.has(name)) {
      const names = this.names();
      const others = names.length > 0 ? `Use one of ${names.join(', ')}, or make` : 'Make';
      throw new SandporchError(
        'setup',
        `There is no image ${name}. ${others} it with \`sandporch image build ${name}\`.`,
      );
    }
    const record = readJson(ImageRecord, this.recordFile(name));
    if (!record) {
      const way = 'Upgrade Sandporch, or remove the image.';
      throw new SandporchError('setup', `${this.recordFile(name)} is damaged, or from a later release. ${way}`);
    }
    const dir = join(this.root, name, String(record.version));
    return { ...record, name, dir, snapshotDir: join(this.root, name, 'snapshot') };
  }

  /** Runs `use` with a temporary folder on the same disk as the images, and then removes it. */
  async withDraft<T>(use: (dir: string) => Promise<T>): Promise<T> {
    mkdirSync(this.root, { recursive: true, mode: 0o700 });
    const dir = await mkdtemp(join(this.root, DRAFT));
    return use(dir).finally(() => removeTree(dir));
  }

  async removeDrafts(): Promise<void> {
    for (const { name } of entriesOf(this.root)) if (name.startsWith(DRAFT)) await removeTree(join(this.root, name));
  }

  /** Makes the files in a draft the image's next version. Running machines hold their own links to the last. */
  async addVersion(name: string, draft: string, kind: ImageKind): Promise<void> {
    const last = this.has(name) ? this.get(name) : undefined;
    const version = (last?.version ?? 0) + 1;
    const dir = join(this.root, name, String(version));
    await removeTree(dir);
    mkdirSync(dir, { recursive: true });
    for (const file of BASE_FILES) if (statOf(join(draft, file))) freeze(join(draft, file), join(dir, file));
    this.setRequests({ ...kind, name, version }, []);
    if (last) await removeTree(last.dir);
  }

  setRequests(image: ImageKind & Pick<StoredImage, 'name' | 'version'>, requests: StoredImage['requests']): void {
    const { name, version, desktop, windows } = image;
    writeJson(this.recordFile(name), {
      format: windows ? WINDOWS_FORMAT : FORMAT,
      version,
      desktop,
      windows,
      requests,
    });
  }

  async addSnapshot({ snapshotDir }: StoredImage, draft: string, conditions: Conditions): Promise<void> {
    await removeTree(snapshotDir);
    mkdirSync(snapshotDir);
    for (const file of SNAPSHOT_FILES) freeze(join(draft, file), join(snapshotDir, file));
    writeJson(join(snapshotDir, 'snapshot.json'), { format: FORMAT, conditions, sizes: sizesIn(snapshotDir) });
  }

  snapshotState({ snapshotDir }: StoredImage, now: Conditions): Pick<ImageInfo, 'snapshot' | 'staleBecause'> {
    if (!statOf(snapshotDir)) return { snapshot: 'none' };
    const record = readJson(SnapshotRecord, join(snapshotDir, 'snapshot.json'));
    if (!record || JSON.stringify(record.sizes) !== JSON.stringify(sizesIn(snapshotDir)))
      return { snapshot: 'incomplete' };
    const changed = Object.keys(now).find((what) => now[what] !== record.conditions[what]);
    return changed ? { snapshot: 'stale', staleBecause: `${changed} has changed` } : { snapshot: 'usable' };
  }

  async remove(name: string): Promise<void> {
    if (!this.has(name)) throw new SandporchError('not-found', `There is no image ${name}.`);
    await removeTree(this.recordFile(name));
    await removeTree(join(this.root, name));
  }

  private recordFile(name: string): string {
    return join(this.root, name, 'image.json');
  }
}

/** Hard links keep the files for a machine whose image is edited or removed. */
export async function linkFiles(from: string, to: string, names: string[]): Promise<void> {
  for (const name of names.filter((name) => statOf(join(from, name)))) {
    await link(join(from, name), join(to, name)).catch(() => symlink(join(from, name), join(to, name)));
  }
}

function freeze(from: string, to: string): void {
  renameSync(from, to);
  chmodSync(to, 0o444);
}

function sizesIn(dir: string): Record<string, number> {
  return Object.fromEntries(SNAPSHOT_FILES.map((name) => [name, statOf(join(dir, name))?.size ?? -1]));
}

function readJson<T>(schema: z.ZodType<T>, file: string): T | undefined {
  try {
    return schema.parse(JSON.parse(textOf(file)));
  } catch {
    return undefined;
  }
}

function writeJson(file: string, value: object): void {
  writeFileSync(`${file}.new`, `${JSON.stringify(value)}\n`, { flush: true });
  renameSync(`${file}.new`, file);
}
