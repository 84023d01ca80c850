import * as vscode from 'vscode';
import { listBranches, resolve } from '../repository';
import { excerpt } from '../text';
import type { Draft } from './draft';
import type { Field } from './field';

const YOUR_FILES = { label: '$(edit) Your files', description: 'as they are now, with uncommitted work' };
const OTHER = { label: '$(git-commit) Tag or commit…' };

/** The start dialog's line for what the session starts from. */
export function baseField(draft: Draft): Field | undefined {
  const { dir, project, base } = draft.place;
  if (dir === undefined || project !== undefined || draft.place.source?.kind === 'pr') return undefined;
  return {
    label: '$(git-branch) Start from',
    description: base?.replace(/^refs\/(heads|remotes)\//, '') ?? 'your files',
    async change() {
      const picked = await pickBase(dir);
      if (picked) draft.place = { ...draft.place, base: picked.revision };
    },
  };
}

/** Undefined if the user backed out. */
async function pickBase(dir: string): Promise<{ revision?: string } | undefined> {
  const branches = await listBranches(dir).catch(() => []);
  const items: (vscode.QuickPickItem & { revision?: string })[] = branches.map(({ ref, name, subject }) => ({
    label: `$(git-branch) ${name}`,
    description: excerpt(subject, 100),
    revision: ref,
  }));
  const picked = await vscode.window.showQuickPick<(typeof items)[number]>([YOUR_FILES, OTHER, ...items], {
    title: 'Start from',
  });
  if (picked !== OTHER) return picked;
  const typed = await vscode.window.showInputBox({
    title: 'The tag or commit to start from',
    validateInput: async (text) =>
      (await resolve(dir, `${text.trim()}^{commit}`)) ? undefined : 'The repository has no such tag or commit.',
  });
  return typed === undefined ? undefined : { revision: typed.trim() };
}
