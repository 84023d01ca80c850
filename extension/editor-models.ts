import { pipeline } from 'node:stream/promises';
import * as vscode from 'vscode';
import { messageOf, SandporchError, type ErrorCode } from '../companion/protocol/errors';
import type { Call, Params, Result } from '../companion/protocol/link/methods';
import type { ClientMethods, EditorModelPart } from '../companion/protocol/methods/client';

type Chat = Params<ClientMethods, 'editorModel.chat'>;

const idOf = ({ vendor, id }: vscode.LanguageModelChat): string => `editor/${vendor}/${id}`;

/** Copilot Chat lists these for its own model picker, and a request to one gets an empty reply. */
const PICKER_ONLY_VENDORS = ['claude-code', 'copilotcli'];

async function modelsThatAnswer(): Promise<vscode.LanguageModelChat[]> {
  const models = await vscode.lm.selectChatModels();
  return models.filter(({ vendor, maxInputTokens }) => maxInputTokens >= 1 && !PICKER_ONLY_VENDORS.includes(vendor));
}

export async function listEditorModels(): Promise<Result<ClientMethods, 'editorModel.list'>> {
  return (await modelsThatAnswer()).map((model) => ({
    id: idOf(model),
    label: model.name,
    source: `the editor (${model.vendor})`,
    contextTokens: Math.floor(model.maxInputTokens),
  }));
}

/** Serves one reply of one of the editor's own models to the companion. */
export async function chatWithEditorModel(chat: Chat, call: Call): Promise<Record<string, never>> {
  const channel = call.acceptChannel(chat.channel);
  const cancellation = new vscode.CancellationTokenSource();
  call.signal.addEventListener('abort', () => cancellation.cancel());
  try {
    const model = (await modelsThatAnswer()).find((candidate) => idOf(candidate) === chat.id);
    if (!model) throw new Error('it is not on offer in this window. Sign in to its provider, or choose another model.');
    const tools = chat.tools.map(({ name, description, parameters }) => ({
      name,
      description,
      inputSchema: parameters,
    }));
    const options = { tools, justification: 'Sandporch uses it to work on the task that you started.' };
    const response = await model.sendRequest(chat.messages.map(toEditorMessage), options, cancellation.token);
    await pipeline(linesOf(response), channel);
    return {};
  } catch (error) {
    channel.destroy();
    if (call.signal.aborted) throw new SandporchError('cancelled', 'Cancelled.');
    throw new SandporchError(codeOf(error), `The editor's model ${chat.id} did not answer: ${messageOf(error)}`);
  } finally {
    cancellation.dispose();
  }
}

/** `network` marks a rate limit, which is retried, and `refused` is not. The editor gives an error a code, and Copilot a name. */
function codeOf(error: unknown): ErrorCode {
  const { name, code } = Object(error) as Partial<vscode.LanguageModelError>;
  if (name === 'ChatRateLimited' || code === 'Blocked') return 'network';
  return name === 'ChatQuotaExceeded' || code === 'NoPermissions' || code === 'NotFound' ? 'refused' : 'model';
}

function toEditorMessage({ role, parts }: Chat['messages'][number]): vscode.LanguageModelChatMessage {
  const { User, Assistant } = vscode.LanguageModelChatMessageRole;
  const content = parts.map((part) => {
    if (part.type === 'call') return new vscode.LanguageModelToolCallPart(part.id, part.name, Object(part.args));
    const text = new vscode.LanguageModelTextPart(part.text);
    return part.type === 'text' ? text : new vscode.LanguageModelToolResultPart(part.id, [text]);
  });
  return new vscode.LanguageModelChatMessage(role === 'user' ? User : Assistant, content);
}

async function* linesOf(response: vscode.LanguageModelChatResponse): AsyncGenerator<string> {
  const line = (part: EditorModelPart): string => `${JSON.stringify(part)}\n`;
  for await (const part of response.stream) {
    if (part instanceof vscode.LanguageModelTextPart) yield line({ type: 'text', text: part.value });
    if (part instanceof vscode.LanguageModelToolCallPart) {
      yield line({ type: 'call', id: part.callId, name: part.name, args: part.input });
    }
  }
}
