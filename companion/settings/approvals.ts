import { createHash } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { mkdir, readFile } from 'node:fs/promises';
import { join } from 'node:path';
import pLimit from 'p-limit';
import { z } from 'zod';
import { SandporchError } from '../protocol/errors';
import { LIMITS } from '../protocol/limits';
import type { HostGrant } from '../protocol/options';
import { writeDurably } from '../system/durable';

/** Enough that switching between branches asks nothing again. */
const MAX_DIGESTS = 20;

const Approvals = z.object({
  version: z.literal(1),
  root: z.string(),
  digests: z.array(z.string()),
  /** Hosts that the user allowed for this project when a session asked. */
  hosts: z.array(z.string()),
  /** Those that they allowed to be at a private address. */
  privateHosts: z.array(z.string()).optional(),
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
  private readonly grants = new Map<string, HostGrant[]>();

  constructor(private readonly folder: string) {}

  /** A damaged file approves nothing, so the user is asked again. */
  read(root: string): Approvals {
    const file = this.fileOf(root);
    const value = readJson(file);
    if (NewerApprovals.safeParse(value).success)
      throw new SandporchError('version', `${file} is from a newer Sandporch. Upgrade, or delete the file.`);
    const approvals = Approvals.safeParse(value).data ?? { version: 1, root, digests: [], hosts: [] };
    this.grants.set(root, grantsIn(approvals));
    return approvals;
  }

  /** As of the last read or change, since the proxy asks at every request. */
  hostGrants(root: string): HostGrant[] {
    return this.grants.get(root) ?? grantsIn(this.read(root));
  }

  /** Says whether there were any. */
  async withdrawDigests(root: string): Promise<boolean> {
    return (await this.update(root, () => ({ digests: [] }))).digests.length > 0;
  }

  /** With no `host`, all of them. Gives those that there were. */
  async withdrawHosts(root: string, host?: string): Promise<HostGrant[]> {
    const stays = (other: string): boolean => other !== (host ?? other);
    const before = await this.update(root, ({ hosts, privateHosts }) => ({
      hosts: hosts.filter(stays),
      privateHosts: privateHosts?.filter(stays),
    }));
    return grantsIn(before).filter((grant) => !stays(grant.host));
  }

  async addDigest(root: string, digest: string): Promise<void> {
    await this.update(root, ({ digests }) => ({ digests: withNewest(digests, digest, MAX_DIGESTS) }));
  }

  async addHost(root: string, grant: HostGrant): Promise<void> {
    const key = grant.private ? 'privateHosts' : 'hosts';
    await this.update(root, (present) => ({
      [key]: withNewest(present[key] ?? [], grant.host, LIMITS.rememberedHosts),
    }));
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
      const present = this.read(root);
      const next = { ...present, ...change(present) };
      await this.write(this.fileOf(root), `${JSON.stringify(next, null, 2)}\n`);
      this.grants.set(root, grantsIn(next));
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

function readJson(file: string): unknown {
  try {
    return JSON.parse(readFileSync(file, 'utf8'));
  } catch {
    return undefined;
  }
}

function grantsIn({ hosts, privateHosts = [] }: Approvals): HostGrant[] {
  return [...hosts.map((host) => ({ host })), ...privateHosts.map((host) => ({ host, private: true as const }))];
}

function withNewest(list: string[], item: string, most: number): string[] {
  return [...list.filter((other) => other !== item), item].slice(-most);
}
