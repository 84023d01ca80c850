import { basename, relative } from 'node:path';
import * as vscode from 'vscode';
import { countOf } from '../../companion/protocol/report-text';
import { excerpt, fenced, someOf } from '../text';

const MOST_SELECTED_CHARS = 20_000;
const MOST_SELECTIONS = 50;
const MOST_LISTED = 200;

/** What the user pointed at when they started: a selection, problems or files. */
export interface Attachment {
  label: string;
  /** It follows the task. */
  text: string;
  files: vscode.Uri[];
  /** The text only names the files, so it is no use without them. */
  isFileList?: boolean;
}

/** The workspace folder that holds a file. */
export function folderOf(uri: vscode.Uri | undefined): string | undefined {
  return uri && vscode.workspace.getWorkspaceFolder(uri)?.uri.fsPath;
}

export function pathOf(uri: vscode.Uri): string {
  const folder = folderOf(uri);
  return folder === undefined ? basename(uri.fsPath) : relative(folder, uri.fsPath) || '.';
}

export function aboutSelection({ document, selections }: vscode.TextEditor): Attachment {
  const parts = selections
    .filter(({ isEmpty }) => !isEmpty)
    .sort((a, b) => a.start.compareTo(b.start))
    .map((selection) => {
      const { start, end } = selection;
      const last = end.character === 0 ? end.line : end.line + 1;
      const lines = `${start.line + 1}${last > start.line + 1 ? `-${last}` : ''}`;
      const code = document.getText(selection).trimEnd();
      const shown = code.length > MOST_SELECTED_CHARS ? `${code.slice(0, MOST_SELECTED_CHARS)}\n…` : code;
      return { lines, text: `This is about ${pathOf(document.uri)}:${lines}:\n${fenced(shown, document.languageId)}` };
    });
  if (parts.length === 0) return aboutFiles([document.uri]);
  const label = `${pathOf(document.uri)}:${excerpt(parts.map(({ lines }) => lines).join(', '), 80)}`;
  return {
    label,
    text: someOf(
      parts.map(({ text }) => text),
      MOST_SELECTIONS,
    ),
    files: [document.uri],
  };
}

export function aboutFiles(files: vscode.Uri[]): Attachment {
  const paths = files.map(pathOf);
  const label = paths.length === 1 ? paths[0]! : countOf(paths.length, 'file');
  return { label, text: `This is about:\n${listOf(paths)}`, files, isFileList: true };
}

export function aboutProblems(uri: vscode.Uri, problems: readonly vscode.Diagnostic[]): Attachment {
  const lines = problems.map(({ range: { start }, message, source }) => {
    const from = source ? ` (${source})` : '';
    return `${pathOf(uri)}:${start.line + 1}:${start.character + 1}: ${excerpt(message, 2000)}${from}`;
  });
  const label = lines.length === 1 ? excerpt(lines[0]!, 80) : `${lines.length} problems in ${pathOf(uri)}`;
  return { label, text: `The editor reports:\n${listOf(lines)}`, files: [uri] };
}

function listOf(lines: string[]): string {
  return someOf(
    lines.map((line) => `- ${line}`),
    MOST_LISTED,
  );
}
