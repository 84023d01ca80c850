import { existsSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'vitest';
import type { Porch } from './large';

/** Waits until the companion has made two spares of each kind, so that making them falls on no timed run. */
export function sparesMade({ home }: Porch, kinds: number) {
  const folder = join(home.stateDir, 'spares');
  return expect.poll(() => existsSync(folder) && readdirSync(folder).length).toBe(2 * kinds);
}
