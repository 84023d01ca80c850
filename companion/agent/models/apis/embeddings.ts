import type { EmbeddingModelV3 } from '@ai-sdk/provider';
import type { Endpoint } from '../types';
import { explained } from './sdk-reply';

export async function embedWith(
  endpoint: Endpoint,
  model: EmbeddingModelV3,
  values: string[],
  abortSignal: AbortSignal,
): Promise<number[][]> {
  try {
    return (await model.doEmbed({ values, abortSignal })).embeddings;
  } catch (error) {
    abortSignal.throwIfAborted();
    throw explained(endpoint, error);
  }
}
