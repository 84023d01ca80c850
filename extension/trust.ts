import * as vscode from 'vscode';
import { SandporchError } from '../companion/protocol/errors';
import { notify } from './notify';

/** Sandporch runs the user's git in the project, and git runs what the project's own configuration names. */
export function requireTrust(): void {
  if (vscode.workspace.isTrusted) return;
  notify('warning', 'In Restricted Mode, Sandporch only shows sessions. Trust this folder to work on it.', {
    'Manage Trust': () => vscode.commands.executeCommand('workbench.trust.manage'),
  });
  throw new SandporchError('cancelled', 'The folder is not trusted.');
}
