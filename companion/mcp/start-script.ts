import { parse } from 'dotenv';
import { SandporchError } from '../protocol/errors';
import { decodeText } from '../protocol/files/decode-text';
import type { GuestLink } from '../protocol/guest';
import type { StdioServer } from '../protocol/mcp-servers';
import { shellWord } from '../protocol/shell';
import { NOT_SET, splitReferences } from './variables';
import { windowsHeadScript, windowsStartScript } from './windows-script';

const ENV_FILE_BYTES = 64_000;

/**
 * The shell script that starts a server in `folder`. Variables and files are the sandbox's own, so the server gets
 * nothing that the agent does not have anyway.
 */
export async function startScript(
  guest: GuestLink,
  server: StdioServer,
  folder: string,
  isWindows = false,
): Promise<string> {
  const { command, args = [], env = {}, envFile, cwd } = server;
  const opening = [
    `cd -- ${shellWord(folder || '.')} || exit`,
    'workspaceFolder=$PWD workspaceFolderBasename=${PWD##*/}',
  ];
  const head = (path: string, bytes: number): string =>
    isWindows
      ? windowsHeadScript(folder, path, bytes)
      : [...opening, `file=${expanded(path)}`, `[ -f "$file" ] && head -c ${bytes} <"$file"`].join('\n');
  const fromFile = envFile === undefined ? {} : await readEnvFile(guest, head(envFile, ENV_FILE_BYTES + 1), envFile);
  if (isWindows) return windowsStartScript(server, folder, fromFile);
  const words = [command, ...args].map((text, index) => [`word${index}`, expanded(text)]);
  const variables = [
    ...Object.entries(fromFile).flatMap(([name, value]) =>
      /^[A-Za-z_]\w*$/.test(name) ? [[name, shellWord(value)]] : [],
    ),
    ...Object.entries(env).map(([name, value]) => [name, expanded(value)]),
  ];
  return [
    ...opening,
    // An assignment neither splits a value nor expands wildcards in it.
    ...words.map(([name, value]) => `${name}=${value}`),
    ...(cwd ? [`folder=${expanded(cwd)}; cd -- "$folder" || exit`] : []),
    ...variables.map(([name, value]) => `${name}=${value}; export ${name}`),
    `exec ${words.map(([name]) => `"$${name}"`).join(' ')}`,
  ].join('\n');
}

async function readEnvFile(guest: GuestLink, command: string, path: string): Promise<Record<string, string>> {
  const channel = guest.openChannel();
  const chunks: Buffer[] = [];
  channel.on('data', (chunk: Buffer) => chunks.push(chunk));
  try {
    const { exitCode, errors } = await guest.request('process.pipe', { command, channel: channel.id });
    const bytes = Buffer.concat(chunks);
    if (exitCode !== 0) {
      const way =
        errors.trim() || 'If git ignores it, name it under "include" in the settings. The agent can then read it too.';
      throw new SandporchError('setup', `Its envFile ${path} is not in the sandbox. ${way}`);
    }
    if (bytes.length > ENV_FILE_BYTES)
      throw new SandporchError('too-large', `Its envFile ${path} is over ${ENV_FILE_BYTES / 1000} KB. Shorten it.`);
    return parse(decodeText(bytes));
  } finally {
    channel.destroy();
  }
}

/** A shell word in which the references to variables are left for the shell to fill in. */
function expanded(text: string | number | boolean): string {
  return splitReferences(String(text))
    .map((part) => {
      if (typeof part === 'string') return shellWord(part);
      const { name, fallback } = part;
      const missing = shellWord(NOT_SET);
      return `\${${name}${fallback === undefined ? `?${missing}` : `:-${shellWord(fallback)}`}}`;
    })
    .join('');
}
