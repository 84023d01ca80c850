import { posix } from 'node:path';
import { McpClient, type Tool } from '../../mcp/client';
import { TOOL_SEPARATOR } from '../../protocol/capabilities';
import { messageOf } from '../../protocol/errors';
import { LIMITS } from '../../protocol/limits';
import type { McpServer } from '../../protocol/mcp-servers';
import type { Environment } from '../../protocol/shapes';
import { verbForTool, verbPrefixOf } from '../../verbs/mcp-tools';
import type { VerbTable } from '../../verbs/table';
import { unlessAborted } from '../../protocol/signals';
import type { SessionParts } from './services';

type Parts = Pick<SessionParts, 'shared' | 'journal' | 'runtime'> & { env(): Environment };

/** How long a slow server may keep the agent from starting. Its tools are added whenever they come. */
const START_WAIT_MS = 15_000;

/** Keeps the tools of the user's MCP servers in a session's verb table. */
export class McpServers {
  private readonly clients: Promise<McpClient[]>;
  private readonly started: Promise<unknown>;
  private readonly verbs = new Map<McpServer, { name: string; remove(): void }[]>();
  private offered = new Set<string>();

  constructor(
    private readonly parts: Parts,
    private readonly table: VerbTable,
  ) {
    const { shared, journal, runtime } = parts;
    this.clients = shared.settings.mcpServers(journal.state, parts.env()).then(
      (servers) => servers.map((server) => this.clientFor(server)),
      (error: unknown) => (this.warn(`No MCP server was started. ${messageOf(error)}`), []),
    );
    this.started = this.clients.then(async (clients) => {
      if (clients.length === 0) return;
      const all = Promise.all(
        clients.map((one) => one.connect().catch((error: unknown) => this.warn(messageOf(error)))),
      );
      await runtime.ready().catch(() => undefined);
      await unlessAborted(all, AbortSignal.timeout(START_WAIT_MS)).catch(() => undefined);
    });
  }

  /** Resolves once every server has listed its tools, failed or been waited for long enough. */
  async untilStarted(signal: AbortSignal): Promise<void> {
    await unlessAborted(this.started, signal);
  }

  /** Starts the server of a verb that is not in the table yet. Throws why that fails. */
  async prepare(verb: string, signal: AbortSignal): Promise<void> {
    if (!verb.includes(TOOL_SEPARATOR) || this.table.get(verb)) return;
    const client = (await this.clients).find(({ server }) => verb.startsWith(verbPrefixOf(server.name)));
    if (client) await unlessAborted(client.connect(), signal);
  }

  async close(): Promise<void> {
    await Promise.allSettled((await this.clients).map((client) => client.close()));
  }

  private clientFor(server: McpServer): McpClient {
    const { journal, runtime, env } = this.parts;
    // The order of the settings, and not of the answers, decides which tools are offered.
    this.verbs.set(server, []);
    const client: McpClient = new McpClient(server, {
      guest: async () => (await runtime.ready()).box.guest,
      folder: posix.relative(journal.state.dir, server.folder ?? journal.state.dir),
      isWindows: journal.state.windows,
      outbound: runtime.egress.outbound,
      env,
      onTools: (tools) => this.setTools(client, tools),
    });
    return client;
  }

  private setTools(client: McpClient, tools: Tool[]): void {
    for (const verb of this.verbs.get(client.server) ?? []) verb.remove();
    const added = tools.flatMap((tool) => {
      const entry = verbForTool(client, tool, (): boolean => this.offered.has(entry.verb.name));
      const { name } = entry.verb;
      if (!this.table.get(name)) return { name, remove: this.table.add(entry) };
      this.warn(`Two MCP tools would be named ${name}, so the second is left out.`);
      return [];
    });
    this.verbs.set(client.server, added);
    const names = [...this.verbs.values()].flat().map(({ name }) => name);
    const wasFull = this.offered.size === LIMITS.mcpToolsOffered;
    this.offered = new Set(names.slice(0, LIMITS.mcpToolsOffered));
    if (names.length > this.offered.size && !wasFull) {
      this.warn(`The model is offered only the first ${this.offered.size} MCP tools. Disable a server to make room.`);
    }
  }

  private warn(text: string): void {
    if (!this.parts.runtime.signal.aborted) this.parts.journal.notice('warning', text);
  }
}
