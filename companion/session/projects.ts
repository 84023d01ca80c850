import { mkdir, readdir } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import type { SharedResources } from './shared-resources';
import { slugOf } from './names';

/** Named projects are plain folders in Sandporch's own storage, for work that starts with no folder open. */
function projectsDir({ stateDir }: SharedResources): string {
  return join(stateDir, 'projects');
}

export function isNamedProject(shared: SharedResources, root: string): boolean {
  return dirname(root) === projectsDir(shared);
}

/** The project's folder, made if it is new. */
export async function openNamedProject(shared: SharedResources, name: string): Promise<string> {
  const dir = join(projectsDir(shared), slugOf(name) || 'project');
  await mkdir(dir, { recursive: true });
  return dir;
}

export async function listNamedProjects(shared: SharedResources): Promise<{ name: string; dir: string }[]> {
  const names = await readdir(projectsDir(shared)).catch(() => []);
  return names.sort().map((name) => ({ name, dir: join(projectsDir(shared), name) }));
}

/** An empty folder, which stands for a project that has not been made yet. */
export async function blankProject({ stateDir }: SharedResources): Promise<{ root: string; dir: string }> {
  const dir = join(stateDir, 'blank');
  await mkdir(dir, { recursive: true });
  return { root: dir, dir };
}
