import { realpathSync } from 'node:fs';
import { join, relative } from 'node:path';
import type * as vscode from 'vscode';
import type { Result } from '../../companion/protocol/link/methods';
import type { Methods } from '../../companion/protocol/methods';
import type { Options } from '../../companion/protocol/options';
import type { AgentChoice } from '../../companion/protocol/runners';
import type { ModelChoice, SandboxKind } from '../../companion/protocol/shapes';
import type { Choices } from '../memory';
import { ignoredAmong } from '../repository';
import type { Services } from '../services';
import { aboutFiles, type Attachment, folderOf, pathOf } from './context';
import { listModels } from './models';

/** These are copied into the sandbox although they are ignored. */
const DEPENDENCIES = /(^|\/)(node_modules|\.?venv)(\/|$)/;

/** A folder, or else a project in Sandporch's own storage. A new one gets its name from the task if it has none. */
export interface Place {
  dir?: string;
  project?: string;
  /** A revision of that folder's repository to start from, in place of its files. */
  base?: string;
  /** The issue or the pull request that the task comes from. */
  source?: { kind: 'issue' | 'pr'; reference: string; label: string };
}

/** Several attempts, in which `others` take turns with the draft's own agent or model. */
export interface Several {
  count: number;
  others: Pick<Options, 'agent' | 'model'>[];
}

/** The contents of the start dialog. What the user chose wins over settings, and those over what is detected. */
export class Draft {
  choices: Choices;
  /** The attached files that git ignores, and that the sandbox therefore lacks unless `copiesIgnored` is set. */
  ignored: string[] = [];
  copiesIgnored = false;
  several?: Several;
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
    this.copiesIgnored = false;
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
    const { dir } = this.place;
    const paths = this.filesHere.map(pathOf).filter((path) => !DEPENDENCIES.test(path));
    this.ignored = dir === undefined ? [] : await ignoredAmong(dir, paths);
    if (this.model) return;
    const [first] = await listModels(this.services);
    this.detectedModel = first && { id: first.id };
  }

  async chooseModel(model: ModelChoice): Promise<void> {
    if (this.facts?.hasProjectModel) this.choices.model = model;
    else await this.services.memory.setModel(model);
  }

  /** What the user has just approved comes before what they chose earlier. */
  async adoptApprovedSettings(): Promise<void> {
    const before = JSON.stringify(this.settings.agent);
    await this.inspectProject();
    this.choices.model = undefined;
    if (JSON.stringify(this.settings.agent) !== before) this.choices.agent = undefined;
  }

  async remember(): Promise<void> {
    await this.services.memory.setChoices(this.place.dir ?? '', this.choices);
  }

  /** The attached files that are in another folder than the session's. */
  get filesElsewhere(): vscode.Uri[] {
    return this.attachment?.files.filter((uri) => folderOf(uri) !== this.place.dir) ?? [];
  }

  get filesHere(): vscode.Uri[] {
    return this.attachment?.files.filter((uri) => folderOf(uri) === this.place.dir) ?? [];
  }

  /** The attachment, less the files that the session cannot have. */
  get usableAttachment(): Attachment | undefined {
    if (!this.attachment?.isFileList) return this.attachment;
    return this.filesHere.length > 0 ? aboutFiles(this.filesHere) : undefined;
  }

  /** Patterns for `include`, which are relative to the repository's root. */
  private get includes(): string[] | undefined {
    if (!this.copiesIgnored || !this.attachment) return undefined;
    const inRoot = (path: string): string =>
      relative(this.facts?.root ?? '', join(realpathSync(this.place.dir ?? ''), path));
    return this.ignored.map((path) => `/${inRoot(path).replace(/[\\*?[ ]/g, '\\$&')}`);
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

  /** A model that was picked for other projects never replaces the one that the user approved for this. */
  get model(): ModelChoice | undefined {
    if (this.facts?.hasProjectModel) return this.choices.model ?? this.settings.model;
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

  /** The dialog's own check. Those in the settings always run too. */
  get check(): string | undefined {
    return (this.choices.check ?? (this.settings.checks?.length ? undefined : this.suggestedCheck)) || undefined;
  }

  get options(): Options {
    const { sandbox, image, agent, approval, approvePlan, adviceOnly } = this.choices;
    return {
      base: this.place.base,
      ...(this.place.source && { [this.place.source.kind]: this.place.source.reference }),
      sandbox,
      image,
      agent,
      approval,
      approvePlan,
      adviceOnly,
      model: this.model,
      include: this.includes,
      checks: this.check ? [this.check] : undefined,
    };
  }
}
