// Stand-ins for the makers' services. Each refuses what its maker's schema refuses (see `npm run api-schemas`), and
// what the maker documents beyond it: above all, a history whose reasoning did not come back as it was given.
import { createHash } from 'node:crypto';
import { readFileSync } from 'node:fs';
import type { IncomingHttpHeaders, RequestListener } from 'node:http';
import { text as readText } from 'node:stream/consumers';
import { isDeepStrictEqual } from 'node:util';
import { EventStreamCodec } from '@smithy/eventstream-codec';
import { Ajv, type ValidateFunction } from 'ajv';
import { serve, type Reply } from '../support/model';

export type Api = 'responses' | 'chat' | 'openrouter' | 'messages' | 'gemini' | 'converse';

export interface Received {
  url: string;
  headers: IncomingHttpHeaders;
  body: any;
  text: string;
}

interface Step {
  step: number;
  calls: { id: string; name: string; args: any }[];
  request: Received;
}

interface Service {
  path: RegExp;
  /** The request as its schema describes it. */
  shape?(request: Received): unknown;
  /** Why the request is refused, if it is. */
  refuse(request: Received): string | false | undefined;
  events(step: Step): unknown[];
}

const validators = new Map<Api, ValidateFunction>();

export function schemaProblem(api: Api, request: unknown) {
  if (!validators.has(api)) {
    const schema = JSON.parse(readFileSync(new URL(`schemas/${api}.json`, import.meta.url), 'utf8'));
    validators.set(api, new Ajv({ strict: false, inlineRefs: false, code: { optimize: false } }).compile(schema));
  }
  const validate = validators.get(api)!;
  if (validate(request)) return undefined;
  const [deepest] = validate.errors!.sort((one, other) => other.instancePath.length - one.instancePath.length);
  return `${deepest!.instancePath} ${deepest!.message} ${JSON.stringify(deepest!.params)}`;
}

const stepOf = (id: string) => Number(/\d+/.exec(id)?.[0]);
const halves = (text: string) => [text.slice(0, text.length >> 1), text.slice(text.length >> 1)];

const responses: Service = {
  path: /\/responses$/,
  refuse({ body: { input, tools = [], store } }) {
    if (store !== false) return 'This organisation has zero data retention.';
    if (tools.some((tool: any) => tool.strict !== false))
      return 'A strict schema must list every property as required.';
    const isBare = (item: any, at: number) =>
      item.call_id?.endsWith('_0') &&
      item.type === 'function_call' &&
      input[at - 2]?.encrypted_content !== `sealed-${stepOf(item.call_id)}`;
    if (input.some(isBare)) return "An item was provided without its required 'reasoning' item.";
    return input.some((item: any) => item.role === 'assistant' && item.phase !== 'commentary') && 'A phase is lost.';
  },
  events({ step, calls }) {
    const items: any[] = [
      { type: 'reasoning', id: `rs_${step}`, summary: [], encrypted_content: `sealed-${step}` },
      { type: 'message', id: `msg_${step}`, role: 'assistant', phase: 'commentary', status: 'completed', content: [] },
      ...calls.map(({ id, name, args }) => ({
        ...{ type: 'function_call', id: `fc_${id}`, call_id: id, status: 'completed' },
        ...{ name, arguments: JSON.stringify(args) },
      })),
    ];
    const usage = { input_tokens: 1000, input_tokens_details: { cached_tokens: 900 }, output_tokens: 20 };
    return [
      { type: 'response.created', response: { id: 'resp', created_at: 1, model: 'm', error: null } },
      ...items.flatMap((item, output_index) => [
        { type: 'response.output_item.added', output_index, item: { ...item, encrypted_content: null } },
        ...(item.role ? [{ type: 'response.output_text.delta', item_id: item.id, output_index, delta: 'On it.' }] : []),
        { type: 'response.output_item.done', output_index, item },
      ]),
      { type: 'response.completed', response: { usage, error: null } },
    ];
  },
};

const chatEvents = ({ calls }: Step, ...reasoning: object[]) => [
  ...[
    ...reasoning,
    { content: 'On it.' },
    ...calls.flatMap(({ id, name, args }, index) => [
      { tool_calls: [{ index, id, type: 'function', function: { name, arguments: '' } }] },
      ...halves(JSON.stringify(args)).map((piece) => ({ tool_calls: [{ index, function: { arguments: piece } }] })),
    ]),
  ].map((delta) => ({ choices: [{ index: 0, delta, finish_reason: null }] })),
  { choices: [{ index: 0, delta: {}, finish_reason: 'tool_calls' }] },
  { choices: [], usage: { prompt_tokens: 1000, completion_tokens: 20, prompt_tokens_details: { cached_tokens: 900 } } },
  '[DONE]',
];

const chat: Service = {
  path: /\/chat\/completions$/,
  refuse: ({ body: { model, tools } }) =>
    model.startsWith('gpt-5.6') &&
    tools &&
    `Function tools with reasoning_effort are not supported for ${model} in /v1/chat/completions. To use function tools, use /v1/responses or set reasoning_effort to 'none'.`,
  events: chatEvents,
};

const detailsOf = (step: number) => [
  { type: 'reasoning.text', text: 'Let me see.', signature: `signed-${step}`, format: 'anthropic-claude-v1', index: 0 },
  { type: 'reasoning.encrypted', data: `sealed-${step}`, id: `call_${step}_0`, format: 'google-gemini-v1', index: 1 },
];

const openrouter: Service = {
  path: /\/chat\/completions$/,
  refuse: ({ body: { messages } }) =>
    messages.some(
      (one: any) =>
        one.tool_calls && !isDeepStrictEqual(one.reasoning_details, detailsOf(stepOf(one.tool_calls[0].id))),
    ) && 'Function call is missing a thought_signature.',
  events(step) {
    const [{ text, signature, ...block }, sealed] = detailsOf(step.step) as any[];
    const pieces = halves(text).map((piece) => ({ reasoning: piece, reasoning_details: [{ ...block, text: piece }] }));
    return chatEvents(step, ...pieces, { reasoning_details: [{ ...block, signature }, sealed] });
  },
};

/** From Claude 5.1 a signature covers the system prompt, the tools and every earlier message. */
function boundTo({ system, tools }: any, messages: unknown[]) {
  const text = JSON.stringify([system, tools, messages], (name, value) =>
    name === 'cache_control' ? undefined : value,
  );
  return createHash('sha256').update(text).digest('hex');
}

function refuseThinking(model: string, { thinking, max_tokens }: any, betas: unknown) {
  const isAdaptiveOnly = /claude-[a-z]+-(4-[78]|5)/.test(model);
  if (thinking?.type === 'enabled' && isAdaptiveOnly) return '"thinking.type.enabled" is not supported for this model.';
  if (thinking?.type === 'adaptive' && /-4-[15]/.test(model)) return 'adaptive thinking is not supported on this model';
  if (thinking?.budget_tokens >= max_tokens) return '`max_tokens` must be greater than `thinking.budget_tokens`.';
  const isKnown = /-5-[1-9]/.test(model) && String(betas).includes('thinking-binding-controls-2026-08-01');
  return thinking?.block_binding && !isKnown && 'thinking.adaptive.block_binding: Extra inputs are not permitted';
}

const messages: Service = {
  path: /\/messages$|\/publishers\/anthropic\/models\/[^/]+:streamRawPredict$/,
  shape({ url, body }) {
    const { anthropic_version, ...rest } = body;
    const isVertex = url.includes('RawPredict');
    return isVertex ? anthropic_version === 'vertex-2023-10-16' && !body.model && { ...rest, model: url } : body;
  },
  refuse({ url, body, headers, text }) {
    const model = body.model ?? url;
    if (text.split('"cache_control"').length > 5) return 'A maximum of 4 blocks with cache_control may be provided.';
    for (const [at, { role, content }] of body.messages.entries()) {
      if (role !== 'assistant') continue;
      if (content[0].type !== 'thinking' || content[1].data !== 'sealed') return 'Expected `thinking` blocks as given.';
      const isStale = /-5-[1-9]/.test(model) && content[0].signature !== boundTo(body, body.messages.slice(0, at));
      if (isStale && body.thinking?.block_binding?.prefix_mismatch_behavior !== 'drop_block')
        return 'Invalid `signature` in `thinking` block. The block is bound to a different conversation.';
    }
    return refuseThinking(model, body, headers['anthropic-beta']);
  },
  events({ calls, request: { body } }) {
    const usage = { input_tokens: 10, cache_read_input_tokens: 900, cache_creation_input_tokens: 90, output_tokens: 1 };
    const blocks: [object, ...object[]][] = [
      // Current models leave the text out, and send only the signature.
      [
        { type: 'thinking', thinking: '' },
        { type: 'signature_delta', signature: boundTo(body, body.messages) },
      ],
      [{ type: 'redacted_thinking', data: 'sealed' }],
      [
        { type: 'text', text: '' },
        { type: 'text_delta', text: 'On it.' },
      ],
      ...calls.map(({ id, name, args }): [object, ...object[]] => [
        { type: 'tool_use', id, name, input: {} },
        ...halves(JSON.stringify(args)).map((partial_json) => ({ type: 'input_json_delta', partial_json })),
      ]),
    ];
    return [
      { type: 'message_start', message: { id: 'm', model: 'claude', role: 'assistant', usage } },
      { type: 'ping' },
      ...blocks.flatMap(([content_block, ...deltas], index) => [
        { type: 'content_block_start', index, content_block },
        ...deltas.map((delta) => ({ type: 'content_block_delta', index, delta })),
        { type: 'content_block_stop', index },
      ]),
      { type: 'message_delta', delta: { stop_reason: 'tool_use' }, usage: { output_tokens: 20 } },
      { type: 'message_stop' },
    ];
  },
};

const gemini: Service = {
  path: /\/models\/[^/]+:streamGenerateContent\?alt=sse$/,
  refuse({ url, body: { contents, tools = [], generationConfig }, text }) {
    const { thinkingBudget, thinkingLevel } = generationConfig?.thinkingConfig ?? {};
    if (url.includes('gemini-2.5') && thinkingLevel) return 'Thinking level is not supported for this model.';
    if (url.includes('2.5-pro') && thinkingBudget === 0) return 'Budget 0 is invalid.';
    if (url.includes('/publishers/') && /"function(Call|Response)":\{"id"/.test(text)) return 'Unknown name "id".';
    if (JSON.stringify(tools).includes('"properties":{}')) return 'properties: should be non-empty for OBJECT type';
    const firstCalls = contents.flatMap(({ parts }: any) => parts.find((part: any) => part.functionCall) ?? []);
    return (
      firstCalls.some((part: any) => !part.thoughtSignature?.startsWith('signed')) && 'Missing a thought_signature.'
    );
  },
  events({ step, calls }) {
    const parts = calls.map(({ name, args }, index) => ({
      functionCall: { name, args },
      thoughtSignature: index === 0 ? `signed-${step}` : undefined,
    }));
    const usageMetadata = {
      promptTokenCount: 1000,
      cachedContentTokenCount: 900,
      candidatesTokenCount: 5,
      thoughtsTokenCount: 15,
    };
    return [
      { candidates: [{ content: { role: 'model', parts: [{ text: 'On it.' }] } }] },
      { candidates: [{ content: { role: 'model', parts }, finishReason: 'STOP' }], usageMetadata },
    ];
  },
};

const converse: Service = {
  path: /\/model\/[^/]+\/converse-stream$/,
  refuse({ url, body, text }) {
    const isClaude = url.includes('claude');
    if (!isClaude && text.includes('cachePoint')) return 'This model does not support prompt caching.';
    if (body.messages.some(({ role }: any, at: number) => role !== (at % 2 ? 'assistant' : 'user')))
      return 'Roles must alternate.';
    const replies = body.messages.filter(({ role }: any) => role === 'assistant');
    if (
      isClaude &&
      replies.some(({ content }: any) => content[0].reasoningContent?.reasoningText.signature !== 'signed')
    )
      return 'Expected `thinking`, but found `text`.';
    const fields = { ...body.additionalModelRequestFields, max_tokens: body.inferenceConfig?.maxTokens };
    return refuseThinking(url, fields, fields.anthropic_beta);
  },
  events({ calls }) {
    const blocks: [start: object | undefined, ...object[]][] = [
      [undefined, { reasoningContent: { signature: 'signed' } }],
      [undefined, { text: 'On it.' }],
      ...calls.map(({ id, name, args }): [object, ...object[]] => [
        { toolUse: { toolUseId: id, name } },
        ...halves(JSON.stringify(args)).map((input) => ({ toolUse: { input } })),
      ]),
    ];
    return [
      { messageStart: { role: 'assistant' } },
      ...blocks.flatMap(([start, ...deltas], contentBlockIndex) => [
        ...(start ? [{ contentBlockStart: { contentBlockIndex, start } }] : []),
        ...deltas.map((delta) => ({ contentBlockDelta: { contentBlockIndex, delta } })),
        { contentBlockStop: { contentBlockIndex } },
      ]),
      { messageStop: { stopReason: 'tool_use' } },
      { metadata: { usage: { inputTokens: 100, cacheReadInputTokens: 900, outputTokens: 20, totalTokens: 1020 } } },
    ];
  },
};

const SERVICES: Record<Api, Service> = { responses, chat, openrouter, messages, gemini, converse };

const codec = new EventStreamCodec(
  (bytes) => Buffer.from(bytes).toString(),
  (text) => Buffer.from(text),
);

function frame(api: Api, event: any) {
  if (api !== 'converse') {
    return `${event.type ? `event: ${event.type}\n` : ''}data: ${event === '[DONE]' ? event : JSON.stringify(event)}\n\n`;
  }
  const [name, payload] = Object.entries(event)[0]!;
  const kind = name.endsWith('Exception') ? 'exception' : 'event';
  const header = (value: string) => ({ type: 'string' as const, value });
  const headers = { ':message-type': header(kind), [`:${kind}-type`]: header(name) };
  return codec.encode({ headers, body: Buffer.from(JSON.stringify(payload)) });
}

/** `edit` changes the events of that reply before they are sent. */
export type ServiceReply = Reply & { edit?(events: unknown[]): unknown[] };

/** A listener that gives one reply to each request that it accepts. */
export function serviceOf(api: Api, replies: ServiceReply[]) {
  const service = SERVICES[api];
  const requests: Received[] = [];
  let used = 0;
  const listener: RequestListener = async (incoming, response) => {
    const text = await readText(incoming);
    const request = { url: incoming.url!, headers: incoming.headers, body: JSON.parse(text), text };
    const problem = service.path.test(request.url)
      ? (schemaProblem(api, service.shape?.(request) ?? request.body) ?? service.refuse(request))
      : `There is no ${request.url}.`;
    if (problem) {
      const error = { type: 'invalid_request_error', message: problem };
      return void response.writeHead(400, { 'content-type': 'application/json' }).end(JSON.stringify({ error }));
    }
    const step = requests.push(request);
    const { calls = [], edit = (events: unknown[]) => events } = text.includes('You summarise')
      ? {}
      : (replies[used++] ?? {});
    const named = calls.map(([name, args], index) => ({ id: `call_${step}_${index}`, name, args }));
    response.writeHead(200, {
      'content-type': api === 'converse' ? 'application/vnd.amazon.eventstream' : 'text/event-stream',
    });
    for (const event of edit(service.events({ step, calls: named, request }))) response.write(frame(api, event));
    response.end();
  };
  return { listener, requests };
}

export async function startService(api: Api, replies: ServiceReply[]) {
  const { listener, requests } = serviceOf(api, replies);
  return { address: await serve(listener), requests };
}
