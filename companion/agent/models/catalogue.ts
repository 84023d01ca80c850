import { Effort } from '../../protocol/shapes';
import type { Access, Endpoint, Traits } from './types';

/** As `npm run catalogue` writes it. `efforts` is empty for a model that does not reason. */
type Entry = [contextTokens: number, outputTokens: number, images: boolean, efforts: string];

export interface KnownTraits extends Traits {
  /** Absent for a model that the catalogue lacks. */
  reasons?: boolean;
}

/** What a hosted model that is newer than the catalogue can be expected to take. */
export const HOSTED_CONTEXT_TOKENS = 128_000;

/** A model's own limits, from the list of its server's host or else from the lists named. The user's size wins. */
export async function traitsOf(
  { name, choice }: Access,
  endpoint: Endpoint,
  lists: string[],
  assumedContextTokens?: number,
): Promise<KnownTraits> {
  const entry = await findEntry([new URL(endpoint.baseUrl).hostname, ...lists], name);
  const [contextTokens, outputTokens, images = true, levels] = entry ?? [];
  const efforts = Effort.options.filter((level) => levels?.split(' ').includes(level) ?? true);
  return {
    ...{ contextTokens: choice.contextTokens ?? contextTokens, assumedContextTokens, outputTokens },
    ...{ effort: nearestEffort(choice.effort, efforts), reasons: entry && efforts.length > 0, tools: true, images },
  };
}

/** Between two that are as near, the higher. Only `none` itself gives `none`. */
export function nearestEffort(wanted: Effort | undefined, offered: readonly Effort[]): Effort | undefined {
  if (!wanted) return undefined;
  const rank = (level: Effort): number => Effort.options.indexOf(level);
  const distance = (level: Effort): number => Math.abs(rank(level) - rank(wanted) - 0.1);
  return offered.filter((level) => level !== 'none' || wanted === 'none').sort((a, b) => distance(a) - distance(b))[0];
}

async function findEntry(lists: string[], name: string): Promise<Entry | undefined> {
  const known = (await import('./catalogue.json')).default.lists as unknown as Record<string, Record<string, Entry>>;
  const entries = lists.flatMap((list) => (Object.hasOwn(known, list) ? [known[list] ?? {}] : []));
  const found = spellingsOf(name).flatMap((id) => entries.map((list) => Object.hasOwn(list, id) && list[id]));
  return found.find(Boolean) || undefined;
}

/** A name as given, then without a path or an ARN before it, Bedrock's additions, a router's variant or a date. */
function spellingsOf(name: string): string[] {
  const cuts = [
    /^(models|arn:.*)\//,
    /^[a-z-]+\.(?=[a-z]+\.)/,
    /^anthropic\.|-v\d(:\d)?$/g,
    /:[a-z]+$/,
    /(@.*|-\d{4}-?\d\d-?\d\d|-latest)$/,
  ];
  return cuts.reduce((names, cut) => [...names, (names.at(-1) ?? '').replace(cut, '')], [name]);
}
