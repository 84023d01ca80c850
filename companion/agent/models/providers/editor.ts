import { toFailure } from '../../../protocol/errors';
import type { Params } from '../../../protocol/link/methods';
import { EditorModelPart, type ClientMethods } from '../../../protocol/methods/client';
import { parseJson } from '../../text';
import type { EditorWindow, EditorWindows } from '../../types';
import { ModelError } from '../errors';
import { uncodedKind } from '../transport/refusal';
import type { Access, Model, Prompt, Provider, RawReply } from '../types';

type EditorMessage = Params<ClientMethods, 'editorModel.chat'>['messages'][number];

/** The editor's API has no system role, and wants the results of one reply's calls in one message. */
function encodePrompt({ system, messages }: Prompt): EditorMessage[] {
  const encoded: EditorMessage[] = [{ role: 'user', parts: [{ type: 'text', text: system }] }];
  for (const message of messages) {
    const { text } = message;
    const last = encoded.at(-1);
    if (message.role === 'tool') {
      const result = { type: 'result' as const, id: message.id, text };
      if (last?.role === 'user') last.parts.push(result);
      else encoded.push({ role: 'user', parts: [result] });
    } else {
      const calls = message.role === 'assistant' ? message.calls : [];
      const parts = calls.map(({ id, verb, args }) => ({ type: 'call' as const, id, name: verb, args }));
      encoded.push({ role: message.role, parts: text ? [{ type: 'text', text }, ...parts] : parts });
    }
  }
  return encoded;
}

async function* linesOf(stream: AsyncIterable<string>): AsyncGenerator<string> {
  let rest = '';
  for await (const text of stream) {
    const lines = (rest + text).split('\n');
    rest = lines.pop() ?? '';
    yield* lines;
  }
}

async function chat(
  window: EditorWindow,
  request: Omit<Params<ClientMethods, 'editorModel.chat'>, 'channel'>,
  onText: (text: string) => void,
  signal: AbortSignal,
): Promise<RawReply> {
  const channel = window.openChannel();
  const reply: RawReply = { text: '', calls: [], cutOff: false };
  const read = async (): Promise<boolean> => {
    for await (const line of linesOf(channel.setEncoding('utf8'))) {
      const part = EditorModelPart.parse(parseJson(line));
      if (part.type === 'call') reply.calls.push({ id: part.id, verb: part.name, args: part.args });
      else {
        reply.text += part.text;
        onText(part.text);
      }
    }
    return true;
  };
  const isWhole = read().catch(() => false);
  try {
    // When both fail, the request's error is the one that says why.
    await window.request('editorModel.chat', { ...request, channel: channel.id }, signal);
    if (await isWhole) return reply;
    throw new ModelError('busy', "The editor's reply ended before it was whole.");
  } finally {
    channel.destroy();
  }
}

/** The editor gives most failures only as words. The window's code says which of them are final, and which pass. */
function modelErrorOf(error: unknown): ModelError {
  if (error instanceof ModelError) return error;
  const { code, message } = toFailure(error);
  if (code === 'disconnected') {
    return new ModelError('busy', "The editor's window closed before the reply was whole.", { retryAfterMs: 0 });
  }
  if (uncodedKind([message]) === 'too-long') return new ModelError('too-long', message);
  return new ModelError(code === 'refused' ? 'fatal' : code === 'network' ? 'rate-limited' : 'doubtful', message);
}

async function open({ choice }: Access, editors: EditorWindows, opening: AbortSignal): Promise<Model> {
  /** A window that closes is no failure of the model: the work is done again in the next one. */
  async function inWindow<T>(work: (window: EditorWindow) => Promise<T>, signal: AbortSignal): Promise<T> {
    const window = editors.current() ?? (await editors.wait(signal));
    return work(window).catch((error: unknown) => Promise.reject(modelErrorOf(error)));
  }
  const models = await inWindow((window) => window.request('editorModel.list', {}, opening), opening);
  const model = models.find(({ id }) => id === choice.id);
  if (!model) {
    // A window that has only just opened may not have its models yet.
    throw new ModelError(
      models.length === 0 ? 'busy' : 'doubtful',
      `The editor does not offer ${choice.id}. Sign in to its provider, or choose another.`,
    );
  }
  let hasAnswered = false;
  return {
    traits: {
      contextTokens: Math.min(model.contextTokens, choice.contextTokens ?? Infinity),
      tools: true,
      images: false,
    },
    async reply(prompt, onText, signal) {
      const request = { id: choice.id, messages: encodePrompt(prompt), tools: prompt.tools };
      const reply = await inWindow((window) => chat(window, request, onText, signal), signal);
      hasAnswered ||= reply.text !== '' || reply.calls.length > 0;
      if (hasAnswered) return reply;
      throw new ModelError(
        'doubtful',
        `${choice.id} gave an empty reply. Some of the editor's models answer only in its own chat. Choose another.`,
      );
    },
  };
}

/** The editor's own models, which only a connected window can call. */
export const editor: Provider = {
  open,
  check: () => undefined,
  async list(_env, editors, signal) {
    const models = (await editors.current()?.request('editorModel.list', {}, signal)) ?? [];
    return models.map(({ id, label, source }) => ({ id, label, source }));
  },
};
