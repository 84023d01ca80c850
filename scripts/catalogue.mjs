// Refreshes the models' limits from the catalogue in pi-ai (MIT), which is made from models.dev and OpenRouter's list.
// Pass a version to read that one. A model that the source no longer lists keeps its entry.
import { execFileSync } from 'node:child_process';
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { calcPrice } from '@pydantic/genai-prices';

const SOURCE = '@earendil-works/pi-ai';
const TARGET = new URL('../companion/agent/models/catalogue.json', import.meta.url);

/** The source's providers, under the names that a lookup uses: one of our providers, or a server's host. */
const LISTS = {
  anthropic: 'anthropic',
  openai: 'openai',
  google: 'google',
  bedrock: 'amazon-bedrock',
  'openrouter.ai': 'openrouter',
  'api.cerebras.ai': 'cerebras',
  'api.deepseek.com': 'deepseek',
  'api.fireworks.ai': 'fireworks',
  'api.groq.com': 'groq',
  'api.minimax.io': 'minimax',
  'api.mistral.ai': 'mistral',
  'api.moonshot.ai': 'moonshotai',
  'api.together.ai': 'together',
  'api.x.ai': 'xai',
  'api.z.ai': 'zai',
};

/** In the source, null rules a level out, and only the middle three can be taken for granted. */
function effortsOf({ reasoning, thinkingLevelMap: map = {} }, list) {
  if (!reasoning) return [];
  const usual = ['low', 'medium', 'high', ...(list === 'openai' ? [] : ['off'])];
  return ['off', 'minimal', 'low', 'medium', 'high', 'xhigh', 'max']
    .filter((level) => (map[level] === undefined ? usual.includes(level) : map[level] !== null))
    .map((level) => (level === 'off' ? 'none' : level));
}

function entryOf(model, list, all) {
  // For OpenAI the source gives the size at which the price rises. OpenRouter's list has the real one.
  const isPriceStep = model.cost.tiers?.some(({ inputTokensAbove }) => inputTokensAbove === model.contextWindow);
  const { contextWindow } = (isPriceStep && all.openrouter[`${list}/${model.id}`]) || model;
  // For some Claude models it gives a size that needs a beta. The price list has the size without it.
  const priced = list === 'anthropic' && calcPrice({}, model.id, { providerId: list })?.model.context_window;
  return [priced || contextWindow, model.maxTokens, model.input.includes('image'), effortsOf(model, list).join(' ')];
}

const dir = mkdtempSync(join(tmpdir(), 'sandporch-catalogue-'));
try {
  const run = (program, ...args) => execFileSync(program, args, { cwd: dir, encoding: 'utf8' });
  const [{ filename, id }] = JSON.parse(run('npm', 'pack', '--json', `${SOURCE}@${process.argv[2] ?? 'latest'}`));
  run('tar', '-xzf', filename);
  const { MODELS } = await import(pathToFileURL(join(dir, 'package/dist/models.generated.js')));
  const { lists: known } = JSON.parse(readFileSync(TARGET, 'utf8'));
  const lists = Object.entries(LISTS).map(([list, theirs]) => {
    const entries = { ...known[list] };
    for (const model of Object.values(MODELS[theirs] ?? {})) entries[model.id] = entryOf(model, list, MODELS);
    const lines = Object.keys(entries)
      .sort()
      .map((name) => `${JSON.stringify(name)}: ${JSON.stringify(entries[name])}`);
    return `"${list}": {\n${lines.join(',\n')}\n}`;
  });
  writeFileSync(TARGET, `{"source": "${id}, MIT licence", "lists": {\n${lists.join(',\n')}\n}}\n`);
} finally {
  rmSync(dir, { recursive: true, force: true });
}
