import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { createWorkspace, findProject } from '../../companion/workspace';
import type { Workspace, WorkspaceSpec } from '../../companion/workspace/types';
import { afterThisTest, sh, tempDir, TEST_ENV } from '../support/folders';
import { startGuest } from '../support/guest';

export const signal = new AbortController().signal;
export const BRANCH = 'sandporch/work';

/** A folder named `project`, with room beside it, after this script has run in it. */
export function projectFrom(script: string) {
  const parent = tempDir();
  sh(parent, `mkdir project && cd project && ${script}`);
  return join(parent, 'project');
}

export async function specFor(dir: string, given: Partial<WorkspaceSpec> = {}): Promise<WorkspaceSpec> {
  const env = given.env ?? TEST_ENV;
  const [project, storageDir] = [await findProject(dir, env), join(tempDir(), 'workspace')];
  return { project, storageDir, env, signal, branch: BRANCH, include: [], copyDependencies: true, ...given };
}

export async function create(dir: string, given: Partial<WorkspaceSpec> = {}) {
  const spec = await specFor(dir, given);
  const workspace = await createWorkspace(spec);
  afterThisTest(() => workspace.release());
  return { workspace, storageDir: spec.storageDir };
}

/** A workspace with the real guest watching it. `run` stands for a command in the sandbox. */
export async function begin(dir: string, spec: Partial<WorkspaceSpec> = {}) {
  const { workspace, storageDir } = await create(dir, spec);
  return { storageDir, ...(await attach(workspace)) };
}

export async function attach(workspace: Workspace) {
  const guest = await startGuest(workspace.copyDir);
  await workspace.track(guest);
  const run = (script: string) => sh(workspace.copyDir, script);
  /** What a command changed, as `status path`. */
  const step = async (script: string) => {
    run(script);
    return ((await workspace.checkpoint())?.changed ?? []).map(({ status, path }) => `${status} ${path}`);
  };
  return {
    workspace,
    guest,
    run,
    step,
    commit: async (script = ':') => (await step(script), workspace.commit('Work')),
    apply: (request: { files?: string[]; markers?: boolean; again?: boolean; dryRun?: boolean } = {}) =>
      workspace.apply({ markers: false, dryRun: false, env: TEST_ENV, ...request }),
    undo: (request: { markers?: boolean; dryRun?: boolean } = {}) =>
      workspace.undoApply({ markers: false, dryRun: false, ...request }),
    git: (args: string) => sh('/', `git --git-dir='${workspace.gitDir}' ${args}`),
    diff: async () => text(await workspace.diff()),
    checkout: async (revision: string, fromStart: string[] = []) =>
      (
        await workspace.checkout({
          revision:
            fromStart.length === 0
              ? revision
              : await workspace.revisions.compose(
                  revision,
                  new Map(fromStart.map((path) => [path, { from: workspace.startCommit }])),
                ),
          into: join(tempDir(), 'clean'),
          signal,
        })
      ).copyDir,
  };
}

export const paths = (list: { path: string }[]) => list.map(({ path }) => path);

/** Everything of the user's that a session must leave alone: files, times, index, settings and refs. */
export function fingerprint(dir: string) {
  return sh(
    dir,
    `find . -name .git -prune -o ! -type d -printf '%p %y %m %T@ %l\\n' | sort
     find . -name .git -prune -o -type f -print0 | sort -z | xargs -0r sha1sum
     if git=$(git rev-parse --git-dir 2>/dev/null); then
       cat "$git/HEAD"; sha1sum "$git/index" 2>/dev/null || :; git config --local -l
       git for-each-ref | grep -v refs/heads/sandporch/ || :
     else ls -A; fi`,
  );
}

/** Every file, link and folder with its permissions and content, and no times. */
export function contents(dir: string) {
  return sh(
    dir,
    `find . -name .git -prune -o -printf '%p %y %m %l\\n' | sort
     find . -name .git -prune -o -type f -print0 | sort -z | xargs -0r sha1sum`,
  );
}

export const codes = ({ warnings }: { warnings: { code: string }[] }) => warnings.map(({ code }) => code);
