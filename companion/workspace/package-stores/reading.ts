// A store belongs to another program, which may be changing it. What cannot be read counts as absent.
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { isAbsolute, join } from 'node:path';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { listSome } from '../../protocol/list-some';
import type { Gap } from '../copy/requests';
import type { StoreRequest } from './types';

/** A blocking call costs a fraction of a promised one, and thousands are made. Others get a turn this often. */
const SLICE_MS = 4;
let sliceBegan = 0;

async function quietly<T>(read: () => T): Promise<T | undefined> {
  if (performance.now() - sliceBegan > SLICE_MS) {
    await nextTurn();
    sliceBegan = performance.now();
  }
  try {
    return read();
  } catch {
    return undefined;
  }
}

export async function namesIn(dir: string): Promise<string[]> {
  return (await quietly(() => (existsSync(dir) ? readdirSync(dir) : []))) ?? [];
}

export async function textOf(file: string): Promise<string> {
  return new TextDecoder().decode(await quietly(() => readFileSync(file)));
}

/** Where a variable puts a folder, or else its usual place in the home. */
export function folderOf({ env, home }: StoreRequest, variable: string, usual: string): string {
  const moved = env[variable];
  return moved && isAbsolute(moved) ? moved : join(home, usual);
}

export function textsOf({ manifests }: StoreRequest, name: RegExp): string[] {
  return manifests.filter(({ path }) => name.test(path)).map(({ text }) => text);
}

/** Whether a manifest's word can be part of a path in a store without leading out of it. */
export function isPlainName(name: string): boolean {
  return /^[\w+~!@-][\w.+~!@-]*$/.test(name);
}

/** A table of a parsed file. Anything else counts as an empty one. */
export function tableOf(value: unknown): Record<string, unknown> {
  return typeof value === 'object' && value !== null ? (value as Record<string, unknown>) : {};
}

/** The user's own build would download these, which a sandbox may not. */
export function notDownloaded(packages: string[], how: { manager: string; fetch: string; preset: string }): Gap[] {
  if (packages.length === 0) return [];
  const message =
    `${how.manager} has not downloaded ${listSome([...new Set(packages)], 5)} on this machine, so the sandbox lacks them too. ` +
    `Run \`${how.fetch}\` and start again, or start with --allow ${how.preset}.`;
  return [{ message, preset: how.preset }];
}
