import { resolve } from 'node:path';
import { OWN_NODE_ENV } from '../../protocol/own-node';
import { shellWord } from '../../protocol/shell';

export interface Launch {
  command: string;
  args: string[];
  env?: Record<string, string>;
}

/** How to start this very server. A client's PATH may hold neither `sandporch` nor this Node. */
export function launchOf(words: string[]): Launch {
  const { SANDPORCH_HOME } = process.env;
  const env = { ...OWN_NODE_ENV, ...(SANDPORCH_HOME && { SANDPORCH_HOME }) };
  return {
    command: process.execPath,
    args: [process.argv[1] ?? '', ...words],
    env: Object.keys(env).length > 0 ? env : undefined,
  };
}

/** A client starts the server in a folder of its own choosing, where a relative `--dir` would mean another place. */
export function withWholeDir(words: string[]): string[] {
  return words.map((word, index) =>
    words[index - 1] === '--dir' ? resolve(word) : word.replace(/(?<=^--dir=).*/s, (dir) => resolve(dir)),
  );
}

export function describeSetup({ command, args, env = {} }: Launch): string {
  const line = [command, ...args].map(shellWord).join(' ');
  const variables = Object.entries(env).map(([name, value]) => ` --env ${shellWord(`${name}=${value}`)}`);
  const add = (client: string): string => `  ${client} mcp add sandporch${variables.join('')} -- ${line}`;
  const opencode = { mcp: { sandporch: { type: 'local', command: [command, ...args], environment: env } } };
  return [
    ...['Claude Code:', add('claude'), 'Codex:', add('codex')],
    ...['opencode, in opencode.json:', `  ${JSON.stringify(opencode)}`],
    'Cursor, Gemini CLI, Claude Desktop and others, in their settings:',
    `  ${JSON.stringify({ mcpServers: { sandporch: { command, args, env } } })}`,
    'VS Code needs nothing: the extension offers the server.',
  ].join('\n');
}
