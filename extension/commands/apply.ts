import { realpath } from 'node:fs/promises';
import { basename, dirname, join } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import * as vscode from 'vscode';
import { foldPath } from '../../companion/protocol/files/paths';
import type { SessionStatus } from '../../companion/protocol/methods/session';
import { countOf } from '../../companion/protocol/report-text';
import type { Warning } from '../../companion/protocol/shapes';
import { inEditorWords } from '../editor-words';
import { type Buttons, confirm, notify, whileShowing } from '../notify';
import type { Services } from '../services';
import { isHere } from '../sessions';
import { someOf } from '../text';
import { requireTrust } from '../trust';

const { executeCommand } = vscode.commands;

interface Outcome {
  files: string[];
  conflicts: string[];
  warnings: Warning[];
}

/** Asks first about unsaved edits, risky files and conflicts. `again` also restores what the user removed after an apply. */
export async function apply(
  services: Services,
  status: SessionStatus,
  choice: { files?: string[]; again?: boolean } = {},
): Promise<void> {
  const { companion, keys } = services;
  requireTrust();
  const { session, name, root } = status;
  const asked = { session, ...choice, env: await keys.environment() };
  const dryRun = (): Promise<Outcome> =>
    whileShowing('Applying', companion.request('work.apply', { ...asked, markers: true, dryRun: true }));
  const plan = await planWithEditsSaved(root, 'Save and Apply', dryRun);
  if (!plan) return;
  const next: Buttons = isHere(status)
    ? { 'Show Source Control': () => executeCommand('workbench.view.scm') }
    : { 'Open Folder': () => executeCommand('vscode.openFolder', vscode.Uri.file(root), { forceNewWindow: true }) };
  if (plan.files.length + plan.conflicts.length === 0) {
    const takenOut = plan.warnings.find(({ code }) => code === 'taken-out');
    if (!takenOut)
      return notify('info', `There is nothing to apply: ${basename(root)} already has the work of ${name}.`, next);
    return notify('warning', `There is nothing new to apply. ${takenOut.message}`, {
      'Apply Again': () => apply(services, status, { files: takenOut.files, again: true }),
    });
  }

  const dangers = plan.warnings.filter(isDanger);
  if (dangers.length > 0) {
    const detail = someOf(dangers.map(({ message }) => message));
    const answer = await confirm('Some of these files can run code on your machine.', detail, 'Review', 'Apply Anyway');
    if (answer === 'Review') await executeCommand('sandporch.review', { session });
    if (answer !== 'Apply Anyway') return;
  }
  const markers = plan.conflicts.length > 0;
  if (markers) {
    const causes = plan.warnings.filter(isCause);
    const isOwnEdit = plan.conflicts.some((path) => !causes.some(({ files }) => files?.includes(path)));
    const text = isOwnEdit ? `Your own edits conflict with ${name}.` : `Some of your files conflict with ${name}.`;
    const detail = [
      'Nothing has been changed.',
      someOf(plan.conflicts),
      ...causes.map(({ message }) => inEditorWords(message).text),
    ];
    if (!(await confirm(text, detail.join('\n\n'), 'Apply with Conflict Markers'))) return;
  }

  // The agent may have gone on working while a dialog was open, and the answer was only for what that showed.
  if ((dangers.length > 0 || markers) && !isDeepStrictEqual(await dryRun(), plan))
    return apply(services, status, choice);

  const done = await whileShowing('Applying', companion.request('work.apply', { ...asked, markers }));
  const { seq } = done;
  const undo: Buttons = seq === undefined ? {} : { Undo: () => undoApply(services, status, seq) };
  await announce(`Applied ${countOf(done.files.length, 'file')} to ${basename(root)}.`, root, done, {
    ...undo,
    ...next,
  });
}

/** With `seq`, only the apply of that number: an old notification's button must not undo a later one. */
export async function undoApply(
  { companion }: Services,
  { session, root }: SessionStatus,
  seq?: number,
): Promise<void> {
  requireTrust();
  const undo = (how: { markers: boolean; dryRun?: boolean }): Promise<Outcome> =>
    whileShowing('Undoing', companion.request('work.undoApply', { session, seq, ...how }));
  const plan = await planWithEditsSaved(root, 'Save and Undo', () => undo({ markers: true, dryRun: true }));
  if (!plan) return;
  const markers = plan.conflicts.length > 0;
  const detail = `Nothing has been changed.\n\n${someOf(plan.conflicts)}`;
  if (markers && !(await confirm('You have since edited what was applied.', detail, 'Undo with Conflict Markers')))
    return;
  const done = await undo({ markers });
  await announce(`Put back ${countOf(done.files.length, 'file')} in ${basename(root)}.`, root, done);
}

/** Plans until no file of the plan has unsaved edits. Undefined if the user will not save them. */
async function planWithEditsSaved(
  root: string,
  button: string,
  plan: () => Promise<Outcome>,
): Promise<Outcome | undefined> {
  for (;;) {
    const planned = await plan();
    const touched = new Set([...planned.files, ...planned.conflicts].map((path) => foldPath(join(root, path))));
    const unsaved: vscode.TextDocument[] = [];
    for (const document of vscode.workspace.textDocuments.filter(({ isDirty }) => isDirty)) {
      if (touched.has(foldPath(await realPathOf(document.uri.fsPath)))) unsaved.push(document);
    }
    if (unsaved.length === 0) return planned;
    const names = someOf(unsaved.map(({ uri }) => vscode.workspace.asRelativePath(uri)));
    if (!(await confirm('Save your edits first, so that they can be merged?', names, button))) return undefined;
    for (const document of unsaved) if (!(await document.save())) return undefined;
  }
}

/** The editor names a file as it was opened, perhaps through a link. The file may not be on the disk yet. */
function realPathOf(path: string): Promise<string> {
  return realpath(path).catch(async () =>
    dirname(path) === path ? path : join(await realPathOf(dirname(path)), basename(path)),
  );
}

/** Says what was done, and opens the first file that got conflict markers. */
async function announce(text: string, root: string, done: Outcome, buttons?: Buttons): Promise<void> {
  const marked = done.conflicts.find((path) => done.files.includes(path));
  if (marked !== undefined) await executeCommand('vscode.open', vscode.Uri.file(join(root, marked)));
  const left = done.conflicts.length > 0 ? [`Resolve the conflicts in ${countOf(done.conflicts.length, 'file')}.`] : [];
  const caveats = done.warnings.filter((one) => !isDanger(one) && !isCause(one)).map(({ message }) => message);
  notify(caveats.length > 0 ? 'warning' : 'info', [text, ...left, ...caveats].join(' '), buttons);
}

function isDanger({ code }: Warning): boolean {
  return code === 'runs-on-host' || code === 'link-leaves-project';
}

function isCause({ code }: Warning): boolean {
  return code === 'conflict-cause';
}
