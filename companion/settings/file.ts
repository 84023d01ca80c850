import { realpath } from 'node:fs/promises';
import { homedir } from 'node:os';
import { dirname, join, resolve } from 'node:path';
import { parseRule } from '../egress/rules';
import { messageOf, SandporchError } from '../protocol/errors';
import type { McpServers } from '../protocol/mcp-servers';
import type { HostRule, Options } from '../protocol/options';
import type { Environment } from '../protocol/shapes';
import { JsoncDocument } from './jsonc';
import { describeIssue, suggestName } from './mistakes';
import { SettingsFile, toOptions } from './schema';
import { isInside, printable, readText, realPathInside } from './text';

/** Options with absolute paths, and the other content that an approval of them covers. */
export interface Source {
  options: Options;
  file?: string;
  mcpServers?: McpServers;
  /** The text of `options.build.file`, if that comes from a project. */
  dockerfile?: string;
  /** The content of the devcontainer.json that names the image. */
  devcontainer?: unknown;
}

export interface ReadOptions {
  env: Environment;
  /** Set for a project's file, which may name no Dockerfile or build context outside this folder. */
  root?: string;
}

/** Reads `STEM.jsonc`, or `STEM.json`. Undefined if there is neither. */
export async function readSettings(stem: string, reading: ReadOptions): Promise<Source | undefined> {
  const [jsonc, json] = await Promise.all([`${stem}.jsonc`, `${stem}.json`].map((f) => readText(f, reading.root)));
  if (jsonc !== undefined && json !== undefined) {
    throw new SandporchError('setup', `There is both ${printable(stem)}.jsonc and .json. Merge them into the first.`);
  }
  const text = jsonc ?? json;
  if (text === undefined) return undefined;
  const document = new JsoncDocument(`${stem}.${jsonc === undefined ? 'json' : 'jsonc'}`, text);
  const { options, mcpServers } = validate(document);
  const { file } = document;
  const { root, env } = reading;
  const absolute = (path: string): string =>
    /^~(\/|$)/.test(path) ? join(env.HOME || homedir(), path.slice(1)) : resolve(dirname(file), path);

  if (options.readOnly) {
    // The user approves where a link in the project leads, not its name.
    const followed = (path: string): Promise<string> =>
      root && isInside(root, path) ? realpath(path).catch(() => path) : Promise.resolve(path);
    options.readOnly = await Promise.all(options.readOnly.map(absolute).map(followed));
  }
  if (!options.build) return { file, options, mcpServers };
  const recipe = absolute(options.build.file);
  const context = options.build.context === undefined ? dirname(recipe) : absolute(options.build.context);
  if (!root) return { file, mcpServers, options: { ...options, build: { file: recipe, context } } };
  try {
    const { build, dockerfile } = await readBuild(root, recipe, context);
    return { file, mcpServers, options: { ...options, build }, dockerfile };
  } catch (error) {
    throw document.mistake(['build'], messageOf(error));
  }
}

export async function readBuild(
  root: string,
  file: string,
  context: string,
): Promise<{ build: Options['build']; dockerfile: string }> {
  const [dockerfile, realContext] = await Promise.all([readText(file, root), realPathInside(root, context)]);
  if (dockerfile === undefined || realContext === undefined) {
    const missing = dockerfile === undefined ? file : context;
    throw new SandporchError('setup', `${missing} does not exist. Name it relative to this file.`);
  }
  return { build: { file, context: realContext }, dockerfile };
}

function validate(document: JsoncDocument): Pick<Source, 'options' | 'mcpServers'> {
  const parsed = SettingsFile.safeParse(document.value, { error: suggestName, reportInput: true });
  if (!parsed.success) {
    // A misspelt name also makes the right one go missing, and a newer version explains every other complaint.
    const { issues } = parsed.error;
    const telling = issues.find((i) => i.path[0] === 'version') ?? issues.find((i) => i.code === 'unrecognized_keys');
    const { path, problem } = describeIssue(telling ?? issues[0]!);
    throw document.mistake(path, problem);
  }
  const options = toOptions(parsed.data, document);
  if (options.image && options.build) throw document.mistake(['build'], 'Set "image" or "build", not both.');
  const lists: [(string | number)[], HostRule[]][] = [
    [['allow'], options.allow ?? []],
    [['deny'], options.deny ?? []],
  ];
  options.secrets?.forEach(({ hosts }, index) => lists.push([['secrets', index, 'hosts'], hosts]));
  for (const [path, rules] of lists) {
    for (const [index, rule] of rules.entries()) {
      try {
        parseRule(rule);
      } catch (error) {
        throw document.mistake([...path, index], messageOf(error));
      }
    }
  }
  return { options, mcpServers: parsed.data.mcpServers };
}
