import * as vscode from 'vscode';
import type { Effort, ModelChoice, ModelInfo } from '../../companion/protocol/shapes';
import type { KeyName } from '../keys';
import type { Services } from '../services';
import { excerpt } from '../text';
import { CLOUDS, enterCloudModel, enterModel, keyOf } from './model-entry';

type Item = vscode.QuickPickItem & { choose?(): Promise<ModelChoice | undefined> | ModelChoice };

/** The providers that list their models once they have a key. */
const LISTED_BY_KEY: [label: string, key: KeyName][] = [
  ['an Anthropic', 'ANTHROPIC_API_KEY'],
  ['an OpenAI', 'OPENAI_API_KEY'],
  ['a Gemini', 'GEMINI_API_KEY'],
  ['an OpenRouter', 'OPENROUTER_API_KEY'],
];

const EFFORTS: Record<Effort, string> = {
  none: 'None',
  minimal: 'Minimal',
  low: 'Low',
  medium: 'Medium',
  high: 'High',
  xhigh: 'Extra high',
  max: 'Maximum',
};

export async function listModels({ companion, keys }: Services): Promise<ModelInfo[]> {
  return companion.request('models.list', { env: await keys.environment() });
}

/** Undefined if the user backed out. `current` is the model whose effort can be changed. */
export async function pickModel(services: Services, current = services.memory.model): Promise<ModelChoice | undefined> {
  const { companion, keys } = services;
  const items = async (): Promise<Item[]> => {
    const { models: found, problems } = await companion.request('models.survey', { env: await keys.environment() });
    const last = services.memory.model;
    // One that was entered by hand is in no list.
    const isEntered = last && (last.baseUrl || CLOUDS.some(({ provider }) => last.id.startsWith(`${provider}/`)));
    return [
      ...problems.map(({ provider, message }) => {
        const key = /_KEY\b/.test(message) ? keyOf(provider) : undefined;
        return {
          label: `$(warning) No models from ${provider}`,
          description: key ? 'select to enter another key' : 'select to try again',
          detail: excerpt(message, 300),
          choose: async () => (key && (await keys.askFor(key)), pickModel(services, current)),
        };
      }),
      ...(isEntered ? [{ label: last.id, description: last.baseUrl, choose: () => last }] : []),
      ...found.map(({ id, label, source }) => ({ label, description: source, choose: () => ({ id }) })),
      ...moreItems(services, current),
    ];
  };
  const picked = await vscode.window.showQuickPick(items(), {
    title: 'Choose a model',
    placeHolder: "The editor's own models, a running Ollama's, and those of your keys",
    matchOnDescription: true,
    ignoreFocusOut: true,
  });
  const model = await picked?.choose?.();
  // A choice that cannot work must not be remembered.
  if (model) await companion.request('models.check', { model, env: await keys.environment() });
  return model;
}

function moreItems(services: Services, current: ModelChoice | undefined): Item[] {
  const { keys } = services;
  const actions: Item[] = [
    ...LISTED_BY_KEY.map(([label, key]) => ({
      label: `$(key) Use ${label} key…`,
      choose: () => keys.askFor(key).then(() => pickModel(services, current)),
    })),
    ...CLOUDS.map((cloud) => ({ label: `$(cloud) Use ${cloud.label}…`, choose: () => enterCloudModel(cloud, keys) })),
    { label: '$(server) Enter a model and its address…', choose: () => enterModel(keys) },
  ];
  if (current && !/^(editor|scripted)\//.test(current.id)) {
    const description = `${current.id}: ${current.effort ?? 'default'}`;
    actions.unshift({
      label: '$(lightbulb) Set the reasoning effort…',
      description,
      choose: () => pickEffort(current),
    });
  }
  return [
    { label: 'More', kind: vscode.QuickPickItemKind.Separator },
    ...actions.map((action) => ({ ...action, alwaysShow: true })),
  ];
}

async function pickEffort(model: ModelChoice): Promise<ModelChoice | undefined> {
  const levels = Object.entries(EFFORTS).map(([effort, label]) => ({ label, effort: effort as Effort | undefined }));
  const items = [{ label: "The model's default", effort: undefined }, ...levels].map((item) => ({
    ...item,
    description: item.effort === model.effort ? 'current' : undefined,
  }));
  const picked = await vscode.window.showQuickPick(items, {
    title: `Reasoning effort of ${model.id}`,
    placeHolder: 'More is slower and costs more. A model that lacks a level uses its nearest.',
    ignoreFocusOut: true,
  });
  return picked && { ...model, effort: picked.effort };
}
