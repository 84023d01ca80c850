import * as vscode from 'vscode';
import type { SessionStatus } from '../../companion/protocol/methods/session';
import { PRESS_DELAY_MS, type Target } from '../../companion/protocol/panel';
import { lookOf } from '../../companion/protocol/phase-text';
import { notify, showFailure } from '../notify';
import type { Services } from '../services';
import { fileOf } from '../session-files';
import { titleOf } from '../sessions';
import { excerpt } from '../text';
import { iconNameOf } from '../views/icons';

/** What it throws is shown to the user. The arguments are whatever the editor passes for that menu. */
export type Command = (services: Services, ...args: never[]) => unknown;
/** By name, without `sandporch.` */
export type Commands = Record<string, Command>;

/** Which sessions a command is for. */
export interface Scope {
  fits(status: SessionStatus): boolean;
  /** What to say if none fits. */
  none: string;
  /** Asks which one even if the current one fits. */
  alwaysAsk?: boolean;
}

export const ANY: Scope = { fits: () => true, none: 'There is no session yet.' };
export const OPEN: Scope = { fits: ({ state }) => state !== 'ended', none: 'No session is open.' };
export const ENDED: Scope = { fits: ({ state }) => state === 'ended', none: 'There is no closed session.' };

type SessionAction<T> = (services: Services, status: SessionStatus, target: T) => unknown;

/**
 * A command that runs on each selected row in turn. With no row, it runs on the current session, or else on one that
 * the user picks. One row's failure does not stop the others.
 */
export function onSession(scope: Scope, run: SessionAction<Target & { isOneOfMany?: boolean }>): Command {
  return onSelection(scope, async (services, clicked, targets) => {
    if (targets.length === 1) return void (await run(services, clicked, targets[0]!));
    for (const target of targets) {
      const status = services.sessions.get(target.session);
      try {
        if (status && scope.fits(status)) await run(services, status, { ...target, isOneOfMany: true });
      } catch (error) {
        showFailure(error);
      }
    }
  });
}

/** A command that runs once, with all the selected rows. Invoking it twice at once, as by a double click, runs it once. */
export function onSelection(scope: Scope, run: SessionAction<Target[]>): Command {
  const running = new Set<string>();
  let latest = { key: '', at: 0 };
  return async (services, clicked?: Target | vscode.Uri, selection?: Target[]) => {
    const target = targetOf(clicked);
    await services.sessions.load();
    const status = target.session ? await find(services, target.session) : await choose(services, scope);
    if (!status) return;
    const isOfRows = target.session && Array.isArray(selection) && selection.length > 1;
    const targets = isOfRows ? selection.map(targetOf) : [{ ...target, session: status.session }];
    const key = JSON.stringify(targets);
    if (running.has(key) || (key === latest.key && performance.now() - latest.at < PRESS_DELAY_MS)) return;
    running.add(key);
    latest = { key, at: performance.now() };
    try {
      await run(services, status, targets);
    } finally {
      running.delete(key);
    }
  };
}

/** A row of the Sessions view is a whole status, of which only the id is the target. */
function targetOf(clicked: Target | SessionStatus | vscode.Uri | undefined): Target {
  if (clicked instanceof vscode.Uri) return fileOf(clicked) ?? {};
  return clicked && 'state' in clicked ? { session: clicked.session } : (clicked ?? {});
}

async function find({ sessions, companion }: Services, session: string): Promise<SessionStatus> {
  return sessions.get(session) ?? companion.request('session.status', { session });
}

async function choose({ sessions }: Services, scope: Scope): Promise<SessionStatus | undefined> {
  const { current } = sessions;
  if (current && scope.fits(current) && !scope.alwaysAsk) return current;
  const items = sessions.all.filter(scope.fits).map((status) => ({
    status,
    label: `$(${iconNameOf(lookOf(status))}) ${titleOf(status)}`,
    description: lookOf(status).label,
    detail: excerpt(status.task ?? status.dir, 200),
  }));
  if (items.length === 0) {
    return void notify('info', scope.none, {
      'Start Session': () => vscode.commands.executeCommand('sandporch.start'),
    });
  }
  return (await vscode.window.showQuickPick(items, { placeHolder: 'Which session?', matchOnDetail: true }))?.status;
}
