import type { Traits } from '../models/types';

/** For a server that does not say. If it is too much, the server's refusal corrects it. */
const ASSUMED_CONTEXT_TOKENS = 32_768;
/** Fewer than code and English usually have, so that the estimate errs towards too many tokens. */
const BYTES_PER_TOKEN = 3;

type Sizes = Pick<Traits, 'contextTokens' | 'assumedContextTokens' | 'outputTokens'>;

/** The part of a context that is kept free for the reply: the model's own limit up to a third, or else a quarter. */
export function replyTokens(sizes: Sizes): number {
  const context = contextOf(sizes);
  return Math.ceil(sizes.outputTokens ? Math.min(sizes.outputTokens, context / 3) : context / 4);
}

function contextOf({ contextTokens, assumedContextTokens }: Sizes): number {
  return contextTokens ?? assumedContextTokens ?? ASSUMED_CONTEXT_TOKENS;
}

/** How many bytes of prompt a model can take. There is no tokeniser for most, so it learns from what the server counts. */
export class Budget {
  contextTokens: number;
  /** False while the size is only assumed. */
  readonly isKnown: boolean;
  private readonly outputTokens?: number;
  private bytesPerToken = BYTES_PER_TOKEN;
  private refusedBytes = Infinity;

  constructor(sizes: Sizes) {
    this.isKnown = sizes.contextTokens !== undefined;
    this.contextTokens = contextOf(sizes);
    this.outputTokens = sizes.outputTokens;
  }

  get bytes(): number {
    return this.bytesAt(this.bytesPerToken);
  }

  /** Like `bytes`, but the same from step to step: for sizing what a provider should be able to cache. */
  get steadyBytes(): number {
    return this.bytesAt(BYTES_PER_TOKEN);
  }

  tokensIn(bytes: number): number {
    return Math.ceil(bytes / this.bytesPerToken);
  }

  /** A count can only lower the estimate, since some servers leave out the tokens that they had cached. */
  counted(promptBytes: number, tokens: number): void {
    if (tokens > 0) this.bytesPerToken = Math.max(1, Math.min(BYTES_PER_TOKEN, promptBytes / tokens));
  }

  refused(promptBytes: number, statedTokens: number | undefined): void {
    this.refusedBytes = Math.min(this.refusedBytes, promptBytes);
    this.contextTokens = Math.min(this.contextTokens, statedTokens ?? Infinity);
  }

  private bytesAt(bytesPerToken: number): number {
    const { contextTokens, outputTokens } = this;
    const promptTokens = contextTokens - replyTokens({ contextTokens, outputTokens });
    return Math.floor(Math.min(promptTokens * bytesPerToken, this.refusedBytes * 0.75));
  }
}
