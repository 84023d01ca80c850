import { SandporchError } from '../../protocol/errors';
import type { Actor } from '../../protocol/shapes';
import type { Journal } from '../log/journal';
import type { Runtime } from '../lifecycle/runtime';

const MOST_REPORTED = 200;

/** A person holding the agent at its next verb, and what they did meanwhile. */
export class Takeover {
  private held?: { commands: string[]; snapshot: Promise<string> };

  constructor(
    private readonly journal: Journal,
    private readonly runtime: Runtime,
  ) {}

  async take(by: Actor): Promise<void> {
    if (this.held) return;
    const snapshot = this.presentSnapshot();
    this.held = { commands: [], snapshot };
    this.journal.emit({ kind: 'control.taken', by });
    await snapshot;
  }

  noteCommand(command: string): void {
    if (this.held && this.held.commands.length < MOST_REPORTED) this.held.commands.push(command.slice(0, 2000));
  }

  async handBack(by: Actor): Promise<void> {
    const { held } = this;
    if (!held)
      throw new SandporchError('refused', 'Nobody has taken over this session, so there is nothing to hand back.');
    const { workspace } = await this.runtime.ready();
    const files = await workspace.changes(await held.snapshot, await this.presentSnapshot());
    if (this.held !== held) return;
    this.held = undefined;
    this.journal.emit({ kind: 'control.returned', by, commands: held.commands, files: files.slice(0, MOST_REPORTED) });
  }

  private async presentSnapshot(): Promise<string> {
    await this.runtime.checkpoint();
    return (await this.runtime.ready()).workspace.snapshot;
  }
}
