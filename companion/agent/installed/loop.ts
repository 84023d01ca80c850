import { INSIDE_VERBS, isInsideVerb } from '../../protocol/capabilities';
import { SandporchError, toFailure } from '../../protocol/errors';
import type { AgentStop } from '../../protocol/events/agent';
import { LIMITS } from '../../protocol/limits';
import { describePersonEdit, outdatesCalls } from '../../protocol/person-edits';
import type { AgentChoice } from '../../protocol/runners';
import { effectiveEvents } from '../../protocol/effective-events';
import { createVerbTable } from '../../verbs';
import { parseArguments } from '../../verbs/arguments';
import { locate } from '../given-files';
import { launchAgent, type Launched } from './launch';
import type { InstalledAgentContext } from './types';
import { Watchdog } from './watchdog';

/** Time for the answer to `finish` to reach an agent whose interface is about to be closed. */
const CLOSE_DELAY_MS = 300;
const FINISHED = new SandporchError('cancelled', 'It has finished.');

/** Gives an installed agent turns until the checks accept its work, or it fails. It never rejects. */
export async function runInstalledAgent(
  context: InstalledAgentContext,
  choice: AgentChoice,
  signal: AbortSignal,
): Promise<AgentStop> {
  const watchdog = new Watchdog(context);
  let launched: Launched | undefined;
  try {
    launched = await launchAgent(context, choice, watchdog.noteActivity, signal);
    return await new Turns(context, launched, watchdog).take(signal);
  } catch (cause) {
    if (signal.aborted) return { reason: 'cancelled' };
    const error = toFailure(cause);
    return error.code === 'too-large'
      ? { reason: 'limit', text: error.message }
      : { reason: 'error', text: error.message, error };
  } finally {
    launched?.agent.close();
  }
}

class Turns {
  /** The last event that the agent has been told of. */
  private told = 0;
  /** The arguments that it gave to `finish` in this turn. */
  private finish?: Record<string, unknown>;

  constructor(
    private readonly context: InstalledAgentContext,
    private readonly launched: Launched,
    private readonly watchdog: Watchdog,
  ) {}

  async take(signal: AbortSignal): Promise<AgentStop> {
    const { context } = this;
    for (let refusals = 0; ;) {
      await context.until(({ heldBy }) => heldBy === undefined, signal);
      await context.files?.deliver(signal);
      const lastWords = await this.takeOne(signal);
      await context.checkpoint();
      if (this.newsSince(this.told).length > 0) continue;
      const summary = lastWords.trim().slice(-LIMITS.messageChars);
      const hasChanged = context.events().some((event) => event.kind === 'checkpoint' && event.changed.length > 0);
      if (!this.finish && !summary && !hasChanged)
        return { reason: 'stalled', text: 'The agent ended without a word or a change.' };
      // A person who closed the agent's interface does not want it back.
      const wasClosed = this.launched.mode === 'terminal' && !this.finish;
      const args = this.finish ?? { summary: summary || 'The agent gave no summary.', give_up: wasClosed };
      const { ok, text, finished } = await context.call({ id: '', verb: 'finish', args }, signal);
      await context.until(({ heldBy }) => heldBy === undefined, signal);
      signal.throwIfAborted();
      if (!ok && (wasClosed || ++refusals >= LIMITS.finishAttempts)) return { reason: 'stalled', text };
      if (!finished) context.emit({ kind: 'agent.told', text: text.replace(/call finish again/gi, 'end your turn') });
      else if (this.newsSince(this.told).length === 0) return { reason: 'finished' };
    }
  }

  private async takeOne(signal: AbortSignal): Promise<string> {
    const { agent, mode, runner, instructions } = this.launched;
    const isFresh = !agent.remembers || this.told === 0;
    const prompt = this.newsSince(isFresh ? 0 : this.told).join('\n\n') + (isFresh ? instructions : '');
    this.told = this.context.state().lastSeq;
    this.finish = undefined;
    const turn = new AbortController();
    const cancel = (): void => turn.abort(signal.reason);
    signal.addEventListener('abort', cancel);
    // An interface that is quiet waits for a person.
    const stopWatching = this.watchdog.watch(mode === 'terminal' ? Infinity : runner.silenceSeconds, (why) =>
      turn.abort(why),
    );
    this.context.guest.handle({ 'agent.call': ({ verb, args }, call) => this.serve(verb, args, turn, call.signal) });
    try {
      return await agent.takeTurn(prompt, turn.signal);
    } catch (error) {
      if (turn.signal.reason === FINISHED) return '';
      throw turn.signal.aborted ? turn.signal.reason : error;
    } finally {
      stopWatching();
      signal.removeEventListener('abort', cancel);
      turn.abort(FINISHED);
    }
  }

  private async serve(
    verb: string,
    args: unknown,
    turn: AbortController,
    signal: AbortSignal,
  ): Promise<{ text: string }> {
    if (turn.signal.aborted) throw new SandporchError('refused', 'No agent is at work in this session.');
    if (!isInsideVerb(verb)) {
      throw new SandporchError('unknown-verb', `From inside, use one of: ${INSIDE_VERBS.join(', ')}.`);
    }
    this.watchdog.noteActivity();
    if (verb !== 'finish') {
      const { ok, text } = await this.watchdog.pauseDuring(this.context.call({ id: '', verb, args }, signal));
      if (!ok) throw new SandporchError('refused', text);
      return { text };
    }
    // The checks must not run while the agent can still change the files.
    this.finish = parseArguments(createVerbTable().find(verb, this.context.state()), args);
    if (this.launched.mode === 'terminal') setTimeout(() => turn.abort(FINISHED), CLOSE_DELAY_MS);
    return { text: 'Noted. End your turn now, and the checks will run.' };
  }

  /** What people and Sandporch have said to the agent after an event. */
  private newsSince(seq: number): string[] {
    return effectiveEvents(this.context.events()).flatMap((event) => {
      if (event.seq <= seq) return [];
      if (event.kind === 'agent.told' || (event.kind === 'message' && event.intent !== 'question')) return event.text;
      if (outdatesCalls(event)) return describePersonEdit(event);
      if (event.kind === 'message.files') return event.files.filter(({ copy }) => copy).map(locate);
      const isEarlierResult = seq === 0 && event.kind === 'verification.finished' && event.accepted;
      return isEarlierResult ? `(That has been done: ${event.summary})` : [];
    });
  }
}
