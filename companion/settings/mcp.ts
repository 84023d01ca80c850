import { dirname, join } from 'node:path';
import { z } from 'zod';
import { messageOf } from '../protocol/errors';
import { describeIssues } from '../protocol/link/methods';
import { HttpServer, type McpServer, type McpServers, StdioServer } from '../protocol/mcp-servers';
import { digestOf } from './approvals';
import type { Source } from './file';
import { pathsUpTo } from './folders';
import { JsoncDocument } from './jsonc';
import { printable, readText } from './text';

/** Where other tools keep a project's servers. Of two with the same name, the later wins. */
const FILES = ['.vscode/mcp.json', '.mcp.json'];

const Entries = z.record(z.string().min(1).max(100), z.unknown()).optional();
const ServerFile = z.object({ servers: Entries, mcpServers: Entries });

/** The servers that a project asks for. They are approved apart from its other settings. */
export interface ProjectServers {
  servers: McpServer[];
  digest: string;
  files: string[];
  /** What was left out, and why. */
  problems: string[];
}

export function listServers(servers: McpServers = {}, folder?: string): McpServer[] {
  return Object.entries(servers).map(([name, config]) => ({ name, config, folder }));
}

/** Another tool's file that cannot be read costs its servers, and does not keep a session from starting. */
export async function readProjectServers(root: string, dir: string, settings?: Source): Promise<ProjectServers> {
  const candidates = pathsUpTo(root, dir)
    .reverse()
    .flatMap((folder) => FILES.map((name) => ({ folder, file: join(folder, name) })));
  const found = await Promise.all(candidates.map(({ folder, file }) => readServerFile(file, folder, root)));
  if (settings?.file) {
    found.push({
      file: settings.file,
      servers: listServers(settings.mcpServers, dirname(settings.file)),
      problems: [],
    });
  }
  const servers = found.flatMap((one) => one.servers);
  return {
    servers,
    digest: digestOf({ mcpServers: servers }),
    files: found.filter((one) => one.servers.length > 0).map(({ file }) => file),
    problems: found.flatMap(({ problems }) => problems).map(printable),
  };
}

async function readServerFile(
  file: string,
  folder: string,
  root: string,
): Promise<{ file: string; servers: McpServer[]; problems: string[] }> {
  const [servers, problems]: [McpServer[], string[]] = [[], []];
  try {
    const text = await readText(file, root);
    const parsed = ServerFile.safeParse(text === undefined ? {} : new JsoncDocument(file, text).value);
    if (!parsed.success) problems.push(`The MCP servers in ${file} are left out: ${describeIssues(parsed.error)}`);
    for (const [name, entry] of Object.entries({ ...parsed.data?.servers, ...parsed.data?.mcpServers })) {
      // Other tools have fields of their own.
      const shape = typeof entry === 'object' && entry && 'url' in entry ? HttpServer : StdioServer;
      const config = shape.strip().safeParse(entry);
      if (config.success) servers.push({ name, config: config.data, folder });
      else problems.push(`The MCP server ${name} in ${file} is left out: ${describeIssues(config.error)}`);
    }
  } catch (error) {
    problems.push(`MCP servers are left out. ${messageOf(error)}`);
  }
  return { file, servers, problems };
}

/** The servers to start: the last of each name, unless it is disabled. */
export function enabledServers(servers: McpServer[]): McpServer[] {
  return [...new Map(servers.map((server) => [server.name, server])).values()].filter(({ config }) => !config.disabled);
}

/** For the user who is asked to approve it. */
export function describeServer({ name, config }: McpServer): string {
  if (config.disabled) return printable(`Turn off the MCP server ${name}`);
  if ('command' in config) {
    const variables = Object.entries(config.env ?? {}).map(([variable, value]) => `${variable}=${value}`);
    const command = [...variables, config.command, ...(config.args ?? [])].join(' ');
    const how = `${config.cwd ? ` in ${config.cwd}` : ''}${config.envFile ? ` with the variables of ${config.envFile}` : ''}`;
    return printable(`Start the MCP server ${name}${how}: ${command}`);
  }
  const variables = [config.url, ...Object.values(config.headers ?? {})].flatMap((text) =>
    Array.from(text.matchAll(/\$\{(?:env:)?(\w+)(?=\}|:-)/g), ([, variable]) => variable),
  );
  const sends = variables.length > 0 ? `, and send it the value of your ${[...new Set(variables)].join(', ')}` : '';
  return printable(`Use the MCP server ${name} at ${config.url}, even if that is private${sends}`);
}
