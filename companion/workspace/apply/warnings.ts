import { posix, relative, resolve } from 'node:path';
import { foldPath, isWithin, parentOf } from '../../protocol/files/paths';
import type { Warning } from '../../protocol/shapes';
import type { GitConfig } from '../git/repository';
import { byPath, type Step } from './changes';
import type { ConflictCause } from './file-merger';

/** Files that an editor, git or a shell acts on with no command from the user. */
const RUN_UNASKED = [
  /(^|\/)\.(vscode|devcontainer|idea|husky|githooks|git-hooks|sandporch|claude|cursor)(\/|$)/,
  /(^|\/)\.(gitattributes|gitmodules|gitconfig|lfsconfig|envrc|exrc|nvim\.lua|dir-locals\.el|pnpmfile\.cjs)$/,
  /(^|\/)\.(devcontainer|mcp|sandporch)\.jsonc?$|\.code-workspace$/,
  /(^|\/)\.?(pre-commit-config\.ya?ml|lefthook[\w.-]*|huskyrc[\w.]*|lintstagedrc[\w.]*|mise\.toml)$/,
  /(^|\/)\.?(eslint|prettier|stylelint|commitlint|lint-staged)(rc|\.config)\.[cm]?[jt]s$/,
  /(^|\/)\.(github|gitea|forgejo)\/workflows\/|^\.gitlab-ci\.yml$/,
  // Git takes a folder with this file for a repository, and obeys the `config` beside it.
  /(^|\/)head$/,
];
const COMMAND_SETTINGS =
  /^(filter|diff|merge)\..+\.(clean|smudge|process|textconv|command|driver)$|^core\.fsmonitor$|^include(if\..+)?\.path$/;

const LISTED_FILES = 20;
/** The user's own edits are the usual cause, and need no explaining. */
const CAUSES: Record<Exclude<ConflictCause, 'edited'>, string> = {
  missing:
    'The work changes files that you have deleted, or renamed beyond recognition. Put them back, or apply the others by name',
  hidden:
    "These hold content that git does not show, such as a notebook's outputs or skip-worktree edits, where the work changes them",
  filter: 'The git filter of these files failed. Check that it is installed and unlocked',
  'taken-out': 'You took the earlier work out of these, and the new work builds on it. Pass --again to get both',
  'in-the-way': 'A file, folder or link of yours is in the way of these',
  'same-name': 'Your disk cannot tell these from another name in the project. Have the session rename them',
  unsafe: "These would be written into git's own folder",
};

export function warningsFor(steps: Step[], root: string, config: GitConfig): Warning[] {
  const hooksPath = config.get('core.hookspath');
  const hooksDir = hooksPath && relative(root, resolve(root, hooksPath));
  const commands = [...config].filter(([key]) => COMMAND_SETTINGS.test(key)).map(([, command]) => command);
  const words = new Set(
    commands.flatMap((command) => command.split(/[\s'"]+/)).map((word) => foldPath(word.replace(/^(\.\.?\/)+/, ''))),
  );
  const runs = (path: string): boolean =>
    RUN_UNASKED.some((pattern) => pattern.test(path)) ||
    words.has(path) ||
    Boolean(hooksDir && isWithin(path, foldPath(hooksDir)));
  const written = steps.toSorted(byPath);
  const running = written.filter(({ path, after }) => after && runs(foldPath(path)));
  const leaving = written.filter(
    ({ path, after }) => after?.kind === 'link' && leadsOut(path, after.content.toString()),
  );
  return [
    ...warning('runs-on-host', 'Your editor, git or CI may run these files without asking. Read them first', running),
    ...warning('link-leaves-project', 'These links lead out of the project, or into its .git', leaving),
  ];
}

function leadsOut(path: string, target: string): boolean {
  return posix.isAbsolute(target) || /^\.\.(\/|$)|(^|\/)\.git(\/|$)/i.test(posix.join(parentOf(path), target));
}

function warning(code: string, text: string, found: { path: string }[]): Warning[] {
  const files = found.map(({ path }) => path);
  return files.length > 0 ? [{ code, message: `${text}: ${files.join(', ')}`, files }] : [];
}

export function conflictCauses(conflicts: Map<string, ConflictCause>): Warning[] {
  return Object.entries(CAUSES).flatMap(([cause, text]) => {
    const files = [...conflicts.keys()].filter((path) => conflicts.get(path) === cause).sort();
    return warnAbout(files, 'conflict-cause', (list) => `${text}: ${list}.`);
  });
}

export function cannotBeMarked(files: string[], branch: string): Warning[] {
  const way = `The other side is on ${branch}, and \`sandporch get\` prints it.`;
  return warnAbout(
    files,
    'conflict-not-marked',
    (list) => `Markers cannot show these conflicts, so your side stays: ${list}. ${way}`,
  );
}

export function cannotBeUndone(files: string[]): Warning[] {
  return warnAbout(
    files,
    'conflict-not-marked',
    (list) => `Markers cannot show these conflicts, so they stay as they are: ${list}.`,
  );
}

export function takenOut(files: string[]): Warning[] {
  return warnAbout(
    files,
    'taken-out',
    (list) => `You have taken out or rewritten the work that was applied to ${list}. That stays so.`,
  );
}

export function followedRenames(followed: Map<string, string>): Warning[] {
  return [...followed].map(([from, to]) => ({
    code: 'rename-followed',
    message: `You renamed ${from} to ${to}, so the work on it goes there.`,
    files: [to],
  }));
}

export function droppedHidden(files: string[]): Warning[] {
  const what =
    "Content that git does not show, such as a notebook's outputs, went with the lines that the session replaced";
  return warnAbout(files, 'hidden-content-replaced', (list) => `${what}: ${list}. Undoing puts it back.`);
}

function warnAbout(files: string[], code: string, describe: (list: string) => string): Warning[] {
  const more = files.length > LISTED_FILES ? ` and ${files.length - LISTED_FILES} more` : '';
  return files.length > 0 ? [{ code, message: describe(files.slice(0, LISTED_FILES).join(', ') + more), files }] : [];
}
