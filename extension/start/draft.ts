import type { Result } from '../../companion/protocol/link/methods';
import type { Methods } from '../../companion/protocol/methods';
import type { Options } from '../../companion/protocol/options';
import type { AgentChoice } from '../../companion/protocol/runners';
import type { ModelChoice, SandboxKind } from '../../companion/protocol/shapes';
import type { Choices } from '../memory';
import type { Services } from '../services';
import { listModels } from './models';

/** What the user pointed at when they started: a selection, problems or files. */
export interface Attachment {
  label: string;
  /** It follows the task. */
  text: string;
}

/** A folder, or else a project in Sandporch's own storage. A new one gets its name from the task if it has none. */
export interface Place {
  dir?: string;
  project?: string;
}

/** A session that is being described. What the user chose wins over settings, and those over what is detected. */
export class Draft {
  choices: Choices;
  private facts?: Result<Methods, 'project.inspect'>;
  private detectedModel?: ModelChoice;

  constructor(
    readonly services: Services,
    public place: Place,
    public task = '',
    public attachment?: Attachment,
  ) {
    this.choices = services.memory.choicesFor(place.dir ?? '');
  }

  moveTo(place: Place): void {
    this.place = place;
    this.choices = this.services.memory.choicesFor(place.dir ?? '');
  }

  async inspectProject(): Promise<Result<Methods, 'project.inspect'>> {
    const { companion, keys } = this.services;
    await companion.upgradeIfIdle();
    this.facts = await companion.request('project.inspect', { dir: this.place.dir, env: await keys.environment() });
    return this.facts;
  }

  async inspect(): Promise<void> {
    await this.inspectProject();
    if (this.model) return;
    const [first] = await listModels(this.services);
    this.detectedModel = first && { id: first.id };
  }

  async remember(): Promise<void> {
    await this.services.memory.setChoices(this.place.dir ?? '', this.choices);
  }

  get settings(): Options {
    return this.facts?.options ?? {};
  }

  get pending(): Result<Methods, 'project.inspect'>['pending'] {
    return this.facts?.pending;
  }

  get suggestedCheck(): string | undefined {
    return this.facts?.suggestedCheck;
  }

  get model(): ModelChoice | undefined {
    return this.services.memory.model ?? this.settings.model ?? this.detectedModel;
  }

  /** Undefined for the built-in one. */
  get agent(): AgentChoice | undefined {
    const agent = this.choices.agent ?? this.settings.agent;
    return agent?.name === 'builtin' ? undefined : agent;
  }

  get sandbox(): SandboxKind | undefined {
    return this.choices.sandbox ?? this.settings.sandbox ?? this.facts?.sandbox;
  }

  /** The one beside those in the settings, which always run. The task's wording has no say in it. */
  get check(): string | undefined {
    return (this.choices.check ?? (this.settings.checks?.length ? undefined : this.suggestedCheck)) || undefined;
  }

  get options(): Options {
    const { sandbox, image, agent, approval, approvePlan, adviceOnly } = this.choices;
    return {
      sandbox,
      image,
      agent,
      approval,
      approvePlan,
      adviceOnly,
      model: this.model,
      checks: this.check ? [this.check] : undefined,
    };
  }
}
