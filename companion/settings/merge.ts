import { SandporchError } from '../protocol/errors';
import { type Hooks, joinHooks } from '../protocol/hooks';
import { describeIssues } from '../protocol/link/methods';
import { Options } from '../protocol/options';

const BY_NAME = new Set(['env', 'limits', 'kubernetes', 'multipass', 'runners']);

/** Later layers win. Lists add up, and some objects are merged name by name. */
export function mergeOptions(...layers: Options[]): Options {
  const merged: Record<string, unknown> = {};
  for (const layer of layers) {
    // Both say where the image comes from.
    if (layer.image !== undefined) delete merged.build;
    if (layer.build !== undefined) delete merged.image;
    for (const [key, value] of Object.entries(layer)) {
      if (value === undefined) continue;
      if (Array.isArray(value)) merged[key] = distinct(key, [...((merged[key] as unknown[]) ?? []), ...value]);
      else if (key === 'hooks') merged.hooks = joinHooks([merged.hooks as Hooks | undefined, layer.hooks]);
      else if (BY_NAME.has(key)) merged[key] = { ...(merged[key] as object), ...(value as object) };
      else merged[key] = value;
    }
  }
  const checked = Options.safeParse(merged);
  if (checked.success) return checked.data;
  throw new SandporchError(
    'setup',
    `Your settings, the project's and the flags add up to too much: ${describeIssues(checked.error)} Remove some.`,
  );
}

/** A secret has one entry, the last. Order counts among `include` patterns, so repeats stay there. */
function distinct(key: string, items: unknown[]): unknown[] {
  if (key === 'include') return items;
  const identity = (item: unknown): string =>
    JSON.stringify(key === 'secrets' ? (item as { name: string }).name : item);
  return [...new Map(items.map((item) => [identity(item), item])).values()];
}
