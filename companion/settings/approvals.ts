import { createHash } from 'node:crypto';
import { mkdir, readFile } from 'node:fs/promises';
import { join } from 'node:path';
import pLimit from 'p-limit';
import { z } from 'zod';
import { SandporchError } from '../protocol/errors';
import { LIMITS } from '../protocol/limits';
import { writeDurably } from '../system/durable';

/** Enough that switching between branches asks nothing again. */
const MOST_DIGESTS = 20;

const Approvals = z.object({
  version: z.literal(1),
  root: z.string(),
  digests: z.array(z.string()),
  /** Hosts that the user allowed for this project when a session asked. */
  hosts: z.array(z.string()),
  /** Content that a session in host mode had to leave out. It stays on offer for approval in any mode. */
  wantedOnHost: z.string().optional(),
});
export type Approvals = z.infer<typeof Approvals>;

const NewerApprovals = z.object({ version: z.number().gt(1) });

export function digestOf(value: unknown): string {
  return createHash('sha256').update(JSON.stringify(value)).digest('hex');
}

/** What the user has approved, a file for each project, where no repository or sandbox can write. */
export class ApprovalStore {
  private readonly lock = pLimit(1);

  constructor(private readonly folder: string) {}

  /** A damaged file approves nothing, so the user is asked again. */
  async read(root: string): Promise<Approvals> {
    const file = this.fileOf(root);
    const value: unknown = await readFile(file, 'utf8')
      .then(JSON.parse)
      .catch(() => undefined);
    if (NewerApprovals.safeParse(value).success)
      throw new SandporchError('version', `${file} is from a newer Sandporch. Upgrade, or delete the file.`);
    return Approvals.safeParse(value).data ?? { version: 1, root, digests: [], hosts: [] };
  }

  async withdraw(root: string): Promise<{ withdrawn: boolean; hosts: string[] }> {
    const { digests, hosts } = await this.update(root, () => ({ digests: [], hosts: [] }));
    return { withdrawn: digests.length + hosts.length > 0, hosts };
  }

  async addDigest(root: string, digest: string): Promise<void> {
    await this.update(root, ({ digests }) => ({ digests: withNewest(digests, digest, MOST_DIGESTS) }));
  }

  async addHost(root: string, rule: string): Promise<void> {
    await this.update(root, ({ hosts }) => ({ hosts: withNewest(hosts, rule, LIMITS.rememberedHosts) }));
  }

  async markWantedOnHost(root: string, digest: string): Promise<void> {
    await this.update(root, () => ({ wantedOnHost: digest }));
  }

  /** A copy of an approved Dockerfile. Builds use it, so a later change to the project's own cannot slip in. */
  async pinDockerfile(text: string): Promise<string> {
    const file = join(this.folder, `${digestOf(text).slice(0, 32)}.Dockerfile`);
    if ((await readFile(file, 'utf8').catch(() => undefined)) !== text) await this.write(file, text);
    return file;
  }

  /** Gives what was there before. */
  private update(root: string, change: (present: Approvals) => Partial<Approvals>): Promise<Approvals> {
    return this.lock(async () => {
      const present = await this.read(root);
      await this.write(this.fileOf(root), `${JSON.stringify({ ...present, ...change(present) }, null, 2)}\n`);
      return present;
    });
  }

  private async write(file: string, text: string): Promise<void> {
    await mkdir(this.folder, { recursive: true, mode: 0o700 });
    await writeDurably(file, text);
  }

  private fileOf(root: string): string {
    return join(this.folder, `${digestOf(root).slice(0, 32)}.json`);
  }
}

function withNewest(list: string[], item: string, most: number): string[] {
  return [...list.filter((other) => other !== item), item].slice(-most);
}
