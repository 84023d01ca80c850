import * as vscode from 'vscode';
import { FROM_FORGE } from '../../companion/protocol/forge-task';
import { startAttempts } from '../attempts/start';
import { type Commands } from '../commands/command';
import { requireTrust } from '../trust';
import { showFailureWith, whileShowing } from '../notify';
import type { Services } from '../services';
import { excerpt, projectNameFor } from '../text';
import { aboutFiles, aboutProblems, aboutSelection, type Attachment, folderOf } from './context';
import { showStartDialog } from './dialog';
import { Draft } from './draft';

/** The draft of a start that failed. The next plain start opens with it. */
let failed: Draft | undefined;

export const startCommands: Commands = {
  start: (services) => start(failed ?? draftNear(services)),

  startFromSelection: (services) => {
    const editor = vscode.window.activeTextEditor;
    return start(draftNear(services, editor?.document.uri, editor && aboutSelection(editor)));
  },

  startFromFiles: (services, clicked: vscode.Uri, picked?: vscode.Uri[]) => {
    const files = Array.isArray(picked) && picked.length > 0 ? picked : [clicked];
    return start(draftNear(services, clicked, aboutFiles(files)));
  },

  startFromProblems: (services, uri: vscode.Uri, problems: vscode.Diagnostic[]) => {
    const task = problems.length > 1 ? 'Fix these problems' : 'Fix this problem';
    return start(draftNear(services, uri, aboutProblems(uri, problems), task));
  },
};

/** Opens the dialog with the task of a session that never became ready. */
export function startAgain(services: Services, dir: string, wholeTask: string): Promise<void> {
  const [task = '', ...rest] = wholeTask.split('\n');
  const text = rest.join('\n').trim();
  const attachment = text ? { label: excerpt(text, 80), text, files: [] } : undefined;
  return start(new Draft(services, { dir }, task, attachment));
}

function draftNear(services: Services, near?: vscode.Uri, attachment?: Attachment, task = failed?.task): Draft {
  const [first] = vscode.workspace.workspaceFolders ?? [];
  const dir = folderOf(near ?? vscode.window.activeTextEditor?.document.uri) ?? first?.uri.fsPath;
  return new Draft(services, { dir }, task, attachment);
}

async function start(draft: Draft): Promise<void> {
  requireTrust();
  failed = undefined;
  try {
    await showStartDialog(draft, () => whileShowing('Starting a session', open(draft)));
  } catch (error) {
    failed = draft;
    showFailureWith({ 'Try Again': () => start(draft) }, error);
  }
}

async function open({ services, place, task, usableAttachment, options, several }: Draft): Promise<void> {
  const { companion, keys, panels, terminals, sessions } = services;
  const newName = async (): Promise<string> =>
    projectNameFor(
      task,
      (await companion.request('project.list', {})).map(({ name }) => name),
    );
  const request = {
    ...(place.dir && !place.project ? { dir: place.dir } : { project: place.project ?? (await newName()) }),
    task: `${task.trim()}\n\n${usableAttachment?.text ?? ''}`.trim() || FROM_FORGE,
    options,
    keepOpen: true,
    env: await keys.environment(),
  };
  if (several && 'dir' in request) return startAttempts(services, request, several);
  const { session } = await companion.request('session.start', request);
  const status = await companion.request('session.status', { session });
  if (!sessions.get(session)) sessions.update([status], []);
  panels.show(status);
  terminals.show(status, { preserveFocus: true });
}
