import { execFileSync } from 'node:child_process';
import { existsSync, mkdirSync } from 'node:fs';
import { resolve } from 'node:path';

/** The folder of a GitHub project's clone in `clones`. It is cloned unless it is there already. */
export function cloneInto(clones, repository) {
  const dir = resolve(clones, repository);
  if (existsSync(dir)) return dir;
  mkdirSync(clones, { recursive: true });
  execFileSync('git', ['clone', '--quiet', `https://github.com/${repository}`, dir]);
  return dir;
}
