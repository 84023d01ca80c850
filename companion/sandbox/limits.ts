import type { ResourceLimits } from '../protocol/options';
import type { LimitName } from './types';

export const LIMIT_LABELS: Record<LimitName, string> = { memoryMb: 'memory', processes: 'processes', cpus: 'CPU' };
export const LIMIT_NAMES = Object.keys(LIMIT_LABELS) as LimitName[];

/** The kernel's limit lies this far above the user's: room for the helper's threads, and for it to notice a runaway. */
const HELPER_THREADS = 32;

/** Splits the requested limits into those to pass to the kernel and those that cannot be enforced. */
export function splitLimits(
  wanted: ResourceLimits = {},
  enforceable: LimitName[],
): { limits: ResourceLimits; unenforced: LimitName[] } {
  const asked = LIMIT_NAMES.filter((name) => wanted[name] !== undefined);
  const limits: ResourceLimits = {};
  for (const name of asked) if (enforceable.includes(name)) limits[name] = wanted[name];
  if (limits.processes) limits.processes += HELPER_THREADS;
  return { limits, unenforced: asked.filter((name) => !enforceable.includes(name)) };
}

export function describeLimits(names: LimitName[]): string {
  return new Intl.ListFormat('en-GB').format(names.map((name) => LIMIT_LABELS[name]));
}
