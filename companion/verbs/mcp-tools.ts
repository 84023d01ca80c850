import { createHash } from 'node:crypto';
import type { CallToolResult, McpClient, Tool } from '../mcp/client';
import { TOOL_SEPARATOR } from '../protocol/capabilities';
import { SandporchError } from '../protocol/errors';
import { Image } from '../protocol/shapes';
import { verbFromJsonSchema } from './json-schema';
import type { TableEntry } from './table';
import type { VerbOutcome } from './verb';

/** The longest name that every provider takes for a tool. */
const NAME_CHARS = 64;
const SERVER_CHARS = 30;
const DESCRIPTION_CHARS = 2000;
const SCHEMA_CHARS = 32 * 1024;

/** How the names of a server's verbs begin. */
export function verbPrefixOf(server: string): string {
  return portable(server, SERVER_CHARS).replace(/^(?![A-Za-z_])/, '_') + TOOL_SEPARATOR;
}

/** One of a server's tools as a verb. Unless the server marks it read-only, an agent needs a plan and approval. */
export function verbForTool(client: McpClient, tool: Tool, offered: () => boolean): TableEntry {
  const { name: server } = client.server;
  const prefix = verbPrefixOf(server);
  const isReadOnly = tool.annotations?.readOnlyHint === true;
  return verbFromJsonSchema({
    name: prefix + portable(tool.name, NAME_CHARS - prefix.length),
    description: (tool.description ?? tool.title ?? tool.name).slice(0, DESCRIPTION_CHARS),
    parameters: JSON.stringify(tool.inputSchema).length <= SCHEMA_CHARS ? tool.inputSchema : { type: 'object' },
    right: isReadOnly ? 'read' : 'run',
    approvalReason: isReadOnly ? undefined : `The MCP server ${server} does not mark this tool as read-only.`,
    offered,
    handler: async (args, { signal }) => outcomeOf(await client.call(tool.name, args, signal)),
  });
}

/** A name that is cut short ends in a hash, which keeps it apart from others. */
function portable(name: string, length: number): string {
  const plain = name.replace(/[^\w-]/g, '_');
  if (plain.length <= length) return plain;
  return `${plain.slice(0, length - 7)}_${createHash('sha256').update(name).digest('hex').slice(0, 6)}`;
}

function outcomeOf({ content = [], structuredContent, isError }: CallToolResult): VerbOutcome {
  const parts = content.map((part) => {
    if (part.type === 'text') return part.text;
    if (part.type === 'resource_link') return `${part.name}: ${part.uri}`;
    if (part.type !== 'resource') return `[${part.mimeType}]`;
    return 'text' in part.resource ? part.resource.text : `[binary data at ${part.resource.uri}]`;
  });
  const text = parts.join('\n') || (structuredContent ? JSON.stringify(structuredContent) : '(no output)');
  if (isError) throw new SandporchError('failed', text);
  const [image] = content.flatMap((part) =>
    part.type === 'image' ? (Image.safeParse({ mediaType: part.mimeType, base64: part.data }).data ?? []) : [],
  );
  return { result: { content, structuredContent }, text, image };
}
