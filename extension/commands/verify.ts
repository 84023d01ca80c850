import * as vscode from 'vscode';
import { type Subject, VerificationPanel } from '../panel/verification-panel';
import { listBranches } from '../repository';
import { settleSettings } from '../start/dialog';
import { Draft } from '../start/draft';
import { excerpt, withoutLinks } from '../text';
import { notify } from '../notify';
import { type Commands } from './command';
import { requireTrust } from '../trust';

export const verifyCommands: Commands = {
  /** Proves the user's own branch or uncommitted work. It shares the start dialog's check, sandbox and approvals. */
  async verify(services) {
    requireTrust();
    const folders = vscode.workspace.workspaceFolders ?? [];
    if (folders.length === 0) return notify('info', 'Open the folder that holds the work first.');
    const dir = (folders.length > 1 ? await vscode.window.showWorkspaceFolderPick() : folders[0])?.uri.fsPath;
    if (dir === undefined) return;
    const draft = new Draft(services, { dir });
    const [{ root }, subject] = await Promise.all([draft.inspectProject(), pickSubject(dir)]);
    if (!subject || !(await settleSettings(draft))) return;
    // Settings that were just approved may bring checks.
    if (draft.pending) await draft.inspectProject();
    if (!(await confirmCheck(draft))) return;
    await draft.remember();
    const { sandbox, image, checks } = draft.options;
    await VerificationPanel.prove(services, { root, dir, subject, options: { sandbox, image, checks } });
  },
};

async function pickSubject(dir: string): Promise<Subject | undefined> {
  // Outside a repository, the companion says what is wrong.
  const branches = await listBranches(dir).catch(() => []);
  const items: (vscode.QuickPickItem & { subject?: Subject })[] = [
    {
      label: '$(edit) Uncommitted work',
      description: 'against your last commit',
      subject: { name: 'Uncommitted work', base: 'HEAD' },
    },
    { label: 'against where each left the main branch', kind: vscode.QuickPickItemKind.Separator },
    ...branches.map(({ ref, name, subject, isCurrent }) => ({
      label: `$(git-branch) ${name}`,
      description: `${isCurrent ? '(current) ' : ''}${excerpt(subject, 100)}`,
      subject: { name, revision: ref },
    })),
  ];
  return (await vscode.window.showQuickPick(items, { title: 'What should Sandporch verify?' }))?.subject;
}

/** False if the user backed out. */
async function confirmCheck(draft: Draft): Promise<boolean> {
  const fixed = draft.settings.checks ?? [];
  const beside = fixed.length > 0 ? ` These run too, from the settings: ${excerpt(fixed.join(', '), 200)}.` : '';
  const proposed = draft.check ?? (fixed.length > 0 ? undefined : draft.suggestedCheck);
  const typed = await vscode.window.showInputBox({
    title: 'The check to run',
    prompt: withoutLinks(`Sandporch runs it on the old code and on the new, in clean sandboxes.${beside}`),
    value: proposed,
    ignoreFocusOut: true,
    validateInput: (text) => (text.trim() || fixed.length > 0 ? undefined : 'Name the command that runs the tests.'),
  });
  if (typed === undefined) return false;
  if (typed.trim() !== (draft.check ?? '')) draft.choices.check = typed.trim();
  return true;
}
