import { realpathSync } from 'node:fs';
import { join, relative } from 'node:path';
import { SandporchError } from '../../protocol/errors';
import { LIMITS } from '../../protocol/limits';
import { leadsOutside, relativePath, withSlashes } from '../relative-path';
import type { FileRules } from './types';

/** A place in the working copy. No part of `real` is a link. */
export interface Place {
  real: string;
  /** Relative to the working copy's root. */
  path: string;
  /** As the caller wrote it, for messages. */
  name: string;
}

/** Turns callers' paths into places. It does not stop a process in the sandbox that swaps a folder for a link later. */
export class ProjectPaths {
  readonly root: string;
  readonly dir: string;

  constructor(
    root: string,
    dir: string,
    private readonly rules: FileRules,
  ) {
    this.root = realpathSync(root);
    this.dir = join(this.root, relative(root, dir));
  }

  locate(name: string): Place {
    if (name.includes('\0') || name.length > LIMITS.pathBytes) {
      throw new SandporchError('invalid-arguments', `A path has at most ${LIMITS.pathBytes} characters, and no NUL.`);
    }
    if (withSlashes(name).startsWith('~/')) {
      throw new SandporchError('refused', `${name} is in the home folder. Use a path in the project, or a command.`);
    }
    const real = this.rules.realPath(this.dir, name);
    const path = relativePath(this.root, real);
    if (leadsOutside(path)) {
      throw new SandporchError(
        'refused',
        `${name} leads outside the project. Use a path inside it, such as src/a.txt.`,
      );
    }
    return { real, path, name: name || '.' };
  }
}
