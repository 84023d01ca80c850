import { join } from 'node:path';
import type { Upload } from '../../protocol/attachments';
import { SandporchError } from '../../protocol/errors';
import type { EventBody } from '../../protocol/events';
import { FROM_FORGE } from '../../protocol/forge-task';
import type { Options } from '../../protocol/options';
import { countOf } from '../../protocol/report-text';
import type { Environment } from '../../protocol/shapes';
import type { ProjectRequest } from '../../publish/types';
import type { Project, StartPoint } from '../../workspace/types';
import { issueTask, pullRequestTask } from './tasks';

/** What a session takes from the issue or the pull request that it starts on. */
export interface ForgeStart {
  task: string;
  pictures: Upload[];
  notices: string[];
  linked: EventBody;
  startPoint?: StartPoint;
}

export function projectRequest(root: string, options: Options, env: Environment, signal: AbortSignal): ProjectRequest {
  return { root, gitDir: join(root, '.git'), target: options.publish ?? {}, env, signal };
}

/** Undefined unless the options name an issue or a pull request. */
export async function readForgeStart(
  project: Project,
  options: Options,
  { task, env }: { task?: string; env: Environment },
): Promise<ForgeStart | undefined> {
  const { issue: issueReference, pr, base } = options;
  if (issueReference === undefined && pr === undefined) return undefined;
  if (pr !== undefined && (issueReference ?? base) !== undefined)
    throw new SandporchError('usage', 'A pull request brings its own task and commit. Leave out --issue and --base.');
  if (pr !== undefined && !project.isRepository)
    throw new SandporchError(
      'usage',
      `${project.root} is not in a git repository. Clone the pull request's, and run this there.`,
    );
  const usersWords = task === FROM_FORGE ? undefined : task;
  const request = projectRequest(project.root, options, env, new AbortController().signal);
  const { readIssue, readPullRequest } = await import('../../publish');

  if (issueReference !== undefined) {
    const { issue, comments, pictures, notes } = await readIssue(request, issueReference);
    const linked: EventBody = { kind: 'forge.linked', issue: { number: issue.number, url: issue.url } };
    return { task: issueTask(issue, comments, usersWords), pictures, notices: notes, linked };
  }
  const { pull, link, commit, baseRef, untrusted, pictures, notes, ...work } = await readPullRequest(request, pr!);
  if (untrusted.length > 0)
    notes.push(
      `The task leaves out ${countOf(untrusted.length, 'comment')} by people who are not known to have write access.`,
    );
  return {
    task: pullRequestTask(pull, work, usersWords),
    pictures,
    notices: notes,
    linked: { kind: 'forge.linked', pullRequest: link, seen: [...work.failed, ...work.comments].map(({ id }) => id) },
    startPoint: { commit, branch: pull.baseBranch, ref: baseRef },
  };
}
