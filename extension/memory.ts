import type * as vscode from 'vscode';
import type { Options } from '../companion/protocol/options';
import { isHostMode } from '../companion/protocol/sandboxes';
import type { ModelChoice } from '../companion/protocol/shapes';

/** What the user chose in the start dialog for one folder. */
export interface Choices extends Pick<
  Options,
  'sandbox' | 'image' | 'agent' | 'approval' | 'approvePlan' | 'adviceOnly'
> {
  /** Chosen here in place of the model that the project's settings name. */
  model?: ModelChoice;
  /** Empty for none. */
  check?: string;
  /** The digest of project settings that they chose to do without. */
  declined?: string;
}

/** What the editor remembers between windows. The number in each key is its format's version. */
export class Memory {
  constructor(private readonly store: vscode.Memento) {}

  get model(): ModelChoice | undefined {
    return this.store.get('model.v1');
  }

  async setModel(model: ModelChoice): Promise<void> {
    await this.store.update('model.v1', model);
  }

  choicesFor(dir: string): Choices {
    return { ...this.store.get<Choices>(`choices.v1:${dir}`) };
  }

  /** Host mode and a stored log-in are never remembered: they must be asked for each time. */
  async setChoices(dir: string, choices: Choices): Promise<void> {
    const sandbox = isHostMode(choices.sandbox) ? undefined : choices.sandbox;
    await this.store.update(`choices.v1:${dir}`, {
      ...choices,
      sandbox,
      agent: choices.agent && { ...choices.agent, login: undefined },
    });
  }

  /** Whether the companion had any session to list when it was last seen. */
  get hasSessions(): boolean {
    return this.store.get('hasSessions.v1', false);
  }

  set hasSessions(value: boolean) {
    if (value !== this.hasSessions) void this.store.update('hasSessions.v1', value);
  }
}
