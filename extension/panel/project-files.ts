import { relative } from 'node:path';
import * as vscode from 'vscode';

const MOST_FILES = 30_000;
const NOT_SOURCE = '**/{.git,node_modules,.venv,venv,__pycache__,target,dist}/**';

/** What the message box offers after `@`, relative to the session's folder. */
export async function listProjectFiles(dir: string): Promise<string[]> {
  const found = await vscode.workspace.findFiles(new vscode.RelativePattern(dir, '**'), NOT_SOURCE, MOST_FILES);
  return found.map(({ fsPath }) => relative(dir, fsPath));
}
