import { SandporchError } from '../protocol/errors';
import type { SessionEvent } from '../protocol/events';
import { describeCost } from '../protocol/report-text';
import type { ModelChoice, Usage } from '../protocol/shapes';
import { replyTokens } from './memory/budget';
import { findListing, findMakersListing, listingAt, type Listing } from './models/prices';
import type { Model, RawReply } from './models/types';
import type { Account, AgentContext, Reservation } from './types';

/** A reply that may not be even this long is not worth asking for. */
const SHORTEST_REPLY_TOKENS = 1024;

/** The next request could cost more than is left. */
export class CostLimitError extends SandporchError {
  constructor(message: string) {
    super('refused', message);
  }
}

/** Prices one model's requests, and keeps them within the session's cost limit. */
export class CostMeter {
  private listing?: Listing;
  private previous?: { usage: Usage; promptTokens?: number };

  private constructor(
    private readonly context: AgentContext,
    private readonly choice: ModelChoice,
    private readonly model: Model,
  ) {}

  static async open(context: AgentContext, choice: ModelChoice, model: Model): Promise<CostMeter> {
    const meter = new CostMeter(context, choice, model);
    if (choice.price) meter.listing = listingAt(choice.price);
    else if (model.billedAt) meter.listing = await findListing(nameOf(choice), model.billedAt);
    const usage = choice === context.state().options.model ? latestUsage(context.events()) : undefined;
    meter.previous = usage && { usage };
    return meter;
  }

  /** `send` must keep the reply within `maxOutputTokens`, which is given when a longer one might not be paid for. */
  async request(
    promptTokens: number,
    send: (maxOutputTokens?: number) => Promise<RawReply>,
    signal: AbortSignal,
  ): Promise<RawReply & { usage: Usage }> {
    const { account } = this.context;
    const isLimited = account?.hasLimit && (this.model.billedAt ?? this.choice.price) !== undefined;
    const held = isLimited ? await this.reserve(account, promptTokens, signal) : undefined;
    try {
      const reply = await send(held?.maxOutputTokens);
      // A server that counts nothing would otherwise never reach a limit of tokens or cost.
      const counted = reply.usage ?? {
        inputTokens: promptTokens,
        outputTokens: Math.ceil((reply.text.length + JSON.stringify(reply.calls).length) / 3),
        cachedTokens: 0,
      };
      const costUsd = reply.usage?.costUsd ?? this.listing?.costOf(counted);
      const { inputTokens, outputTokens, cachedTokens } = counted;
      const usage = { inputTokens, outputTokens, cachedTokens, costUsd };
      this.previous = { usage, promptTokens };
      if (costUsd) account?.charge(costUsd);
      return { ...reply, usage };
    } finally {
      // By then the reply is in the log, and counts as spent.
      if (held) setImmediate(held.release);
    }
  }

  private async reserve(
    account: Account,
    promptTokens: number,
    signal: AbortSignal,
  ): Promise<Reservation & { maxOutputTokens?: number }> {
    const { choice, previous } = this;
    const { traits } = this.model;
    const listing = (this.listing ??= await findMakersListing(nameOf(choice)));
    const growth = promptTokens / (previous?.promptTokens ?? promptTokens);
    if (!listing) {
      // Some servers state each reply's cost, so the first request is how to find out.
      if (previous?.promptTokens !== undefined && previous.usage.costUsd === undefined) throw unpriced(choice);
      const usd = previous?.usage.costUsd === undefined ? undefined : previous.usage.costUsd * Math.max(1, growth);
      return account.reserve({ least: usd ?? 0, most: usd ?? Infinity }, signal);
    }
    const inputTokens = Math.ceil(Math.max(promptTokens, (previous?.usage.inputTokens ?? 0) * growth));
    // The worst case: nothing is read from the cache, and all is written to it.
    const priceOf = (outputTokens: number): number =>
      Math.max(
        ...[0, inputTokens].map(
          (cacheWriteTokens) => listing.costOf({ inputTokens, outputTokens, cachedTokens: 0, cacheWriteTokens }) ?? 0,
        ),
      );
    const longest = replyTokens(traits);
    const usual = Math.max(SHORTEST_REPLY_TOKENS + (traits.thinkingTokens ?? 0), previous?.usage.outputTokens ?? 0);
    const shortest = Math.min(longest, usual);
    const [least, most] = [priceOf(shortest), priceOf(longest)];
    const stated = previous?.usage.costUsd ?? 0;
    const held = await account.reserve({ least: Math.max(least, stated), most: Math.max(most, stated) }, signal);
    if (most === least) return { ...held, maxOutputTokens: most > priceOf(0) ? longest : undefined };
    const share = Math.min(1, (held.usd - least) / (most - least));
    return { ...held, maxOutputTokens: Math.floor(shortest + share * (longest - shortest)) };
  }
}

export function costLimitReached(name: string, spent: number, limit: number, next: number): CostLimitError {
  const why = next > 0 ? `, and the next request could cost ${describeCost(next)}` : '';
  return new CostLimitError(
    `The cost limit of ${describeCost(limit)} is reached: ${describeCost(spent)} is spent${why}. The work is kept. ` +
      `To go on, raise it with \`sandporch resume ${name} --max-cost USD\` or the setting maxCostUsd, and tell the agent to continue.`,
  );
}

function unpriced({ id }: ModelChoice): CostLimitError {
  return new CostLimitError(
    `The price of ${id} is not known and its server states no cost, so the cost limit cannot be kept. ` +
      'Give the price in USD per million tokens, as --price INPUT,OUTPUT or "price" in the model\'s setting: 0,0 if it is free.',
  );
}

function nameOf({ id }: ModelChoice): string {
  return id.slice(id.indexOf('/') + 1);
}

function latestUsage(events: readonly SessionEvent[]): Usage | undefined {
  const latest = events.findLast(({ kind }) => kind === 'agent.reply' || kind === 'model.changed');
  return latest?.kind === 'agent.reply' ? latest.usage : undefined;
}
