import { once } from 'node:events';
import type { Cli } from '../cli';
import type { Arguments, ToolResult } from './types';

interface FinishCall {
  /** Its arguments, less the summary, which a model words anew each time. */
  key: string;
  /** The signal of the client's latest call that waits for it. */
  signal: AbortSignal;
  result: Promise<ToolResult>;
  stop: AbortController;
}

/**
 * Calls verbs with an agent's rights. Many clients cancel a call after a minute, so longer checks could never pass.
 * A cancelled `finish` therefore goes on, and the next one waits for it, unless the agent has gone back to work.
 */
export class AgentCalls {
  private readonly latest = new Map<string, FinishCall>();

  constructor(private readonly cli: Cli) {}

  async call(session: string, verb: string, args: Arguments, signal: AbortSignal): Promise<ToolResult> {
    if (verb === 'finish') return this.finish(session, args, signal);
    if (this.abandoned(session)) {
      const verbs = await this.cli.request('verb.list', { session });
      if (!verbs.find(({ name }) => name === verb)?.readOnly) this.abandoned(session)?.stop.abort();
    }
    return this.send(session, verb, args, signal);
  }

  private async finish(session: string, args: Arguments, signal: AbortSignal): Promise<ToolResult> {
    signal.throwIfAborted();
    const key = JSON.stringify({ ...args, summary: undefined });
    if (this.abandoned(session)?.key !== key) this.abandoned(session)?.stop.abort();
    const earlier = this.abandoned(session);
    const stop = earlier?.stop ?? new AbortController();
    const result = earlier?.result ?? this.send(session, 'finish', args, stop.signal);
    this.latest.set(session, { key, signal, stop, result });
    return Promise.race([result, once(signal, 'abort').then(() => Promise.reject(signal.reason))]);
  }

  private abandoned(session: string): FinishCall | undefined {
    const finishCall = this.latest.get(session);
    return finishCall?.signal.aborted && !finishCall.stop.signal.aborted ? finishCall : undefined;
  }

  private async send(session: string, verb: string, args: Arguments, signal: AbortSignal): Promise<ToolResult> {
    const client = await this.cli.client();
    const { text, image } = await client.request('verb.call', { session, verb, args, asAgent: true }, signal);
    return { text, image };
  }
}
