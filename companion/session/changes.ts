import { relative } from 'node:path';
import type { FileChange } from '../protocol/shapes';
import type { SessionState } from '../protocol/state';
import { selectPaths } from '../workspace/apply/selection';
import type { Workspace } from '../workspace/types';

/** The session's changes under the files and folders that a user named, and the paths from the root that cover them. */
export async function selectChanges(
  workspace: Workspace,
  { root, dir }: SessionState,
  names: string[] | undefined,
  cwd: string | undefined,
): Promise<{ changes: FileChange[]; paths: string[] }> {
  const changes = await workspace.changes(workspace.base, workspace.snapshot);
  if (!names?.length) return { changes, paths: [] };
  const all = changes.map(({ path }) => path);
  const selected = names.map((name) => selectPaths(all, [name], { root, subfolder: relative(root, dir) }, cwd));
  return {
    changes: changes.filter(({ path }) => selected.some((one) => one.has(path))),
    paths: selected.map((one) => [...one].reduce(commonPath) || '.'),
  };
}

function commonPath(one: string, other: string): string {
  const [parts, others] = [one.split('/'), other.split('/')];
  const end = parts.findIndex((part, index) => part !== others[index]);
  return end < 0 ? one : parts.slice(0, end).join('/');
}
