import type { Transport } from '@modelcontextprotocol/sdk/shared/transport.js';
import type { JSONRPCMessage } from '@modelcontextprotocol/sdk/types.js';
import { messageOf } from '../protocol/errors';
import type { GuestLink } from '../protocol/guest';
import { LIMITS } from '../protocol/limits';
import type { Channel } from '../protocol/link/channel';
import type { StdioServer } from '../protocol/mcp-servers';
import { startScript } from './start-script';

const KEPT_ERROR_CHARS = 600;

/** A server that runs in the sandbox, and speaks on its standard input and output. */
export class SandboxTransport implements Transport {
  onclose?: () => void;
  onmessage?: (message: JSONRPCMessage) => void;
  /** Why it closed, if it was not asked to. */
  failure?: string;
  private channel?: Channel;
  private isClosed = false;
  private line: Buffer[] = [];
  private lineBytes = 0;

  /** `folder` is relative to the session's. */
  constructor(
    private readonly guest: GuestLink,
    private readonly server: StdioServer,
    private readonly folder: string,
    private readonly isWindows = false,
  ) {}

  async start(): Promise<void> {
    const command = await startScript(this.guest, this.server, this.folder, this.isWindows);
    if (this.isClosed) return;
    const channel = (this.channel = this.guest.openChannel());
    channel.on('data', (chunk: Buffer) => this.read(chunk));
    this.guest.request('process.pipe', { command, channel: channel.id }).then(
      ({ exitCode, errors }) =>
        this.end(`It exited with status ${exitCode}. ${errors.trim().slice(-KEPT_ERROR_CHARS)}`),
      (error: unknown) => this.end(messageOf(error)),
    );
  }

  async send(message: JSONRPCMessage): Promise<void> {
    this.channel?.write(`${JSON.stringify(message)}\n`);
  }

  async close(): Promise<void> {
    this.isClosed = true;
    this.end();
  }

  private end(failure?: string): void {
    const { channel } = this;
    if (!channel) return;
    this.channel = undefined;
    this.failure = failure?.trim();
    channel.destroy();
    this.onclose?.();
  }

  private read(chunk: Buffer): void {
    for (let start = 0, end; start < chunk.length; start = end) {
      end = chunk.indexOf('\n', start) + 1 || chunk.length;
      this.line.push(chunk.subarray(start, end));
      if ((this.lineBytes += end - start) > LIMITS.mcpResultBytes) {
        return this.end(`It sent a message of over ${LIMITS.mcpResultBytes >> 20} MB. Ask it for less.`);
      }
      if (chunk[end - 1] !== 0x0a) return;
      const text = Buffer.concat(this.line.splice(0)).toString();
      this.lineBytes = 0;
      try {
        if (text.startsWith('{')) this.onmessage?.(JSON.parse(text) as JSONRPCMessage);
      } catch {
        // Servers print banners and logs among their messages.
      }
    }
  }
}
