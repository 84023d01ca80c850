import type { ModelChoice } from '../../protocol/shapes';
import type { RawReply } from './types';

/** What the price list knows of a model. */
export interface Listing {
  costOf(usage: NonNullable<RawReply['usage']>): number | undefined;
}

/** Looks a model up by the address that serves it, so that a local copy of a hosted model has no price. */
export async function findListing(name: string, baseUrl: string): Promise<Listing | undefined> {
  // Every listed provider is on HTTPS, and the list is slow to load.
  return baseUrl.startsWith('https:') ? lookUp(name, { providerApiUrl: baseUrl }) : undefined;
}

/** The maker's own price, which is the best guess for a model behind a gateway. */
export function findMakersListing(name: string): Promise<Listing | undefined> {
  const model = name.slice(name.lastIndexOf('/') + 1);
  return lookUp(model, { modelId: model });
}

export function listingAt({ input, output }: NonNullable<ModelChoice['price']>): Listing {
  return { costOf: ({ inputTokens, outputTokens }) => (inputTokens * input + outputTokens * output) / 1e6 };
}

async function lookUp(
  name: string,
  by: { providerApiUrl: string } | { modelId: string },
): Promise<Listing | undefined> {
  const { calcPrice, findProvider } = await import('@pydantic/genai-prices');
  const provider = findProvider(by);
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
