// `sandporch mcp`, as a bundle of its own: no other command pays for loading the SDK.
import { Server } from '@modelcontextprotocol/sdk/server/index.js';
import { StdioServerTransport } from '@modelcontextprotocol/sdk/server/stdio.js';
import {
  CallToolRequestSchema,
  type CallToolResult,
  ErrorCode,
  ListToolsRequestSchema,
} from '@modelcontextprotocol/sdk/types.js';
import { messageOf } from '../../protocol/errors';
import { LIMITS } from '../../protocol/limits';
import { VERSION } from '../../protocol/version';
import { limitMessages } from './message-limit';
import { reportingProgress } from './progress';
import type { Toolbox } from './toolbox';

/** Serves the tools on standard input and output, until the client goes. */
export async function serveMcp(toolbox: Toolbox): Promise<void> {
  // The plain server takes JSON Schemas as they are. The verb table has them, and checks the arguments itself.
  const server = new Server(
    { name: 'sandporch', title: 'Sandporch', version: VERSION },
    { capabilities: { tools: { listChanged: true } }, instructions: toolbox.instructions },
  );

  server.setRequestHandler(ListToolsRequestSchema, async () => ({
    tools: (await toolbox.list()).map(({ name, description, parameters, readOnly }) => ({
      name,
      description,
      inputSchema: { ...parameters, type: 'object' as const },
      annotations: { readOnlyHint: readOnly ?? false },
    })),
  }));

  server.setRequestHandler(CallToolRequestSchema, async ({ params }, extra): Promise<CallToolResult> => {
    const { name, arguments: args = {}, _meta: { progressToken } = {} } = params;
    const call = toolbox.call(name, args, extra.signal);
    const stopReporting =
      progressToken !== undefined &&
      reportingProgress(
        (signal) => toolbox.news(args, signal),
        (progress, message) =>
          extra.sendNotification({ method: 'notifications/progress', params: { progressToken, progress, message } }),
      );
    try {
      const { text, image, changesTools } = await call;
      if (changesTools) await server.sendToolListChanged();
      const picture = image ? [{ type: 'image' as const, mimeType: image.mediaType, data: image.base64 }] : [];
      return { content: [{ type: 'text', text }, ...picture] };
    } catch (error) {
      return { content: [{ type: 'text', text: messageOf(error) }], isError: true };
    } finally {
      if (stopReporting) stopReporting();
    }
  });

  const gone = new Promise<void>((resolve) => {
    server.onclose = resolve;
    process.stdin.once('end', resolve).once('close', resolve);
  });
  const messages = limitMessages(LIMITS.mcpMessageBytes, (id) => {
    const message = `The message is over ${LIMITS.mcpMessageBytes >> 20} MB, so nothing was done. Send it in smaller parts.`;
    void transport.send({ jsonrpc: '2.0', id, error: { code: ErrorCode.InvalidRequest, message } });
  });
  const transport: StdioServerTransport = new StdioServerTransport(process.stdin.pipe(messages));
  await server.connect(transport);
  await gone;
  await toolbox.close?.();
}
