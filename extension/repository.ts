import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import * as vscode from 'vscode';
import { LIMITS } from '../companion/protocol/limits';

const SCHEME = 'sandporch-commit';

export interface Branch {
  /** In full, such as `refs/heads/main`. */
  ref: string;
  name: string;
  subject: string;
  isCurrent: boolean;
}

/** A file of the user's own repository, as a commit has it. */
export interface CommittedFile {
  root: string;
  commit: string;
  path: string;
}

async function git(root: string, ...args: string[]): Promise<string> {
  return (await promisify(execFile)('git', args, { cwd: root, maxBuffer: LIMITS.openedFileMb * 2 ** 20 })).stdout;
}

/** The local branches and then the remote ones, each with the latest first. */
export async function listBranches(root: string): Promise<Branch[]> {
  const format = '--format=%(refname)%00%(refname:short)%00%(HEAD)%00%(symref)%00%(subject)';
  const lists = ['refs/heads', 'refs/remotes'].map((refs) =>
    git(root, 'for-each-ref', '--sort=-committerdate', format, refs),
  );
  return (await Promise.all(lists))
    .flatMap((list) => list.split('\n'))
    .map((line) => line.split('\0'))
    .flatMap(([ref, name = '', head, symref, subject = '']) =>
      ref && !symref ? { ref, name, subject, isCurrent: head === '*' } : [],
    );
}

/** Those of these paths that git ignores. Outside a repository there are none. */
export async function ignoredAmong(dir: string, paths: string[]): Promise<string[]> {
  if (paths.length === 0) return [];
  const checking = promisify(execFile)('git', ['check-ignore', '-z', '--stdin'], { cwd: dir });
  checking.child.stdin?.on('error', () => undefined).end(paths.map((path) => `./${path}`).join('\0'));
  // It also fails when it finds none.
  const { stdout } = await checking.catch(() => ({ stdout: '' }));
  return stdout.split('\0').flatMap((path) => path.slice(2) || []);
}

/** The id of the object that a revision names, or undefined if there is none. */
export function resolve(root: string, revision: string): Promise<string | undefined> {
  return git(root, 'rev-parse', '--verify', '--quiet', '--end-of-options', revision).then(
    (id) => id.trim(),
    () => undefined,
  );
}

/** Undefined if the commit has no such file. */
export async function committedUri({ root, commit, path }: CommittedFile): Promise<vscode.Uri | undefined> {
  const blob = await resolve(root, `${commit}:${path}`);
  if (blob === undefined) return undefined;
  return vscode.Uri.from({ scheme: SCHEME, path: `/${path}`, query: new URLSearchParams({ root, blob }).toString() });
}

export function serveCommittedFiles(): vscode.Disposable {
  return vscode.workspace.registerTextDocumentContentProvider(SCHEME, {
    provideTextDocumentContent({ query }) {
      const { root = '', blob = '' } = Object.fromEntries(new URLSearchParams(query));
      return vscode.workspace.isTrusted ? git(root, 'cat-file', 'blob', '--end-of-options', blob) : undefined;
    },
  });
}
