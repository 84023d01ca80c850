import { readlinkSync, renameSync } from 'node:fs';
import { dirname, isAbsolute, join } from 'node:path';
import { SandporchError } from '../../protocol/errors';
import { LIMITS } from '../../protocol/limits';
import type { FileRules } from './types';

export const unixFiles: FileRules = {
  realPath: (dir, name) => followLinks(isAbsolute(name) ? name : `${dir}/${name}`, name),
  replace: renameSync,
};

/** Like `realpath`, but the end need not exist, so it also tells where a dangling link leads. */
function followLinks(absolute: string, name: string): string {
  const ahead = absolute.split('/').reverse();
  let here = '/';
  let links = 0;
  for (let part = ahead.pop(); part !== undefined; part = ahead.pop()) {
    const next = part === '..' ? dirname(here) : join(here, part);
    const target = linkTarget(next);
    if (target === undefined) {
      here = next;
      continue;
    }
    if (++links > LIMITS.linksInPath)
      throw new SandporchError('refused', `${name} is a loop of links. Remove one of them.`);
    if (isAbsolute(target)) here = '/';
    ahead.push(...target.split('/').reverse());
  }
  return here;
}

function linkTarget(path: string): string | undefined {
  try {
    return readlinkSync(path);
  } catch {
    return undefined;
  }
}
