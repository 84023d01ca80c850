import { messageOf, SandporchError } from '../../protocol/errors';
import { LIMITS } from '../../protocol/limits';
import { capabilitiesOf } from '../../protocol/sandboxes';
import type { Actor } from '../../protocol/shapes';
import { findVerb } from '../../verbs';
import { parseArguments } from '../../verbs/arguments';
import type { Delegation } from '../../verbs/delegation-types';
import { passGates } from '../../verbs/gates';
import type { FinishRequest, VerbContext, VerbOutcome } from '../../verbs/verb';
import { handOff } from '../handoff/handoff';
import type { SharedResources } from '../shared-resources';
import type { Journal } from '../log/journal';
import { keepPicture } from '../log/pictures';
import type { Questions } from '../conversation/questions';
import type { Running, Runtime } from '../lifecycle/runtime';
import { withAnySignal } from '../signals';
import { refuseStaleWrite } from './stale-write';
import type { SessionStorage } from '../log/storage';
import { cutMiddle } from '../text';
import { baselineNews } from '../verification/feedback';

export interface Caller {
  by: Actor;
  isAgent: boolean;
  signal: AbortSignal;
}

export interface VerbCall {
  verb: string;
  args?: unknown;
  toolCallId?: string;
}

interface Parts {
  shared: SharedResources;
  delegation: Delegation;
  journal: Journal;
  runtime: Runtime;
  storage: SessionStorage;
  questions: Questions;
  finish(request: FinishRequest, isInReply: boolean, signal: AbortSignal): Promise<VerbOutcome>;
}

const LOGGED_STRING_BYTES = 8 * 1024;
const LOGGED_ITEMS = 200;
const LOGGED_DEPTH = 4;
/** A verb that pages its result to the limit adds a line or two of its own, which must not cut the page. */
const RESULT_BYTES = LIMITS.resultTextBytes + 1024;

/** How long a verb waits for a boot. Each refusal costs the built-in agent a step, so it waits longer. */
const PATIENCE_MS = 2000;
const MODEL_PATIENCE_MS = 120_000;

/** The one way that a verb is called, by whoever: logged, gated, and followed by a checkpoint. */
export class VerbRunner {
  private readonly inFlight = new Set<Promise<unknown>>();

  constructor(private readonly parts: Parts) {}

  call(call: VerbCall, caller: Caller): Promise<VerbOutcome> {
    const { journal, runtime } = this.parts;
    const reply = call.toolCallId ? journal.events.findLast((event) => event.kind === 'agent.reply') : undefined;
    const known = reply?.seen ?? journal.events.length;
    return this.logged(call, caller, async (context) => {
      const entry = findVerb(call.verb, journal.state);
      const args = parseArguments(entry, call.args);
      if (caller.isAgent) {
        await passGates(entry.verb, args, context);
        await this.untilHandedBack(context.signal);
        refuseStaleWrite(entry.verb, args, journal.events.slice(known), journal.state);
      }
      if (entry.verb.right !== 'run') return entry.verb.handler(args, context);
      const refusals = runtime.egress.watchRefusals();
      const outcome = await this.changing(context, async () => entry.verb.handler(args, context));
      const refused = refusals();
      if (!refused) return outcome;
      return { ...outcome, result: { ...outcome.result, network: refused }, text: `${outcome.text}\n${refused}` };
    });
  }

  /** Logs a change that is no verb's, such as `put`, as if it were one. */
  change(call: VerbCall, caller: Caller, work: (context: VerbContext) => Promise<VerbOutcome>): Promise<VerbOutcome> {
    return this.logged(call, caller, (context) => this.changing(context, () => work(context)));
  }

  /** Resolves once the calls under way have been logged as finished. */
  async drain(): Promise<void> {
    await Promise.allSettled(this.inFlight);
  }

  private async changing({ signal }: VerbContext, work: () => Promise<VerbOutcome>): Promise<VerbOutcome> {
    const { runtime, journal } = this.parts;
    try {
      return await work();
    } finally {
      // Whoever cancelled the call saves the work, without keeping the caller waiting.
      if (runtime.now && !signal.aborted) {
        await runtime.checkpoint().catch((error: unknown) => {
          if (!signal.aborted) journal.notice('warning', `No checkpoint was taken of this step: ${messageOf(error)}`);
        });
      }
    }
  }

  private untilHandedBack(signal: AbortSignal): Promise<void> {
    return this.parts.journal.until((state) => state.heldBy === undefined, signal);
  }

  private logged(
    call: VerbCall,
    caller: Caller,
    work: (context: VerbContext) => Promise<VerbOutcome>,
  ): Promise<VerbOutcome> {
    const { journal, runtime, storage } = this.parts;
    const done = withAnySignal([caller.signal, runtime.signal], async (signal) => {
      if (caller.isAgent) await this.untilHandedBack(signal);
      signal.throwIfAborted();
      const about = { by: caller.by, verb: call.verb.slice(0, 100) };
      const started = journal.emit({ kind: 'verb.started', ...about, args: shortened(call.args ?? {}) });
      const since = performance.now();
      const finished = (ok: boolean, { text, detail }: Omit<VerbOutcome, 'result'>): string => {
        const cut = cutMiddle(text, RESULT_BYTES);
        const durationMs = Math.round(performance.now() - since);
        const { toolCallId } = call;
        journal.emit({
          kind: 'verb.finished',
          call: started.seq,
          ...about,
          ok,
          text: cut,
          detail,
          durationMs,
          toolCallId,
        });
        journal.flush();
        return cut;
      };
      const outcome = await work(this.contextFor({ ...caller, signal }, started.seq, call)).catch((error: unknown) => {
        const cause = runtime.signal.aborted ? runtime.signal.reason : error;
        finished(false, { text: messageOf(cause) });
        throw cause;
      });
      if (outcome.image) await keepPicture(storage, started.seq, outcome.image).catch(() => undefined);
      const news = caller.by === 'agent' && call.verb !== 'finish' ? baselineNews(journal.events) : undefined;
      return { ...outcome, text: finished(true, news ? { ...outcome, text: `${outcome.text}\n\n${news}` } : outcome) };
    });
    this.inFlight.add(done);
    return done.finally(() => this.inFlight.delete(done));
  }

  private contextFor(caller: Caller, call: number, { toolCallId }: VerbCall): VerbContext {
    const { shared, journal, runtime, questions, delegation, finish } = this.parts;
    const { signal } = caller;
    const requireRoot = (): void => {
      const { members, steeredWithoutRoot } = journal.state;
      const member = members?.find(({ name }) => name === caller.by);
      if (member ? member.root : !(caller.isAgent && steeredWithoutRoot)) return;
      const who = member ? 'You may' : 'A member who gave you orders may';
      throw new SandporchError('refused', `${who} not use root. The owner can grant that with --root.`);
    };
    const ready = (): Promise<Running> =>
      runtime.now || !capabilitiesOf(journal.state.sandbox).boots
        ? runtime.ready(signal)
        : unlessStillStarting(runtime.ready(signal), toolCallId ? MODEL_PATIENCE_MS : PATIENCE_MS);
    return {
      ...caller,
      state: () => journal.state,
      emit: journal.emit,
      showOutput: (text) => journal.show({ live: 'output', call, text }),
      guest: async () => (await ready()).box.guest,
      requireRoot,
      asRoot: async (use) => (requireRoot(), (await ready()).box.asRoot(use)),
      terminals: async () => (await ready()).terminals,
      machine: async () => (await ready()).box.machine,
      restarted: () => runtime.nextRestart(signal),
      images: shared.sandboxes.images,
      egress: () => runtime.egress,
      ask: (question) => questions.ask(question, signal),
      requireApproval: (question) => questions.requireApproval(question, signal),
      delegation,
      handoff: (request) => handOff(shared, journal, caller.by, request),
      commit: (message) => runtime.commit(message),
      finish: (request) => finish(request, toolCallId !== undefined, signal),
    };
  }
}

function shortened(value: unknown, depth = 0): unknown {
  if (typeof value === 'string') return cutMiddle(value, LOGGED_STRING_BYTES);
  if (typeof value !== 'object' || value === null) return value;
  if (depth >= LOGGED_DEPTH) return '…';
  if (Array.isArray(value)) return value.slice(0, LOGGED_ITEMS).map((item) => shortened(item, depth + 1));
  const fields = Object.entries(value).slice(0, LOGGED_ITEMS);
  return Object.fromEntries(fields.map(([name, field]) => [name.slice(0, 100), shortened(field, depth + 1)]));
}

function unlessStillStarting(ready: Promise<Running>, patienceMs: number): Promise<Running> {
  const late = new SandporchError(
    'refused',
    'Nothing was done: the virtual machine is still starting. Wait, and try again.',
  );
  return new Promise((resolve, reject) => {
    const timer = setTimeout(reject, patienceMs, late);
    void ready.then(resolve, reject).finally(() => clearTimeout(timer));
  });
}
