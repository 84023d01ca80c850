// Offers one model through the editor's own API, in a folder that has a script for it beside it.
import { appendFileSync, existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import * as vscode from 'vscode';

export function activate() {
  const folder = vscode.workspace.workspaceFolders?.[0]?.uri.fsPath;
  const script = folder && join(folder, '../editor-model.json');
  if (!script || !existsSync(script)) return;
  const model = { id: 'scripted', name: 'Scripted', family: 'scripted', version: '1' };
  const sizes = { maxInputTokens: 64_000, maxOutputTokens: 4000, capabilities: { toolCalling: true } };
  // As Copilot Chat registers it: for its own picker, with nothing behind it.
  vscode.lm.registerLanguageModelChatProvider('claude-code', {
    provideLanguageModelChatInformation: () => [{ ...model, ...sizes, name: 'Silent' }],
    provideTokenCount: async () => 1,
    provideLanguageModelChatResponse: async () => undefined,
  });
  vscode.lm.registerLanguageModelChatProvider('test', {
    provideLanguageModelChatInformation: () => [
      { ...model, ...sizes, id: 'empty', name: 'Silent too', maxInputTokens: 0 },
      { ...model, ...sizes },
    ],
    provideTokenCount: async () => 1,
    async provideLanguageModelChatResponse(_model, messages, { tools }, progress) {
      const parts = messages.flatMap(({ content }) => content);
      const results = parts.filter((part) => part instanceof vscode.LanguageModelToolResultPart);
      const seen = { tools: tools.map(({ name }) => name), results: results.map(({ content }) => content[0].value) };
      appendFileSync(`${script}.log`, `${JSON.stringify(seen)}\n`);
      const step = messages.filter(({ role }) => role === vscode.LanguageModelChatMessageRole.Assistant).length;
      const { text, calls = [] } = JSON.parse(readFileSync(script, 'utf8'))[step] ?? { text: 'The script has ended.' };
      if (text) progress.report(new vscode.LanguageModelTextPart(text));
      for (const [index, [verb, args]] of calls.entries()) {
        progress.report(new vscode.LanguageModelToolCallPart(`call_${step}_${index}`, verb, args));
      }
    },
  });
}
