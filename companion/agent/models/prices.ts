import type { RawReply } from './types';

/** What the price list knows of a model. */
export interface Listing {
  costOf(usage: NonNullable<RawReply['usage']>): number | undefined;
}

/** Looks a model up by the address that serves it, so that a local copy of a hosted model has no price. */
export async function findListing(name: string, baseUrl: string): Promise<Listing | undefined> {
  // Every listed provider is on HTTPS, and the list is slow to load.
  if (!baseUrl.startsWith('https:')) return undefined;
  const { calcPrice, findProvider } = await import('@pydantic/genai-prices');
  const provider = findProvider({ providerApiUrl: baseUrl });
  const priced = (usage: Record<string, number | undefined>): ReturnType<typeof calcPrice> => {
    try {
      return provider ? calcPrice(usage, name, { providerId: provider.id }) : null;
    } catch {
      // It refuses counts that do not add up. Such a step has no known cost.
      return null;
    }
  };
  if (!priced({ input_tokens: 0 })) return undefined;
  return {
    costOf: (usage) =>
      priced({
        input_tokens: usage.inputTokens,
        output_tokens: usage.outputTokens,
        cache_read_tokens: usage.cachedTokens,
        cache_write_tokens: usage.cacheWriteTokens,
      })?.total_price,
  };
}
