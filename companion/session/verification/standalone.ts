import { randomBytes } from 'node:crypto';
import { mkdir } from 'node:fs/promises';
import { isAbsolute, join, posix } from 'node:path';
import type { z } from 'zod';
import { checkNetworkOptions } from '../../egress';
import {
  type Check,
  describeMissing,
  findMissingPrograms,
  judge,
  type MissingProgram,
  type OpenSandbox,
  type ProofRequest,
  Prover,
} from '../../proof';
import { SandporchError } from '../../protocol/errors';
import type { Methods } from '../../protocol/methods';
import type { Verification } from '../../protocol/report';
import { capabilitiesOf } from '../../protocol/sandboxes';
import { reportOf } from '../../protocol/status';
import { removeTree } from '../../system/remove';
import { createWorkspace, findProject } from '../../workspace';
import type { Workspace } from '../../workspace/types';
import { sessionlessLauncher } from '../sandboxes/sessionless';
import { describeGaps, type WithGuest } from '../sandboxes/gaps';
import type { SharedResources } from '../shared-resources';
import { withAnySignal } from '../../protocol/signals';
import { type CleanSandboxParts, cleanSandboxes, sharesHostPorts } from './clean-sandboxes';

type Request = Omit<z.output<Methods['proof.verify']['params']>, 'channel'>;

/** Proves work that no session did. It writes no branch and no log, and what it makes is gone when it returns. */
export class StandaloneVerifier {
  private readonly stopping = new AbortController();
  private readonly running = new Set<Promise<unknown>>();
  private readonly dir: string;

  constructor(private readonly shared: SharedResources) {
    this.dir = join(shared.stateDir, 'verifying');
  }

  get isBusy(): boolean {
    return this.running.size > 0;
  }

  /** Removes what a killed companion left. */
  sweep(): Promise<void> {
    return removeTree(this.dir);
  }

  verify(request: Request, onProgress: (text: string) => void, signal: AbortSignal): Promise<Verification> {
    const done = withAnySignal([signal, this.stopping.signal], (any) => this.run(request, onProgress, any));
    this.running.add(done);
    return done.finally(() => this.running.delete(done));
  }

  async closeAll(): Promise<void> {
    this.stopping.abort(new SandporchError('cancelled', 'The companion was stopped.'));
    await Promise.allSettled(this.running);
  }

  private async run(request: Request, onProgress: (text: string) => void, signal: AbortSignal): Promise<Verification> {
    const { shared } = this;
    const { env } = request;
    if (!isAbsolute(request.dir))
      throw new SandporchError('invalid-arguments', `The folder must be an absolute path, not ${request.dir}.`);
    const project = await findProject(request.dir, env);
    const { root, dir } = project;
    if (!project.isRepository) {
      throw new SandporchError(
        'usage',
        `${root} is in no git repository, so there is no old code to compare with. Commit the old code first.`,
      );
    }
    const { options, notices } = await shared.settings.resolve(project, request.options, env);
    notices.forEach(onProgress);
    checkNetworkOptions(options, env);
    const commands = options.checks?.length ? options.checks : [await this.projectsOwnCheck(dir, onProgress)];
    const checks = [...new Set(commands)].map((command): Check => ({ source: 'user', command }));
    const sandbox = await shared.sandboxes.choose(options.sandbox, env);
    if (capabilitiesOf(sandbox).programs === 'disk-image')
      options.image = shared.sandboxes.images.choose(options.image);

    const session = randomBytes(4).toString('hex');
    const branch = request.revision ?? 'the working tree';
    const storageDir = join(this.dir, session);
    const { journal, egress, launcher } = sessionlessLauncher(shared, {
      ...{ session, root, dir, branch, sandbox, options, env },
      temporaryDir: join(storageDir, 'tmp'),
      onBlocked: onProgress,
    });
    let workspace: Workspace | undefined;
    try {
      await mkdir(storageDir, { recursive: true, mode: 0o700 });
      workspace = await createWorkspace({
        ...{ project, env, signal, isForReading: true },
        branch: `sandporch/verify-${session}`,
        storageDir: join(storageDir, 'workspace'),
        include: options.include ?? [],
        copyDependencies: await shared.sandboxes.runsHostBinaries(sandbox, root, options.image),
        hiddenPaths: [shared.stateDir, shared.cacheDir, shared.runDir],
        cacheDir: shared.cacheDir,
        spares: shared.spares,
        onProgress,
      });
      const subject = await subjectOf(workspace, request);
      const launch = launcher.launchClean.bind(launcher, workspace, { revision: subject.head }, signal);
      const withGuest: WithGuest = (use) => launch().then((box) => use(box.guest).finally(() => box.stop()));
      (await describeGaps(journal.state, workspace, withGuest, signal)).forEach(onProgress);
      onProgress(`Comparing ${branch} with ${subject.base.slice(0, 10)}, in clean sandboxes.`);
      return await prove(
        { shared, journal, launcher, workspace, setupSteps: [] },
        { ...subject, checks, onProgress, signal },
      );
    } finally {
      await Promise.allSettled([egress.close(), workspace?.release()]);
      await removeTree(storageDir);
    }
  }

  private async projectsOwnCheck(dir: string, onProgress: (text: string) => void): Promise<string> {
    const command = await this.shared.settings.suggestCheck(dir);
    if (command === undefined) {
      throw new SandporchError(
        'usage',
        'No check was given, and the project has no usual test command. Name one with --check.',
      );
    }
    onProgress(`No check was given, so the project's own is used: ${command}`);
    return command;
  }
}

async function prove(parts: CleanSandboxParts, request: ProofRequest): Promise<Verification> {
  const { journal, workspace } = parts;
  const { root, dir, options } = journal.state;
  const openClean = cleanSandboxes({ ...parts, usersOwn: request.base });
  let missing: MissingProgram[] = [];
  const open: OpenSandbox = async (revision, isWork, signal) => {
    const sandbox = await openClean(revision, isWork, signal);
    const commands = isWork ? request.checks.map(({ command }) => command) : [];
    missing = [
      ...missing,
      ...(await findMissingPrograms(commands, sandbox.run, journal.state.windows).catch(() => [])),
    ];
    return sandbox;
  };
  const ending = new AbortController();
  const { revisions: repository, uncommittedCommit } = workspace;
  const prover = new Prover({
    repository,
    open,
    dir: posix.relative(root, dir) || '.',
    isWindows: journal.state.windows,
    sequential: sharesHostPorts(journal),
    signal: ending.signal,
  });
  const evidence = await prover.gather(request).finally(() => (ending.abort(), prover.drain()));
  if (missing.length > 0) throw new SandporchError('setup', missing.map(describeMissing).join(' '));

  const {
    outcome,
    proof: judged,
    checks,
    warnings,
  } = judge(evidence, {
    allowFailing: options.allowFailing ?? false,
    task: '',
  });
  const proof = await prover.withSurvivors({ ...request, evidence, proof: judged, options });
  const { session, name, ...blank } = reportOf(journal.state);
  const commits = await repository.commitsBetween(request.base, request.head);
  return {
    ...{ ...blank, outcome, proof, checks },
    commits: commits.filter((commit) => commit !== uncommittedCommit),
    files: evidence.changes.map(({ path }) => path),
    warnings: [...warnings, ...blank.warnings],
  };
}

/** A base that has moved on is met where the work left it, so that its later commits do not count against the work. */
async function subjectOf(
  { revisions, startCommit }: Workspace,
  request: Request,
): Promise<{ base: string; head: string }> {
  const head = request.revision === undefined ? startCommit : await revisions.resolve(request.revision);
  const named = request.base === undefined ? undefined : await revisions.resolve(request.base);
  const base = (await revisions.forkPoint(head, named)) ?? named;
  if (base !== undefined) return { base, head };
  const way = 'Name the old code with --base. In a shallow clone, fetch the history first.';
  throw new SandporchError('usage', `No main branch shares a commit with this work. ${way}`);
}
