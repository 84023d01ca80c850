import { once } from 'node:events';
import { createServer, type IncomingHttpHeaders, type RequestListener, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { json } from 'node:stream/consumers';
import type { ModelChoice } from '../../companion/protocol/shapes';
import { afterThisTest } from './folders';

export interface Reply {
  text?: string | null;
  calls?: [verb: string, args?: unknown][];
  /** Calls whose arguments are sent exactly as given. An `id` of null is left out. */
  rawCalls?: { name: string; arguments: string; id?: string | null }[];
  finishReason?: string;
  /** Null leaves the usage block out. */
  usage?: Record<string, unknown> | null;
  /** Answers with this HTTP error instead. */
  error?: { status: number; message?: string; headers?: Record<string, string> };
  /** After the text and calls: `drop` breaks the connection, `end` closes it cleanly, `hang` sends no more. */
  cut?: 'drop' | 'end' | 'hang';
  /** The text is streamed at once, and the rest when this resolves. */
  hold?: Promise<unknown>;
  /** One JSON body rather than a stream. */
  whole?: boolean;
}

export interface ModelRequest {
  model: string;
  messages: { role: string; content: any; tool_calls?: any[]; tool_call_id?: string }[];
  tools?: { function: { name: string; description: string; parameters: any } }[];
  headers: IncomingHttpHeaders;
}

export type ScriptedReply = Reply | ((request: ModelRequest) => Reply | Promise<Reply>);

/** An HTTP server on loopback. Resolves with its address. */
export async function serve(listener: RequestListener, defer = afterThisTest) {
  const server = createServer(listener).listen(0, '127.0.0.1');
  await once(server, 'listening');
  defer(() => new Promise((resolve) => server.close(resolve).closeAllConnections()));
  return `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
}

/**
 * A Chat Completions server that gives one reply a request, in order. Past the end it only talks, so the agent
 * stalls. A single function answers every request. A request for a summary takes no reply from the script.
 */
export async function scriptedModel(replies: ScriptedReply[] | Exclude<ScriptedReply, Reply>, defer = afterThisTest) {
  const requests: ModelRequest[] = [];
  const summaries: ModelRequest[] = [];
  const address = await serve(async (incoming, response) => {
    if (!incoming.url?.endsWith('/chat/completions')) return void response.writeHead(404).end();
    const body = await json(incoming).catch(() => undefined);
    if (!body) return void response.destroy();
    const request = { ...(body as ModelRequest), headers: incoming.headers };
    if (String(request.messages[0]?.content).startsWith('You summarise'))
      return send(response, { text: `Notes, edition ${summaries.push(request)}.` }, 0);
    const step = requests.push(request);
    const next = Array.isArray(replies) ? (replies[step - 1] ?? { text: 'The script has ended.' }) : replies;
    await send(response, typeof next === 'function' ? await next(request) : next, step);
  }, defer);
  const baseUrl = `${address}/v1`;
  const model: ModelChoice = { id: 'openai/scripted', baseUrl };
  return { model, baseUrl, requests, summaries };
}

async function send(response: ServerResponse, reply: Reply, step: number) {
  if (reply.error) {
    const { status, message = 'Scripted failure.', headers } = reply.error;
    response.writeHead(status, { 'content-type': 'application/json', ...headers });
    return void response.end(JSON.stringify({ error: { message } }));
  }
  const raw: NonNullable<Reply['rawCalls']> = [
    ...(reply.calls ?? []).map(([name, args = {}]) => ({ name, arguments: JSON.stringify(args) })),
    ...(reply.rawCalls ?? []),
  ];
  const calls = raw.map(({ id, ...call }, index) => ({
    index,
    id: id === null ? undefined : (id ?? `call_${step}_${index}`),
    type: 'function',
    function: call,
  }));
  const finish_reason = reply.finishReason ?? (calls.length > 0 ? 'tool_calls' : 'stop');
  const usage = reply.usage === null ? undefined : (reply.usage ?? { prompt_tokens: 100, completion_tokens: 10 });
  if (reply.whole) {
    const message = { role: 'assistant', content: reply.text ?? null, tool_calls: calls };
    response.writeHead(200, { 'content-type': 'application/json' });
    return void response.end(JSON.stringify({ choices: [{ index: 0, message, finish_reason }], usage }));
  }

  const frame = (data: unknown) => response.write(`data: ${JSON.stringify(data)}\n\n`);
  const delta = (part: unknown) => frame({ choices: [{ index: 0, delta: part }] });
  response.writeHead(200, { 'content-type': 'text/event-stream' });
  delta({ role: 'assistant' });
  for (const content of reply.text?.match(/[^]{1,40}/gu) ?? []) delta({ content });
  if (reply.hold) await reply.hold;
  for (const call of calls) delta({ tool_calls: [call] });
  if (reply.cut === 'hang') return;
  if (reply.cut === 'end') return void response.end();
  if (reply.cut === 'drop') return void response.write('\n', () => response.destroy());
  frame({ choices: [{ index: 0, delta: {}, finish_reason }], usage });
  response.end('data: [DONE]\n\n');
}
