import * as vscode from 'vscode';
import type { SessionStatus } from '../companion/protocol/methods/session';
import { lookOf } from '../companion/protocol/phase-text';
import { notify } from './notify';
import type { Services } from './services';
import { isHere, isJoined, titleOf, type Transition } from './sessions';
import { excerpt } from './text';

/** Tells the user of a session that needs them, unless they are looking at it. */
export function callForAttention({ sessions, panels, terminals }: Services): vscode.Disposable {
  const announce = ({ before, after }: Transition): void => {
    const ours = isHere(after) || panels.has(after.session);
    if (isJoined(after) || panels.isVisible(after.session) || !(ours || vscode.window.state.focused)) return;
    const name = titleOf(after);
    const show = { Show: () => panels.show(after) };
    const question = newQuestion(before, after);
    if (question) {
      notify('warning', `${name} needs you: ${excerpt(question, 160)}`, show);
    } else if (after.state === 'waiting' && after.questions.length === 0 && before?.state !== 'waiting') {
      notify('warning', `A command in ${name} is waiting for input.`, { 'Open Terminal': () => terminals.show(after) });
    } else if (
      ours &&
      !after.parent &&
      !after.group &&
      before &&
      !before.outcome &&
      after.outcome &&
      after.state === 'ready'
    ) {
      notify('info', `${name} has a result: ${lookOf(after).label.toLowerCase()}.`, show);
    }
  };
  return sessions.onDidChange((transitions) => transitions.forEach(announce));
}

function newQuestion(before: SessionStatus | undefined, after: SessionStatus): string | undefined {
  return after.questions.find(({ id }) => !before?.questions.some((old) => old.id === id))?.text;
}
