import { mkdirSync, writeFileSync } from 'node:fs';
import { readdir, rm } from 'node:fs/promises';
import { join } from 'node:path';
import type { SandboxKind } from '../protocol/shapes';
import type { SandboxHost } from './types';

/** Records each running sandbox as an empty file, so that start-up contacts an engine only if it has leftovers. */
export class SandboxRecords {
  private readonly dir: string;

  constructor({ cacheDir, homeId }: SandboxHost) {
    this.dir = join(cacheDir, 'running-v1', homeId);
  }

  add(kind: SandboxKind, id: string): void {
    mkdirSync(this.dir, { recursive: true, mode: 0o700 });
    writeFileSync(join(this.dir, `${kind}.${id}`), '');
  }

  remove(kind: SandboxKind, id: string): Promise<void> {
    return rm(join(this.dir, `${kind}.${id}`), { force: true });
  }

  async list(kind: SandboxKind): Promise<string[]> {
    const names = await readdir(this.dir).catch(() => []);
    return names.filter((name) => name.startsWith(`${kind}.`)).map((name) => name.slice(kind.length + 1));
  }
}
