import { SandporchError } from '../../protocol/errors';
import { netChanges } from '../../protocol/person-edits';
import type { Actor } from '../../protocol/shapes';
import { effectiveEvents } from '../../protocol/effective-events';
import type { Runtime } from '../lifecycle/runtime';
import type { Journal } from '../log/journal';
import { withAnySignal } from '../../protocol/signals';
import { type Authorship, MOST_REPORTED } from './authorship';

/** A person holding the agent at its next verb. All of it is in the log, so it outlasts the companion. */
export class Takeover {
  private waiting?: AbortController;

  constructor(
    private readonly journal: Journal,
    private readonly runtime: Runtime,
    private readonly authorship: Authorship,
  ) {}

  /** Gives the agent's command that still has the keyboard, if there is one. */
  async take(by: Actor): Promise<string | undefined> {
    const { journal, authorship } = this;
    if (journal.state.heldBy !== undefined) return journal.state.agentCommand;
    const command = authorship.agentCommand;
    journal.emit({ kind: 'control.taken', by, command });
    journal.flush();
    const isBusy = authorship.isAgentBusy;
    const { signal } = (this.waiting = new AbortController());
    const idle = withAnySignal([signal, this.runtime.signal], (any) => authorship.untilAgentIdle(any)).catch(
      () => undefined,
    );
    if (!isBusy) await idle;
    if (command !== undefined) void idle.then(() => this.freeKeyboard(signal));
    return command;
  }

  async handBack(by: Actor): Promise<void> {
    const { journal, authorship } = this;
    const taken = journal.state.heldBy && journal.events.findLast(({ kind }) => kind === 'control.taken');
    if (!taken) {
      throw new SandporchError('refused', 'Nobody has taken over this session, so there is nothing to hand back.');
    }
    await authorship.collect(by);
    if (journal.events.slice(taken.seq).some(({ kind }) => kind === 'control.returned')) return;
    this.waiting?.abort();
    const edits = effectiveEvents(journal.events).flatMap((event) =>
      event.kind === 'person.edited' && event.seq > taken.seq ? event : [],
    );
    journal.emit({
      kind: 'control.returned',
      by,
      commands: edits.flatMap(({ commands }) => commands).slice(0, MOST_REPORTED),
      files: netChanges(edits.flatMap(({ files }) => files)).slice(0, MOST_REPORTED),
    });
  }

  private freeKeyboard(handedBack: AbortSignal): void {
    if (!handedBack.aborted && !this.runtime.signal.aborted) this.journal.emit({ kind: 'control.freed' });
  }
}
