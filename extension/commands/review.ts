import { posix } from 'node:path';
import * as vscode from 'vscode';
import type { SessionStatus } from '../../companion/protocol/methods/session';
import type { FileChange } from '../../companion/protocol/shapes';
import { notify, whileShowing } from '../notify';
import { openAt, openSides } from '../open-file';
import { committedUri } from '../repository';
import type { Services } from '../services';
import { sidesOf, uriOf, viewable } from '../session-files';
import { isJoined } from '../sessions';
import { excerpt } from '../text';
import { ANY, type Commands, onSession, OPEN } from './command';
import { requireTrust } from '../trust';

const { executeCommand } = vscode.commands;

export const reviewCommands: Commands = {
  review: onSession(ANY, ({ reviews }, status) => reviews.show(status)),

  openChange: onSession(ANY, async ({ companion }, status, { path, line }) => {
    const changes = await companion.request('work.changes', { session: status.session });
    const change = changes.find((candidate) => candidate.path === path);
    if (path !== undefined) await (change ? openChange(status, change, line) : openFile(status, path, line));
  }),

  openFile: onSession(ANY, async (_services, status, { path, line, isOneOfMany }) => {
    if (path !== undefined) await openFile(status, path, line);
    // The next file would replace it as the preview.
    if (isOneOfMany) await executeCommand('workbench.action.keepEditor');
  }),

  openOldFile: onSession(ANY, async (services, status, { path = '', line }) => {
    const old = await comparedFile(services, status, path);
    return old
      ? openAt(old, line, `${posix.basename(path)} (old)`)
      : notify('info', `The old files have no ${excerpt(path, 200)}.`);
  }),

  openTestChange: onSession(ANY, async (services, status, { path = '', line }) => {
    const before = await comparedFile(services, status, path);
    const after = uriOf({ session: status.session, path, side: 'latest' });
    await openSides({ before, after }, `${posix.basename(path)} (old and new)`, line);
  }),

  /** An agent's links are relative to the folder that it works in. */
  openLink: onSession(ANY, (_services, status, { path = '' }) => {
    const inProject = posix.relative(status.root, posix.resolve(status.dir, path));
    if (!/^(\.\.(\/|$)|$)/.test(inProject)) return openFile(status, inProject);
    return notify('info', `${excerpt(path, 200)} is not a file of the project.`);
  }),

  rewind: onSession(OPEN, (services, status, { to }) => to !== undefined && rewind(services, status, to)),

  comment: ({ comments }, reply: vscode.CommentReply) => (requireTrust(), comments.send(reply)),
};

async function openFile({ session }: SessionStatus, path: string, line?: number): Promise<void> {
  await openAt(await viewable(uriOf({ session, path, side: 'latest' })), line);
}

async function openChange({ session, name }: SessionStatus, change: FileChange, line?: number): Promise<void> {
  const sides = sidesOf(session, change);
  const [before, after] = await Promise.all([
    sides.before && viewable(sides.before),
    sides.after && viewable(sides.after),
  ]);
  await openSides({ before, after }, `${posix.basename(change.path)} (${change.status} in ${name})`, line);
}

/** A file as the proof's old code has it. For a follow-up, that is what the task before it left. */
async function comparedFile({ feeds }: Services, status: SessionStatus, path: string): Promise<vscode.Uri | undefined> {
  const { session, root } = status;
  const state = await feeds.stateOf(session);
  const commit = state?.verification?.proof?.base;
  if (commit !== undefined && commit !== state?.startCommit && vscode.workspace.isTrusted && !isJoined(status)) {
    const committed = await committedUri({ root, commit, path });
    if (committed) return committed;
  }
  const start = uriOf({ session, path, side: 'start' });
  return vscode.workspace.fs.readFile(start).then(
    () => start,
    () => undefined,
  );
}

/** Needs no confirmation, since the panel offers to undo it. */
async function rewind({ companion, keys }: Services, { session, state }: SessionStatus, to: number): Promise<void> {
  requireTrust();
  const work = async (): Promise<void> => {
    if (state === 'ended') {
      await companion.request('session.resume', { session, env: await keys.environment() });
      await companion.request('session.wait', { session, until: 'ready' });
    }
    await companion.request('work.rewind', { session, to });
  };
  await whileShowing('Rewinding', work());
}
