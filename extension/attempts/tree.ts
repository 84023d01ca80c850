import * as vscode from 'vscode';
import { groupLook, isUnderWay } from '../../companion/protocol/attempts-text';
import type { GroupStatus } from '../../companion/protocol/methods/attempts';
import type { SessionStatus } from '../../companion/protocol/methods/session';
import { countOf } from '../../companion/protocol/proof-text';
import { excerpt } from '../text';
import { iconOf } from '../views/icons';
import type { Groups } from './groups';

/** A row of the Sessions view. */
export type SessionRow = SessionStatus | GroupStatus;

export function isGroup(row: SessionRow): row is GroupStatus {
  return 'attempts' in row;
}

/** Puts each group in the place of its first attempt, and leaves its other attempts out. */
export function withGroups(sessions: SessionStatus[], groups: Groups): SessionRow[] {
  return [...new Set(sessions.map((status) => groups.get(status.group) ?? status))];
}

export function groupItem(status: GroupStatus): vscode.TreeItem {
  const { group, name, task, why, attempts, state } = status;
  const look = groupLook(status);
  const facts = [look.label, countOf(attempts.length, 'attempt')];
  const { Collapsed, Expanded } = vscode.TreeItemCollapsibleState;
  return {
    id: `attempts/${group}`,
    label: name,
    description: facts.join(' · '),
    accessibilityInformation: { label: [name, ...facts].join(', ') },
    iconPath: iconOf(look),
    collapsibleState: isUnderWay(status) ? Expanded : Collapsed,
    tooltip: [excerpt(task, 300), why].filter(Boolean).join('\n'),
    contextValue: `attempts ${isUnderWay(status) ? 'working' : state === 'done' ? 'done' : 'cut'}`,
    command: { command: 'sandporch.showAttempts', title: 'Show Attempts', arguments: [{ group }] },
  };
}
