// For the sandboxes in which the working copy stays where it lies, and not at the project's own path.
import { dirname, join, relative } from 'node:path';
import type { GuestLink } from '../protocol/guest';
import { crossesLink, isWithin } from './paths';
import type { SandboxSpec } from './types';

/** A folder that the sandbox has a copy of. */
export interface Move {
  from: string;
  to: string;
}

/** Where a path is found in the copies. */
export function moved(path: string, moves: Move[]): string {
  const move = moves.find(({ from }) => isWithin(path, from));
  return move ? join(move.to, relative(move.from, path)) : path;
}

/**
 * Points the installed dependencies, and these copied environments, at the copies. The guest does it, because an
 * earlier sandbox may have planted links in the working copy.
 */
export async function relocateDependencies(
  guest: GuestLink,
  spec: SandboxSpec,
  copyDir: string,
  environments: Move[] = [],
): Promise<void> {
  await spec.filled;
  const installed = ((await spec.dependencies?.()) ?? []).map((folder) => join(copyDir, folder));
  const folders = [
    ...installed.filter((folder) => !crossesLink(copyDir, dirname(folder))),
    ...new Set(environments.map(({ to }) => to)),
  ];
  const moves = [{ from: spec.root, to: copyDir }, ...environments];
  if (folders.length > 0) await guest.request('dependencies.relocate', { folders, moves }, spec.signal);
}
