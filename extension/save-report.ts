import { existsSync } from 'node:fs';
import { homedir } from 'node:os';
import { join } from 'node:path';
import * as vscode from 'vscode';

/** Asks where to put a report, writes it there and opens it. */
export async function saveReport(name: string, markdown: string): Promise<void> {
  const file = await vscode.window.showSaveDialog({
    title: 'Save the report',
    defaultUri: vscode.Uri.file(join(downloadsFolder(), `${name}-report.md`)),
    filters: { Markdown: ['md'] },
  });
  if (!file) return;
  await vscode.workspace.fs.writeFile(file, Buffer.from(markdown));
  await vscode.commands.executeCommand('vscode.open', file);
}

export function downloadsFolder(): string {
  const downloads = join(homedir(), 'Downloads');
  return existsSync(downloads) ? downloads : homedir();
}
