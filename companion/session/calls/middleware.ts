import { messageOf } from '../../protocol/errors';
import { passGates } from '../../verbs/gates';
import type { Fields, Verb, VerbOutcome } from '../../verbs/verb';
import { baselineNews } from '../verification/feedback';
import { dropIfEdited, dropIfMessaged } from './outdated';
import { runHooks } from './hooks';
import { type CallScope, provide } from './services';
import { describeSyntaxError } from './syntax-errors';

/** A call whose verb is known and whose arguments are checked. */
export interface Call extends CallScope {
  verb: Verb;
  args: Fields;
  /** The last event that the caller knew of when it chose the call. */
  seen: number;
}

/** Acts before or after a verb. It refuses by throwing, and may add to the outcome that `next` gives. */
export type Middleware = (call: Call, next: () => Promise<VerbOutcome>) => Promise<VerbOutcome>;

/** The first is the outermost. One that changes files goes after `checkpoint`, so that its changes are in that. */
export const MIDDLEWARE: readonly Middleware[] = [
  reportBaseline,
  gates,
  reportSyntaxErrors,
  attribute,
  reportNetworkRefusals,
  runHooks,
  checkpoint,
];

/** The outcome with a paragraph added for the model. */
export function withNote(outcome: VerbOutcome, note: string | undefined): VerbOutcome {
  return note ? { ...outcome, text: `${outcome.text}\n\n${note}` } : outcome;
}

async function reportBaseline(
  { context, verb, journal }: Call,
  next: () => Promise<VerbOutcome>,
): Promise<VerbOutcome> {
  const outcome = await next();
  return context.by === 'agent' && verb.name !== 'finish' ? withNote(outcome, baselineNews(journal.events)) : outcome;
}

async function gates(call: Call, next: () => Promise<VerbOutcome>): Promise<VerbOutcome> {
  const { verb, args, context, seen } = call;
  if (!context.isAgent) return next();
  await dropIfEdited(call, verb, seen);
  dropIfMessaged(call, seen);
  await passGates(verb, args, await provide(['user'], call));
  // An approval may have taken a while.
  await dropIfEdited(call, verb, seen);
  return next();
}

async function reportSyntaxErrors(call: Call, next: () => Promise<VerbOutcome>): Promise<VerbOutcome> {
  const { verb, context, runtime } = call;
  const before = runtime.now?.workspace.snapshot;
  const outcome = await next();
  const [path, running] = [outcome.detail?.path, runtime.now];
  if (!context.isAgent || verb.right !== 'run' || path === undefined || !running) return outcome;
  // The edit has been made, so a check that breaks must not fail the call.
  const note = await describeSyntaxError(call, running, path, before ?? running.workspace.base).catch(() => undefined);
  return withNote(outcome, note);
}

/** Notes whose changes the call's checkpoint holds. */
function attribute({ verb, args, context, authorship }: Call, next: () => Promise<VerbOutcome>): Promise<VerbOutcome> {
  if (verb.right !== 'run') return next();
  if (context.isAgent) return authorship.asAgent(next);
  return authorship.asPerson({ ...context, command: verb.name === 'run' ? verb.commandOf?.(args) : undefined }, next);
}

async function reportNetworkRefusals({ verb, runtime }: Call, next: () => Promise<VerbOutcome>): Promise<VerbOutcome> {
  if (verb.right !== 'run') return next();
  const refusals = runtime.egress.watchRefusals();
  const outcome = await next();
  const network = refusals();
  return network
    ? { ...outcome, result: { ...outcome.result, network }, text: `${outcome.text}\n${network}` }
    : outcome;
}

function checkpoint(call: Call, next: () => Promise<VerbOutcome>): Promise<VerbOutcome> {
  return call.verb.right === 'run' ? withCheckpoint(call, next) : next();
}

/** Takes a checkpoint after the work, also when that fails. */
export async function withCheckpoint<T>({ runtime, journal, context }: CallScope, work: () => Promise<T>): Promise<T> {
  const { signal } = context;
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
