import { realpath, stat } from 'node:fs/promises';
import { SandporchError } from '../protocol/errors';
import type { Diagnosis, Environment } from '../protocol/shapes';
import { installHint } from '../system/install';
import { findProgram } from '../system/programs';
import { Git, gitFailure } from './git/git';
import type { ObjectFormat } from './git/repository';
import type { Storage } from './state';
import type { Project } from './types';

const OLDEST_GIT = { major: 2, minor: 25 };

export async function findProject(folder: string, env: Environment): Promise<Project> {
  const dir = await realpath(folder).catch(() => undefined);
  if (dir === undefined || !(await stat(dir)).isDirectory()) {
    throw new SandporchError('usage', `There is no folder at ${folder}. Name the project's folder.`);
  }
  const home = env.HOME && (await realpath(env.HOME).catch(() => undefined));
  if (dir === home || dir === '/') {
    throw new SandporchError('usage', `${dir} holds far more than a project. Start in the project's own folder.`);
  }
  const git = Git.at(dir, env);
  const plain = { root: dir, dir, isRepository: false };
  const args = ['rev-parse', '--show-toplevel'];
  const { exitCode, stdout, stderr } = await git.attempt(args);
  if (/not a git repository \(or any/.test(stderr)) return plain;
  if (/must be run in a work tree|cannot use bare repository/.test(stderr)) {
    throw new SandporchError('usage', `${dir} is a repository with no files checked out. Start in a checkout of it.`);
  }
  if (exitCode !== 0) throw gitFailure(args, stderr);
  const root = await realpath(stdout.toString().replace(/\n$/, ''));
  // A repository of dotfiles, or one that ignores this folder, is not this folder's project.
  if (root !== dir && (root === home || (await git.attempt(['check-ignore', '-q', dir])).exitCode === 0)) return plain;
  return { root, dir, isRepository: true };
}

/** A plain folder is treated as a repository with no commit yet, whose `.git` is in Sandporch's storage. */
export async function gitForProject(
  { root, isRepository }: Project,
  { dir, ownRepositoryDir }: Storage,
  env: Environment,
  format: ObjectFormat = 'sha1',
): Promise<Git> {
  if (isRepository) return Git.at(root, env);
  await Git.at(dir, env)
    .with({ env: { GIT_DEFAULT_HASH: format } })
    .run(['init', '--quiet', '--bare', '--template=', ownRepositoryDir]);
  return Git.at(root, env).with({ env: { GIT_DIR: ownRepositoryDir, GIT_WORK_TREE: root } });
}

/** The branches of earlier sessions, such as `sandporch/fix-login`. */
export async function takenBranches({ root, isRepository }: Project, env: Environment): Promise<Set<string>> {
  if (!isRepository) return new Set();
  const names = await Git.at(root, env).text(['for-each-ref', '--format=%(refname:lstrip=2)', 'refs/heads/sandporch']);
  // A branch `sandporch/a/b` takes the name `sandporch/a` too.
  return new Set(names.split('\n').flatMap((name) => (name ? [name, name.split('/', 2).join('/')] : [])));
}

export async function diagnoseGit(env: Environment): Promise<Diagnosis> {
  const missing = (detail: string): Diagnosis => ({ name: 'git', status: 'missing', detail, fix: installHint('git') });
  if (!findProgram('git', env)) return missing('Git is not installed.');
  const { stdout, stderr } = await Git.at('/', env).attempt(['version']);
  const [version, major, minor] = /(\d+)\.(\d+)\S*/.exec(stdout.toString()) ?? [];
  if (!version) return missing(`Git does not run: ${stderr.trim()}`);
  if ((Number(major) - OLDEST_GIT.major || Number(minor) - OLDEST_GIT.minor) < 0) {
    return missing(`Git ${version} is too old. Sandporch needs ${OLDEST_GIT.major}.${OLDEST_GIT.minor} or later.`);
  }
  return { name: 'git', status: 'ok', detail: `git ${version}` };
}
