import type { Client } from '@modelcontextprotocol/sdk/client/index.js';
import type { Transport } from '@modelcontextprotocol/sdk/shared/transport.js';
import type { CallToolResult, Tool } from '@modelcontextprotocol/sdk/types.js';
import type { Outbound } from '../egress/types';
import { messageOf, SandporchError } from '../protocol/errors';
import type { GuestLink } from '../protocol/guest';
import { LIMITS } from '../protocol/limits';
import type { McpServer } from '../protocol/mcp-servers';
import type { Environment } from '../protocol/shapes';
import { VERSION } from '../protocol/version';
import { endpointOf, httpTransport } from './http';
import { SandboxTransport } from './stdio';

export type { CallToolResult, Tool };

export interface McpClientParts {
  /** Resolves once the sandbox is ready. */
  guest(): Promise<GuestLink>;
  /** Where a stdio server starts, relative to the session's folder. */
  folder: string;
  isWindows?: boolean;
  outbound: Outbound;
  env(): Environment;
  /** Called at each connection, and when the server says that its tools have changed. */
  onTools(tools: Tool[]): void;
}

interface Connection {
  client: Client;
  transport: Transport & { failure?: string };
}

const PING_MS = 2000;
const MOST_PAGES = 20;
/** A shorter value would be found in ordinary text. */
const SHORTEST_HIDDEN = 6;
const MESSAGE_CHARS = 2000;

/** One of the user's MCP servers. One that has died or hangs is replaced at the next call. */
export class McpClient {
  private connection?: Promise<Connection>;
  private current?: Client;
  private healthCheck?: Promise<void>;
  private secrets: string[] = [];
  private isClosed = false;

  constructor(
    readonly server: McpServer,
    private readonly parts: McpClientParts,
  ) {}

  /** Resolves once its tools are known. */
  async connect(): Promise<void> {
    await this.connected();
  }

  async call(tool: string, args: Record<string, unknown>, signal: AbortSignal): Promise<CallToolResult> {
    const { client, transport } = await this.connected();
    try {
      const options = { signal, timeout: this.timeoutMs, resetTimeoutOnProgress: true, onprogress: () => undefined };
      const result = await client.callTool({ name: tool, arguments: args }, undefined, {
        ...options,
        maxTotalTimeout: LIMITS.commandMaxSeconds * 1000,
      });
      return JSON.parse(JSON.stringify(result), (_key, value: unknown) =>
        typeof value === 'string' ? this.hideSecrets(value) : value,
      ) as CallToolResult;
    } catch (error) {
      this.checkHealth(client);
      signal.throwIfAborted();
      throw this.failure('failed', transport, error);
    }
  }

  async close(): Promise<void> {
    this.isClosed = true;
    await this.current?.close();
  }

  private get timeoutMs(): number {
    return (this.server.config.timeoutSeconds ?? LIMITS.mcpDefaultSeconds) * 1000;
  }

  private async connected(): Promise<Connection> {
    await this.healthCheck;
    return (this.connection ??= this.open());
  }

  private async open(): Promise<Connection> {
    let transport: Transport | undefined;
    let client: Client | undefined;
    try {
      [transport, client] = await Promise.all([this.createTransport(), this.createClient()]);
      if (this.isClosed) throw new SandporchError('ended', 'The session has ended.');
      const own = (this.current = client);
      // A start may download the server, which a short limit on calls must not cut off.
      const timeout = Math.max(this.timeoutMs, LIMITS.mcpDefaultSeconds * 1000);
      await client.connect(transport, { timeout });
      this.parts.onTools(await listTools(client, timeout));
      client.onclose = () => void (this.current === own && (this.connection = undefined));
      // An HTTP stream that breaks fails no request by itself.
      client.onerror = () => this.checkHealth(own);
      if (!client.transport) throw new Error('It closed the connection.');
      return { client, transport };
    } catch (error) {
      await client?.close();
      this.connection = undefined;
      throw this.failure('could not be started', transport, error);
    }
  }

  private async createTransport(): Promise<Transport> {
    const { config } = this.server;
    if ('command' in config)
      return new SandboxTransport(await this.parts.guest(), config, this.parts.folder, this.parts.isWindows);
    const endpoint = endpointOf(config, this.parts.env());
    this.secrets = endpoint.secrets.filter(({ length }) => length >= SHORTEST_HIDDEN);
    return httpTransport(config, endpoint, this.parts.outbound);
  }

  private async createClient(): Promise<Client> {
    const { Client } = await import('@modelcontextprotocol/sdk/client/index.js');
    const onChanged = (): void =>
      void listTools(client, this.timeoutMs)
        .then((tools) => this.parts.onTools(tools))
        .catch(() => undefined);
    const client: Client = new Client(
      { name: 'sandporch', version: VERSION },
      {
        listChanged: { tools: { autoRefresh: false, onChanged } },
        // The default would compile the server's output schemas, and run their regular expressions, in the companion.
        jsonSchemaValidator: {
          getValidator: () => (data) => ({ valid: true, data: data as never, errorMessage: undefined }),
        },
      },
    );
    return client;
  }

  /** Closes the connection unless the server still answers, which keeps the state of one that was merely slow. */
  private checkHealth(client: Client): void {
    this.healthCheck ??= client
      .ping({ timeout: PING_MS })
      .then(
        () => undefined,
        (error: unknown) => (codeOf(error) === METHOD_NOT_FOUND ? undefined : client.close()),
      )
      .catch(() => undefined)
      .finally(() => (this.healthCheck = undefined));
  }

  private failure(what: string, transport: Connection['transport'] | undefined, error: unknown): SandporchError {
    const late = 'It did not answer in time. Its "timeoutSeconds" sets how long it may take.';
    const cause = transport?.failure ?? (codeOf(error) === TIMED_OUT ? late : messageOf(error));
    const message = `The MCP server ${this.server.name} ${what}. ${this.hideSecrets(cause).slice(0, MESSAGE_CHARS)}`;
    return new SandporchError('failed', message);
  }

  private hideSecrets(text: string): string {
    return this.secrets.reduce((hidden, secret) => hidden.replaceAll(secret, '[hidden]'), text);
  }
}

/** JSON-RPC's and the SDK's codes. */
const METHOD_NOT_FOUND = -32601;
const TIMED_OUT = -32001;

function codeOf(error: unknown): unknown {
  return (error as { code?: unknown } | undefined)?.code;
}

async function listTools(client: Client, timeout: number): Promise<Tool[]> {
  const tools: Tool[] = [];
  let cursor: string | undefined;
  for (let page = 0; page < MOST_PAGES && client.getServerCapabilities()?.tools; page++) {
    const listed = await client.listTools({ cursor }, { timeout });
    tools.push(...listed.tools.slice(0, LIMITS.mcpTools));
    if (!(cursor = listed.nextCursor)) break;
  }
  // Such a tool can only be called as a task that is polled, which Sandporch does not do.
  return tools.filter(({ execution }) => execution?.taskSupport !== 'required').slice(0, LIMITS.mcpTools);
}
