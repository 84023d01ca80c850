import { basename, isAbsolute } from 'node:path';
import type { z } from 'zod';
import { checkModelChoice, withAgentAccess } from '../../agent';
import { checkNetworkOptions } from '../../egress';
import { searchEndpoint } from '../../web/search';
import { SandporchError } from '../../protocol/errors';
import type { Methods } from '../../protocol/methods';
import { installedAgentOf } from '../../protocol/agent-choice';
import { capabilitiesOf } from '../../protocol/sandboxes';
import { requireTmux } from '../../terminal';
import { createWorkspace, createWorkspaceAt, findProject, findStartPoint, takenBranches } from '../../workspace';
import type { Project } from '../../workspace/types';
import { readForgeStart } from '../forge/start';
import { findHandoff } from '../handoff/handoff';
import { branchOf, checkName, freeName, slugOf } from '../names';
import { type Opening, openSession, requireModel } from './opening';
import { openNamedProject } from '../projects';
import type { Registry } from '../registry';
import type { Session } from '../session';
import { checkUploads } from '../conversation/attachments';
import { saveRequested, UNMETERED } from '../conversation/present-settings';

type StartRequest = z.output<Methods['session.start']['params']>;

/** Refuses what can be known to fail before anything is made, then opens the session. */
export function startSession(
  registry: Registry,
  request: StartRequest,
  onCreated: (id: string) => void,
): Promise<Session> {
  return settleStart(registry, request, onCreated, (opening) => openSession(registry, opening));
}

/** Checks a request and settles its options. `use` is called while the chosen name is still free. */
export async function settleStart<T>(
  registry: Registry,
  request: StartRequest,
  onCreated: (id: string) => void,
  use: (opening: Opening) => T,
): Promise<T> {
  const { shared } = registry;
  const { env } = request;
  if (request.name !== undefined) checkName(request.name);
  if (request.task?.trim() === '')
    throw new SandporchError('usage', 'The task is empty. Say what the agent should do.');
  checkUploads(request.attachments);
  const project = await findProject(await folderOf(registry, request), env);
  const [{ options: resolved, notices }, branches, logHandoff] = await Promise.all([
    shared.settings.resolve(project, request.options, env),
    takenBranches(project, env),
    findHandoff(shared, project.root),
  ]);
  checkNetworkOptions(resolved, env);
  if (resolved.search) searchEndpoint(resolved.search);
  if (request.task !== undefined && resolved.reviewModel) checkModelChoice(resolved.reviewModel, env);
  if (request.task !== undefined) requireModel(resolved, env);
  const fromForge = await readForgeStart(project, resolved, request);
  const task = request.task && (fromForge?.task ?? request.task);
  const startPoint =
    fromForge?.startPoint ??
    (resolved.base === undefined ? undefined : await findStartPoint(project, resolved.base, env));
  resolved.base ??= startPoint?.commit;
  const attachments = [...(request.attachments ?? []), ...(fromForge?.pictures ?? [])];
  notices.push(...(fromForge?.notices ?? []));
  const [sandbox] = await Promise.all([shared.sandboxes.choose(resolved.sandbox, env), requireTmux(env)]);
  // An agent that only the settings name gets no access to a session that has no task for it.
  const isForAgent = task !== undefined || request.options.agent !== undefined;
  const options = isForAgent
    ? withAgentAccess(resolved, sandbox, project.root, env)
    : { ...resolved, agent: undefined };
  if (installedAgentOf(options)) checkNetworkOptions(options, env);
  if (installedAgentOf(options) && options.maxCostUsd !== undefined) {
    if (request.options.maxCostUsd !== undefined) throw new SandporchError('usage', UNMETERED);
    notices.push(UNMETERED);
  }
  // A later sandbox of the session must not pick another.
  if (capabilitiesOf(sandbox).programs === 'disk-image') options.image = shared.sandboxes.images.choose(options.image);
  if (installedAgentOf(options) && shared.sandboxes.runsWindows(sandbox, options.image)) {
    throw new SandporchError(
      'usage',
      'An installed agent cannot run in Windows. Use the built-in one, or `sandporch mcp`.',
    );
  }
  const copyDependencies = await shared.sandboxes.runsHostBinaries(sandbox, project.root, options.image);

  const name = chooseName(registry, { name: request.name, task: fromForge?.task ?? task }, project, branches);
  const earlierStorageDirs = project.isRepository ? [] : earlierStorageOf(registry, project);
  return use({
    ...{ name, project, sandbox, options, env, copyDependencies },
    createWorkspace: (spec) =>
      startPoint ? createWorkspaceAt(spec, startPoint) : createWorkspace({ ...spec, earlierStorageDirs }),
    task: task === undefined ? undefined : { by: 'owner', text: task, attachments },
    costGroup: request.costGroup,
    keepOpen: request.keepOpen || task === undefined,
    onCreated(session) {
      const { id, journal } = session;
      saveRequested(session, request.options);
      onCreated(id);
      for (const notice of notices) journal.notice('warning', notice);
      logHandoff(journal);
      if (fromForge) journal.emit(fromForge.linked);
      if (fromForge && task === undefined) journal.emit({ kind: 'agent.told', text: fromForge.task });
    },
  });
}

function earlierStorageOf(registry: Registry, project: Project): string[] {
  const earlier = registry.list().filter(({ root, parent }) => root === project.root && parent === undefined);
  return earlier.reverse().map(({ session }) => registry.find(session).storage.workspaceDir);
}

async function folderOf({ shared }: Registry, { dir, project, task }: StartRequest): Promise<string> {
  if (dir === undefined) return openNamedProject(shared, project ?? task ?? '');
  if (!isAbsolute(dir))
    throw new SandporchError('invalid-arguments', `The folder must be an absolute path, not ${dir}.`);
  return dir;
}

export function chooseName(
  registry: Registry,
  { name, task }: Pick<StartRequest, 'name' | 'task'>,
  project: Project,
  branches: Set<string>,
): string {
  if (name === undefined) {
    const wanted = slugOf(task?.trimStart().split('\n', 1)[0] ?? '') || slugOf(basename(project.dir)) || 'session';
    return freeName(wanted, (one) => registry.isTaken(one) || branches.has(branchOf(one)));
  }
  if (registry.named(name).some(({ isActive }) => isActive)) {
    throw new SandporchError('conflict', `A session named ${name} is open. Stop it, or choose another name.`);
  }
  if (branches.has(branchOf(name))) {
    throw new SandporchError(
      'conflict',
      `The branch ${branchOf(name)} exists. Choose another name, or delete the branch.`,
    );
  }
  return name;
}
