import type { HostGrants } from '../../egress/config';
import { messageOf } from '../../protocol/errors';
import { LIMITS } from '../../protocol/limits';
import type { Environment } from '../../protocol/shapes';
import { createVerbTable, type VerbResult } from '../../verbs';
import { parseArguments } from '../../verbs/arguments';
import type { ServiceName } from '../../verbs/services';
import type { CallContext, VerbContext, VerbOutcome } from '../../verbs/verb';
import { keepPicture } from '../log/pictures';
import type { SessionStorage } from '../log/storage';
import { withAnySignal } from '../../protocol/signals';
import { cutMiddle } from '../text';
import { McpServers } from './mcp-servers';
import { type Call, MIDDLEWARE, withCheckpoint } from './middleware';
import { DroppedCall, lastSeen } from './outdated';
import { type CallScope, provide, type SessionParts } from './services';

export type Caller = Pick<CallContext, 'by' | 'isAgent' | 'signal' | 'input'>;

export interface VerbCall<Name extends string = string> {
  verb: Name;
  args?: unknown;
  /** The model's own id for the call. */
  toolCallId?: string;
}

const LOGGED_STRING_BYTES = 8 * 1024;
const LOGGED_ITEMS = 200;
const LOGGED_DEPTH = 4;
/** A verb that pages its result to the limit adds a line or two of its own, which must not cut the page. */
const RESULT_BYTES = LIMITS.resultTextBytes + 1024;

/** The one way that a verb is called, by whoever: logged, and passed through the middleware. */
export class VerbRunner {
  readonly table = createVerbTable(() => this.parts.grants.list());
  readonly mcpServers: McpServers;
  private readonly inFlight = new Set<Promise<unknown>>();

  constructor(
    private readonly parts: SessionParts & { storage: SessionStorage; grants: HostGrants; env(): Environment },
  ) {
    this.mcpServers = new McpServers(parts, this.table);
  }

  call<Name extends string>(request: VerbCall<Name>, caller: Caller): Promise<VerbOutcome<VerbResult<Name>>> {
    const { journal } = this.parts;
    const seen = caller.isAgent ? lastSeen(journal.events, request.toolCallId !== undefined) : journal.events.length;
    return this.logged(request, caller, async (scope) => {
      await this.mcpServers.prepare(request.verb, scope.context.signal);
      const entry = this.table.find(request.verb, journal.state);
      const call = { ...scope, verb: entry.verb, args: parseArguments(entry, request.args), seen };
      return (await dispatch(call)) as VerbOutcome<VerbResult<Name>>;
    });
  }

  /** Logs a person's change that is no verb's, such as `put`, as if it were one. */
  change<Needs extends ServiceName, Result extends object>(
    request: VerbCall & { needs: readonly Needs[] },
    caller: Caller,
    work: (context: VerbContext<Needs>) => Promise<VerbOutcome<Result>>,
  ): Promise<VerbOutcome<Result>> {
    return this.logged(request, caller, (scope) =>
      scope.authorship.asPerson(scope.context, () =>
        withCheckpoint(scope, async () => work(await provide(request.needs, scope))),
      ),
    );
  }

  /** Resolves once the calls under way have been logged as finished, and the MCP servers are closed. */
  async close(): Promise<void> {
    await Promise.allSettled(this.inFlight);
    await this.mcpServers.close();
  }

  private logged<Result extends object>(
    { verb, args, toolCallId }: VerbCall,
    caller: Caller,
    work: (scope: CallScope) => Promise<VerbOutcome<Result>>,
  ): Promise<VerbOutcome<Result>> {
    const { journal, runtime, storage } = this.parts;
    const done = withAnySignal([caller.signal, runtime.signal], async (signal) => {
      if (caller.isAgent) await journal.until((state) => state.heldBy === undefined, signal);
      signal.throwIfAborted();
      const about = { by: caller.by, verb: verb.slice(0, 100) };
      const call = journal.emit({ kind: 'verb.started', ...about, args: shortened(args ?? {}) }).seq;
      const since = performance.now();
      const logEnd = (ok: boolean, outcome: Omit<VerbOutcome, 'result'>): string => {
        const text = cutMiddle(outcome.text, RESULT_BYTES);
        const durationMs = Math.round(performance.now() - since);
        const { detail } = outcome;
        journal.emit({ kind: 'verb.finished', call, ...about, ok, text, detail, durationMs, toolCallId });
        journal.flush();
        return text;
      };
      const context: CallContext = {
        ...caller,
        signal,
        state: () => journal.state,
        emit: journal.emit,
        showOutput: (text) => journal.show({ live: 'output', call, text }),
      };
      const scope = { ...this.parts, context, isInReply: toolCallId !== undefined };
      const outcome = await work(scope).catch((error: unknown) => {
        const cause = runtime.signal.aborted ? runtime.signal.reason : error;
        logEnd(false, { text: messageOf(cause), detail: cause instanceof DroppedCall ? { dropped: true } : undefined });
        throw cause;
      });
      if (outcome.image) await keepPicture(storage, call, outcome.image).catch(() => undefined);
      return { ...outcome, text: logEnd(true, outcome) };
    });
    this.inFlight.add(done);
    return done.finally(() => this.inFlight.delete(done));
  }
}

/** Runs the middleware from `index` on, and then the verb. */
async function dispatch(call: Call, index = 0): Promise<VerbOutcome> {
  const middleware = MIDDLEWARE[index];
  if (middleware) return middleware(call, () => dispatch(call, index + 1));
  return call.verb.handler(call.args, await provide(call.verb.needs ?? [], call));
}

function shortened(value: unknown, depth = 0): unknown {
  if (typeof value === 'string') return cutMiddle(value, LOGGED_STRING_BYTES);
  if (typeof value !== 'object' || value === null) return value;
  if (depth >= LOGGED_DEPTH) return '…';
  if (Array.isArray(value)) return value.slice(0, LOGGED_ITEMS).map((item) => shortened(item, depth + 1));
  const fields = Object.entries(value).slice(0, LOGGED_ITEMS);
  return Object.fromEntries(fields.map(([name, field]) => [name.slice(0, 100), shortened(field, depth + 1)]));
}
