import { mkdir, readdir } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import type { SessionHost } from './services';
import { slugOf } from './names';

/** Named projects are plain folders in Sandporch's own storage, for work that starts with no folder open. */
function projectsDir({ stateDir }: SessionHost): string {
  return join(stateDir, 'projects');
}

export function isNamedProject(host: SessionHost, root: string): boolean {
  return dirname(root) === projectsDir(host);
}

/** The project's folder, made if it is new. */
export async function openNamedProject(host: SessionHost, name: string): Promise<string> {
  const dir = join(projectsDir(host), slugOf(name) || 'project');
  await mkdir(dir, { recursive: true });
  return dir;
}

export async function listNamedProjects(host: SessionHost): Promise<{ name: string; dir: string }[]> {
  const names = await readdir(projectsDir(host)).catch(() => []);
  return names.sort().map((name) => ({ name, dir: join(projectsDir(host), name) }));
}

/** An empty folder, which stands for a project that has not been made yet. */
export async function blankProject({ stateDir }: SessionHost): Promise<{ root: string; dir: string }> {
  const dir = join(stateDir, 'blank');
  await mkdir(dir, { recursive: true });
  return { root: dir, dir };
}
