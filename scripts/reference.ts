// Makes docs/reference.md from the tables in the code. `npm run reference` writes it, and a test keeps it current.
import { readFileSync } from 'node:fs';
import type { Command, Option } from 'commander';
import { format } from 'prettier';
import { z } from 'zod';
import { Cli } from '../companion/cli/cli';
import { buildProgram } from '../companion/cli/program';
import { DOWNLOADS, type PresetName, PRESETS } from '../companion/egress/presets';
import { ERROR_CODES } from '../companion/protocol/errors';
import { EventBody } from '../companion/protocol/events';
import { LIMITS } from '../companion/protocol/limits';
import { methods } from '../companion/protocol/methods';
import { editorSchema } from '../companion/settings/schema';
import { VERB_TABLE } from '../companion/verbs';

type Schema = z.core.JSONSchema.JSONSchema;

const code = (text: string): string => `\`${text}\``;
const codes = (texts: readonly string[]): string => texts.map(code).join(', ');
const prose = (text = ''): string => text.replace(/[*<_]/g, '\\$&');
const source = (path: string): string => readFileSync(new URL(`../${path}`, import.meta.url), 'utf8');

function table(headings: string[], rows: string[][]): string {
  const line = (cells: string[]): string =>
    `| ${cells.map((cell) => cell.replaceAll('|', '\\|').replaceAll('\n', ' ')).join(' | ')} |`;
  return [headings, headings.map(() => '---'), ...rows].map(line).join('\n');
}

/** A JSON Schema, written much as TypeScript would. */
function typeOf(schema: Schema): string {
  const choices = schema.anyOf ?? schema.oneOf;
  if (choices) return choices.map(typeOf).join(' | ');
  if (schema.enum) return schema.enum.join(' | ');
  if (schema.const !== undefined) return JSON.stringify(schema.const);
  if (schema.type === 'array') return `${typeOf(schema.items as Schema).replace(/.* \| .*/, '($&)')}[]`;
  return schema.properties ? `{${fieldNames(schema).join(', ')}}` : String(schema.type ?? 'any');
}

function fieldNames({ properties = {}, required = [] }: Schema): string[] {
  return Object.keys(properties).map((name) => (required.includes(name) ? name : `${name}?`));
}

function fieldsOf(shape: z.ZodType): string[] {
  return fieldNames(z.toJSONSchema(shape, { io: 'input', unrepresentable: 'any' }));
}

function commandsUnder(parent: Command, prefix: string): [string, Command][] {
  const visible = parent.createHelp().visibleCommands(parent);
  return parent.commands
    .filter((command) => visible.includes(command))
    .flatMap((command): [string, Command][] => {
      const name = `${prefix} ${command.name()}`;
      return command.commands.length > 0 ? commandsUnder(command, name) : [[name, command]];
    });
}

function commandSections(): string[] {
  const sentence = (text: string): string => text.replace(/^./, (first) => first.toUpperCase()).replace(/\.?$/, '.');
  const commandWithFlags = new Map<string, string>();
  return commandsUnder(buildProgram(new Cli(() => Promise.reject(new Error('Nothing is run.')))), 'sandporch').flatMap(
    ([name, command]) => {
      const help = command.createHelp();
      const flagRow = (option: Option): string[] => [code(option.flags), prose(help.optionDescription(option))];
      const flags = command.options.filter(({ long, hidden }) => long !== '--json' && !hidden).map(flagRow);
      const flagTable = table(['flag', 'meaning'], flags);
      const twin = flags.length > 5 && commandWithFlags.get(flagTable);
      commandWithFlags.set(flagTable, name);
      const usage = code(`${name} ${command.usage().replace('[options]', '').trim()}`.trim());
      const text = [`### ${usage}`, prose(sentence(command.description()))];
      return flags.length === 0 ? text : [...text, twin ? `It takes the flags of ${code(twin)}.` : flagTable];
    },
  );
}

function verbRows(): string[][] {
  return [...VERB_TABLE.values()].map(({ verb, info }) => {
    const schema = info.parameters as Schema;
    const types = Object.values(schema.properties ?? {}) as Schema[];
    const fields = fieldNames(schema).map((name, index) => `${name}: ${typeOf(types[index]!)}`);
    return [code(verb.name), codes(fields), verb.right, prose(verb.description)];
  });
}

function settingRows(): string[][] {
  const settings = Object.entries((editorSchema() as Schema).properties ?? {}) as [string, Schema][];
  return settings
    .filter(([, { description }]) => description)
    .map(([name, schema]) => [code(name), code(typeOf(schema)), prose(schema.description)]);
}

function limitRows(): string[][] {
  const text = source('companion/protocol/limits.ts');
  const size = (bytes: number): string =>
    bytes % 2 ** 20 === 0 ? `${bytes / 2 ** 20} MiB` : bytes % 1024 === 0 ? `${bytes / 1024} KiB` : `${bytes}`;
  return Object.entries<number>(LIMITS).map(([name, value]) => [
    code(name),
    name.endsWith('Bytes') ? size(value) : value.toLocaleString('en'),
    new RegExp(`/\\*\\* (.*) \\*/\\n\\s*${name}:`).exec(text)?.[1] ?? '',
  ]);
}

function editorCommandRows(): string[][] {
  const { contributes } = JSON.parse(source('package.json'));
  return (contributes.commands ?? []).map(({ command, title }: Record<string, string>) => [title, code(command!)]);
}

export function renderReference(): Promise<string> {
  const eventRows = EventBody.options.map((event) => [
    code(event.shape.kind.value),
    codes(fieldsOf(event).filter((name) => name !== 'kind')),
  ]);
  const methodRows = Object.entries(methods).map(([name, { params }]) => [code(name), codes(fieldsOf(params))]);
  const presetRows = Object.entries(PRESETS).map(([name, hosts]) => [
    code(name),
    codes(hosts),
    codes(
      Object.entries(DOWNLOADS[name as PresetName] ?? {}).flatMap(([host, paths]) => paths.map((path) => host + path)),
    ),
  ]);
  const blocks = [
    '# Reference',
    'This page is made from the tables in the code. After changing one, run `npm run reference`.',
    '## Commands',
    'Every command takes `--json` and `--help`. [The command line](cli.md) has the conventions and examples.',
    ...commandSections(),
    '## Verbs',
    'These are all that an agent can do. It must make a plan before it uses a verb whose right is `run`.',
    table(['verb', 'arguments', 'right', 'what the agent is told'], verbRows()),
    '## Editor commands',
    table(['title', 'id'], editorCommandRows()),
    '## Settings',
    table(['setting', 'type', 'meaning'], settingRows()),
    '## Network presets',
    table(['preset', 'hosts', 'downloads, which can only be read'], presetRows),
    '## Limits',
    table(['limit', 'value', 'note'], limitRows()),
    '## Events',
    'Each also has `seq`, `time` and `kind`.',
    table(['kind', 'fields'], eventRows),
    '## Protocol methods',
    table(['method', 'parameters'], methodRows),
    '## Error codes',
    `${codes(ERROR_CODES)}.`,
  ];
  return format(blocks.join('\n\n'), { ...JSON.parse(source('.prettierrc.json')), parser: 'markdown' });
}
