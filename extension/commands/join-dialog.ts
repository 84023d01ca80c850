import { userInfo } from 'node:os';
import * as vscode from 'vscode';
import { messageOf } from '../../companion/protocol/errors';
import { parseInvitation } from '../../companion/protocol/invitation';
import { showFailureWith } from '../notify';
import { withoutLinks } from '../text';

export interface JoinDetails {
  invite: string;
  name: string;
  password: string;
}

/** What was typed for a join that failed. The next dialog opens with it. */
let failed: Partial<JoinDetails> = {};

/** Asks for what a room needs, and joins it. Nothing has to be typed again after a failure, except a password. */
export async function showJoinDialog(join: (details: JoinDetails) => Promise<void>): Promise<void> {
  const invite = await ask('Join a shared session', {
    prompt: 'Paste the invitation.',
    value: failed.invite,
    validateInput: problemWith,
  });
  const name = invite && (await ask('Your name in the room', { value: failed.name ?? userInfo().username }))?.trim();
  if (!name) return;
  failed = { invite, name };
  const { needsPassword } = parseInvitation(invite);
  for (let prompt: string | undefined; ;) {
    const password = needsPassword ? await ask("The room's password", { password: true, prompt }) : 'none';
    if (!password) return;
    try {
      await join({ invite, name, password });
      failed = {};
      return;
    } catch (error) {
      prompt = withoutLinks(messageOf(error));
      if (!needsPassword || !/password/i.test(prompt))
        return showFailureWith({ 'Try Again': () => showJoinDialog(join) }, error);
    }
  }
}

function ask(title: string, options: vscode.InputBoxOptions): Thenable<string | undefined> {
  return vscode.window.showInputBox({ title, ignoreFocusOut: true, ...options });
}

function problemWith(invite: string): string | undefined {
  try {
    return void parseInvitation(invite);
  } catch (error) {
    return messageOf(error);
  }
}
