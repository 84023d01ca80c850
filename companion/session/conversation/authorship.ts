import { installedAgentOf } from '../../protocol/agent-choice';
import { netChanges } from '../../protocol/person-edits';
import { OWNER } from '../../protocol/room-state';
import type { Actor, FileChange } from '../../protocol/shapes';
import { workerOf } from '../../protocol/status';
import type { VerbOutcome } from '../../verbs/verb';
import type { Runtime } from '../lifecycle/runtime';
import type { Journal } from '../log/journal';
import { unlessAborted } from '../../protocol/signals';

export const MOST_REPORTED = 200;
const COMMAND_CHARS = 2000;

interface Report {
  by?: Actor;
  command?: string;
  /** Files that are known to be the person's, whether or not a checkpoint holds them. */
  paths?: string[];
  /** The agent's command ran meanwhile. */
  overlaps?: boolean;
}

/**
 * Tells people's changes to the files from the agent's, and logs them as `person.edited`. A checkpoint does not say
 * who made its changes, so they go to whoever was at work since the one before.
 */
export class Authorship {
  /** The checkpoints up to this event are accounted for. */
  private cursor: number;
  private readonly agentWork = new Set<Promise<unknown>>();
  private readonly personWork = new Set<Promise<unknown>>();
  private hasAgentCalled = false;

  constructor(
    private readonly journal: Journal,
    private readonly runtime: Runtime,
  ) {
    const { events, state } = journal;
    // A takeover that outlived the companion may have changes that were only saved afterwards.
    const resumesAt = state.heldBy && events.findLast(({ kind }) => /^(control\.|person\.edited|rewound)/.test(kind));
    this.cursor = resumesAt ? resumesAt.seq : events.length;
  }

  /** The agent's command that is running in the main terminal, and so gets what is typed there. */
  get agentCommand(): string | undefined {
    return this.runtime.now?.terminals.main.commandOf('agent')?.title.slice(0, COMMAND_CHARS);
  }

  /** Logs what people have changed so far. With `waits`, also what their calls that are under way will change. */
  async catchUp(signal: AbortSignal, waits = true): Promise<void> {
    this.hasAgentCalled = true;
    if (this.runtime.now?.terminals.isPersonActive && !this.isAgentBusy) await this.collect();
    if (waits) await untilEmpty(this.personWork, signal);
  }

  /** Runs an agent's call that changes files and ends with a checkpoint. */
  asAgent(work: () => Promise<VerbOutcome>): Promise<VerbOutcome> {
    const since = performance.now();
    return tracked(this.agentWork, async () => {
      let outcome: VerbOutcome | undefined;
      try {
        return (outcome = await work());
      } finally {
        // A person in a full-screen editor keeps the keyboard, and can save at any moment.
        const hasTyped = (this.runtime.now?.terminals.main.personTypedAt ?? 0) > since;
        const changes = this.takeChanges().filter(({ path }) => path !== outcome?.detail?.path);
        if (hasTyped) this.log(changes, { overlaps: true });
      }
    });
  }

  /** Runs a person's call that changes files and ends with a checkpoint. `command` is what it runs in the terminal. */
  asPerson<Outcome extends VerbOutcome>(
    { by, command, signal }: { by: Actor; command?: string; signal: AbortSignal },
    work: () => Promise<Outcome>,
  ): Promise<Outcome> {
    const isOnlyPerson = this.personWork.size === 0 && !this.mayPersonHaveEdited;
    return tracked(this.personWork, async () => {
      // The terminal would queue it anyway. Waiting here also keeps it out of the agent's checkpoint.
      if (command !== undefined) await untilEmpty(this.agentWork, signal);
      // What is there already came from something else, such as a background job.
      const isForeign = this.isAgentBusy || (isOnlyPerson && this.hasReader);
      if (isForeign && this.agentWork.size === 0 && this.runtime.now) await this.skipChanges();
      let outcome: Outcome | undefined;
      try {
        return (outcome = await work());
      } finally {
        const path = outcome?.detail?.path;
        const changes = this.agentWork.size === 0 ? this.takeChanges() : [];
        this.log(changes, {
          by,
          command: changes.length > 0 ? command : undefined,
          paths: path === undefined ? [] : [path],
        });
      }
    });
  }

  /** A command in the people's shell has ended. */
  noteCommand(command: string): void {
    tracked(this.personWork, async () => {
      const overlaps = this.isAgentBusy;
      await this.runtime.checkpoint();
      // An installed agent changes files all through its turn, so nothing could be told apart.
      this.log(overlaps && this.isInstalledAgentWorking ? [] : this.takeChanges(), { command, overlaps });
    }).catch(() => undefined);
  }

  /** Resolves once the agent's calls and commands have ended. Later changes are not the agent's. */
  async untilAgentIdle(signal: AbortSignal): Promise<void> {
    const wasBusy = this.isAgentBusy || this.isInstalledAgentWorking;
    await untilEmpty(this.agentWork, signal);
    const leftRunning = (): Promise<unknown> | undefined => this.runtime.now?.terminals.main.commandOf('agent')?.ended;
    for (let ended = leftRunning(); ended; ended = leftRunning()) await unlessAborted(ended, signal);
    if (this.personWork.size > 0) return;
    if (!wasBusy && this.runtime.now?.terminals.isPersonActive) return this.collect();
    await tracked(this.agentWork, () => this.skipChanges());
  }

  /** Logs what has changed since the last account as a person's work, unless the agent may be behind it. */
  async collect(by?: Actor): Promise<void> {
    await this.runtime.checkpoint();
    if (!this.isAgentBusy) this.log(this.takeChanges(), { by });
  }

  /** A session that only people drive has nobody to tell. */
  private get hasReader(): boolean {
    const { state } = this.journal;
    return this.hasAgentCalled || state.heldBy !== undefined || workerOf(state) !== undefined;
  }

  private get mayPersonHaveEdited(): boolean {
    return this.journal.state.heldBy !== undefined || this.runtime.now?.terminals.isPersonActive === true;
  }

  private get isInstalledAgentWorking(): boolean {
    const { options, agent } = this.journal.state;
    return installedAgentOf(options) !== undefined && agent !== 'off';
  }

  get isAgentBusy(): boolean {
    if (this.agentWork.size > 0 || this.agentCommand !== undefined) return true;
    return this.isInstalledAgentWorking && this.journal.state.heldBy === undefined;
  }

  private async skipChanges(): Promise<void> {
    await this.runtime.checkpoint();
    this.takeChanges();
  }

  private takeChanges(): FileChange[] {
    const events = this.journal.events.slice(this.cursor);
    this.cursor += events.length;
    // What the setup, the checks or an update left behind is nobody's edit.
    const resets = this.journal.state.heldBy
      ? ['rewound']
      : ['rewound', 'session.ready', 'agent.stopped', 'committed', 'base.merged'];
    const recent = events.slice(events.findLastIndex(({ kind }) => resets.includes(kind)) + 1);
    return netChanges(recent.flatMap((event) => (event.kind === 'checkpoint' ? event.changed : [])));
  }

  private log(changes: FileChange[], { by, command, paths = [], overlaps }: Report): void {
    const { state } = this.journal;
    const inTakeover = state.heldBy !== undefined;
    if (!this.hasReader) return;
    const others = paths.filter((path) => !changes.some((change) => change.path === path));
    const files = [...others.map((path): FileChange => ({ path, status: 'modified' })), ...changes];
    if (files.length === 0 && !(inTakeover && command !== undefined)) return;
    this.journal.emit({
      kind: 'person.edited',
      by: by ?? state.heldBy ?? OWNER,
      commands: command === undefined ? [] : [command.slice(0, COMMAND_CHARS)],
      files: files.slice(0, MOST_REPORTED),
      inTakeover: inTakeover || undefined,
      overlaps: overlaps || undefined,
    });
  }
}

/** The work is in the set from this call until its result is known. */
function tracked<T>(set: Set<Promise<unknown>>, work: () => Promise<T>): Promise<T> {
  const done: Promise<T> = work().finally(() => set.delete(done));
  set.add(done);
  return done;
}

async function untilEmpty(set: Set<Promise<unknown>>, signal: AbortSignal): Promise<void> {
  while (set.size > 0) await unlessAborted(Promise.allSettled(set), signal);
}
