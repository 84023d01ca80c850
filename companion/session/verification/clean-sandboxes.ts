import { join, posix, relative } from 'node:path';
import type { CleanSandbox, OpenSandbox } from '../../proof';
import type { SetupStep } from '../../protocol/events/session';
import { LIMITS } from '../../protocol/limits';
import { capabilitiesOf } from '../../protocol/sandboxes';
import { runCommand } from '../../terminal';
import type { Workspace } from '../../workspace/types';
import type { SessionSandbox, SandboxLauncher } from '../sandboxes/launcher';
import { BuildCache } from '../sandboxes/build-cache';
import type { SharedResources } from '../shared-resources';
import type { Journal } from '../log/journal';
import { ProjectSetup } from '../sandboxes/project-setup';
import { type Run, runSetup, startServices } from '../sandboxes/provision';
import { listSome } from '../text';

export interface CleanSandboxParts {
  shared: SharedResources;
  journal: Journal;
  launcher: SandboxLauncher;
  workspace: Workspace;
  /** The agent's, replayed before the project's own set-up. */
  setupSteps: SetupStep[];
  /** A revision that no agent has written. Only a run on it may fill the build cache. */
  usersOwn?: string;
  /** Runs commands where people can watch. */
  inPane?(signal: AbortSignal): Run;
  /** Looks at the work's checkout before anything has run in it. */
  inspect?(dir: string): Promise<void>;
}

/** Gives the prover its sandboxes: each on a clean checkout, after the set-up and the services. */
export function cleanSandboxes(parts: CleanSandboxParts): OpenSandbox {
  const { shared, journal, launcher, workspace, setupSteps } = parts;
  return async (revision, isWatched, signal): Promise<CleanSandbox> => {
    const { options, root, dir, sandbox } = journal.state;
    const buildCache = new BuildCache(shared, journal.state);
    const hidden: Run = (guest, command, seconds) =>
      runCommand(guest, { command, timeoutMs: seconds * 1000, signal, noInput: true });
    const run = (isWatched && parts.inPane?.(signal)) || hidden;
    const setup = new ProjectSetup(shared, journal, revision === workspace.startCommit && setupSteps.length === 0);
    const box = await launcher.launchClean(workspace, { revision }, signal, async (copy) => {
      if (isWatched) await parts.inspect?.(join(copy.copyDir, relative(root, dir)));
      await setup.restore(copy.copyDir);
      if (capabilitiesOf(sandbox).sharesCopy) await buildCache.restore('checkout', copy.copyDir);
    });
    try {
      const undone = await replaySteps(parts, box, revision, (steps) =>
        // A step that installs from the new files fails on the old ones, and says nothing of the checks.
        runSetup(box, steps, run).catch((error: unknown) => (isWatched ? Promise.reject(error as Error) : undefined)),
      );
      await setup.run(box, run, hidden);
      await startServices(box, options.services ?? [], hidden);
      return {
        guest: box.guest,
        root: posix.resolve(box.dir, relative(dir, root)),
        dir: box.dir,
        async run(command, timeoutSeconds = Infinity) {
          const refusals = box.watchRefusals();
          const seconds = Math.min(timeoutSeconds, options.checkTimeoutSeconds ?? LIMITS.checkDefaultSeconds);
          const result = await run(box.guest, command, seconds);
          return { ...result, note: [refusals(), undone].filter(Boolean).join('\n') };
        },
        async close() {
          const fills = revision === parts.usersOwn && setupSteps.length === 0 && !signal.aborted;
          if (fills && box.homeDir) await buildCache.save({ home: box.homeDir, checkout: box.copyDir });
          await box.stop();
        },
      };
    } catch (error) {
      await box.stop();
      throw error;
    }
  };
}

/** Two runs at once would meet on the same ports or database. */
export function sharesHostPorts({ state }: Journal): boolean {
  return !capabilitiesOf(state.sandbox).ownNetwork || Boolean(state.options.hostPorts?.length);
}

/** A step may install things, but what is checked is the commit. Gives a note if a step had changed that. */
async function replaySteps(
  { workspace, setupSteps }: CleanSandboxParts,
  box: SessionSandbox,
  revision: string,
  replay: (steps: SetupStep[]) => Promise<void>,
): Promise<string | undefined> {
  if (setupSteps.length === 0) return undefined;
  const undone = await workspace.keepingFiles(box.guest, { revision }, () => replay(setupSteps));
  return undone.length > 0 ? `A setup step's changes to committed files were undone: ${listSome(undone)}.` : undefined;
}
