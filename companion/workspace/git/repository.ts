import { existsSync, readFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import type { Environment } from '../../protocol/shapes';
import type { Git } from './git';

export type ObjectFormat = 'sha1' | 'sha256';

export interface Repository {
  /** Holds the objects and the branches. */
  commonDir: string;
  /** Holds the index. It differs from `commonDir` in a linked worktree. */
  worktreeDir: string;
  format: ObjectFormat;
}

/** Git's settings by name, section and key in lower case. */
export type GitConfig = Map<string, string>;

export async function locateRepository(git: Git, root: string): Promise<Repository> {
  const answer = await git.text(['rev-parse', '--git-common-dir', '--git-dir', '--show-object-format']);
  const [commonDir = '', worktreeDir = '', format] = answer.split('\n');
  return {
    commonDir: resolve(root, commonDir),
    worktreeDir: resolve(root, worktreeDir),
    format: format === 'sha256' ? format : 'sha1',
  };
}

/** With `file`, the settings of that file alone. */
export async function readConfig(git: Git, file?: string): Promise<GitConfig> {
  const config: GitConfig = new Map();
  for (const field of await git.fields(['config', '--list', '-z', ...(file ? ['--file', file] : [])])) {
    const at = field.indexOf('\n');
    config.set(at < 0 ? field : field.slice(0, at), at < 0 ? 'true' : field.slice(at + 1));
  }
  return config;
}

export function isOff(value: string | undefined): boolean {
  return /^(false|no|off|0)$/i.test(value ?? '');
}

export function readIfThere(file: string): string {
  return existsSync(file) ? readFileSync(file, 'utf8') : '';
}

/** The ignore rules that are in none of the project's files. */
export function readExcludes(root: string, { commonDir }: Repository, config: GitConfig, env: Environment): string {
  const home = env.HOME ?? '/';
  const own = config.get('core.excludesfile') ?? join(env.XDG_CONFIG_HOME || join(home, '.config'), 'git', 'ignore');
  const files = [own && resolve(root, own.replace(/^~(?=\/)/, home)), join(commonDir, 'info', 'exclude')];
  return files.map(readIfThere).join('\n');
}
