import { join, posix } from 'node:path';
import type { Egress } from '../egress';
import { type Check, type OpenSandbox, Prover } from '../proof';
import { runTrial, type Trial } from '../proof/trials';
import type { Attempts } from '../proof/types';
import type { SetupStep } from '../protocol/events/session';
import type { Settled } from '../session/lifecycle/opening';
import { sessionlessLauncher } from '../session/sandboxes/sessionless';
import type { SharedResources } from '../session/shared-resources';
import { type CleanSandboxParts, cleanSandboxes, sharesHostPorts } from '../session/verification/clean-sandboxes';
import { removeTree } from '../system/remove';
import type { Workspace } from '../workspace/types';
import type { Testbed } from './cross-tests';
import type { Machine, Needs } from './machine';

interface SourceParts {
  shared: SharedResources;
  machine: Machine;
  group: string;
  groupDir: string;
  settled: Settled;
  workspace: Workspace;
  signal: AbortSignal;
}

/**
 * The commit that a group's attempts are forked from, and the clean sandboxes that belong to none of them. An attempt
 * that ends or crashes therefore takes nothing with it that the others need.
 */
export class Source implements Testbed {
  readonly workspace: Workspace;
  readonly repository: Workspace['revisions'];
  readonly base: string;
  readonly dir: string;
  readonly needs: Needs;
  private readonly clean: Omit<CleanSandboxParts, 'setupSteps'>;
  private readonly egress: Egress;
  private readonly prover: Prover;
  private readonly ending = new AbortController();
  private readonly trials = new Map<string, Promise<Attempts[]>>();

  constructor(private readonly parts: SourceParts) {
    const { shared, workspace, signal } = parts;
    const { project, sandbox, options, env } = parts.settled;
    const { journal, egress, launcher } = sessionlessLauncher(shared, {
      ...{
        session: parts.group,
        root: project.root,
        dir: project.dir,
        branch: workspace.branch,
        sandbox,
        options,
        env,
      },
      temporaryDir: this.temporaryDir,
      onBlocked: () => undefined,
    });
    if (signal.aborted) this.ending.abort(signal.reason);
    signal.addEventListener('abort', () => this.ending.abort(signal.reason));
    this.workspace = workspace;
    this.repository = workspace.revisions;
    this.base = workspace.startCommit;
    this.dir = posix.relative(project.root, project.dir) || '.';
    this.needs = { sandbox, options, sharesTheHost: sharesHostPorts(journal) };
    this.egress = egress;
    this.clean = { shared, journal, launcher, workspace, usersOwn: options.base === undefined ? this.base : undefined };
    const { repository, dir } = this;
    this.prover = new Prover({ repository, dir, open: this.opener([]), sequential: false, signal: this.ending.signal });
  }

  /** How the checks fare on the old code. Each runs there once for the whole group. */
  baseline(checks: Check[]): Promise<Attempts[]> {
    return this.prover.baseline(this.base, checks);
  }

  queued(open: OpenSandbox): OpenSandbox {
    return this.parts.machine.queued(this.needs, open);
  }

  /** Attempts often agree to the byte, so a trial that was run before is not run again. */
  run(trial: Trial, setupSteps: SetupStep[]): Promise<Attempts[]> {
    const steps = [...new Map(setupSteps.map((step) => [step.command, step])).values()];
    const key = JSON.stringify([trial, steps]);
    const results = this.trials.get(key) ?? runTrial(this.opener(steps), trial, this.ending.signal);
    this.trials.set(key, results);
    return results;
  }

  async close(): Promise<void> {
    this.ending.abort();
    await Promise.allSettled([this.prover.drain(), ...this.trials.values()]);
    await Promise.allSettled([this.egress.close(), this.workspace.release()]);
    await removeTree(this.temporaryDir);
  }

  private get temporaryDir(): string {
    return temporaryDirOf(this.parts.groupDir);
  }

  private opener(setupSteps: SetupStep[]): OpenSandbox {
    return this.queued(cleanSandboxes({ ...this.clean, setupSteps }));
  }
}

export function temporaryDirOf(groupDir: string): string {
  return join(groupDir, 'tmp');
}

export function workspaceDirOf(groupDir: string): string {
  return join(groupDir, 'workspace');
}
