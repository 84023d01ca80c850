import * as vscode from 'vscode';
import { messageOf } from '../companion/protocol/errors';
import type { SessionStatus } from '../companion/protocol/methods/session';
import { notify } from './notify';
import type { Services } from './services';
import { isJoined, type Transition } from './sessions';

/** Tells a member why their room is gone, and an owner when the relay cannot be reached. */
export function showRoomNotices({ sessions, companion }: Services): vscode.Disposable {
  const joined = new Map<string, SessionStatus>();
  const onChange = ({ before, after }: Transition): void => {
    if (isJoined(after)) joined.set(after.session, after);
    else if (before?.room?.connected && after.room?.connected === false)
      notify(
        'warning',
        `The relay of ${after.name} cannot be reached, so its members are cut off. Sandporch keeps trying.`,
      );
  };
  const onRemove = (session: string): void => {
    const status = joined.get(session);
    joined.delete(session);
    // A member's agent has a session of its own, whose end shows in the member's panel.
    if (!status || status.room?.broughtBy) return;
    // The companion answers every call about a room that is over with the reason.
    companion.client
      ?.request('session.status', { session })
      .catch((error: unknown) => notify('info', `${status.name} is no longer shared with you. ${messageOf(error)}`));
  };
  return vscode.Disposable.from(
    sessions.onDidChange((transitions) => transitions.forEach(onChange)),
    sessions.onDidRemove(onRemove),
  );
}
