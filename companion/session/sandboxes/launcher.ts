import { mkdir } from 'node:fs/promises';
import { join } from 'node:path';
import type { Egress } from '../../egress';
import type { GuestLink } from '../../protocol/guest';
import { capabilitiesOf } from '../../protocol/sandboxes';
import type { Environment } from '../../protocol/shapes';
import type { Sandbox, SandboxSpec } from '../../sandbox/types';
import type { Copy, Workspace } from '../../workspace/types';
import { BuildCache } from './build-cache';
import type { SharedResources } from '../shared-resources';
import type { Journal } from '../log/journal';
import type { SessionStorage } from '../log/storage';

/** A sandbox with the session's network attached. */
export interface SessionSandbox extends Sandbox {
  copyDir: string;
  /** The host's side of its home folder, if the two share that. */
  homeDir?: string;
  hasRoot: boolean;
  watchRefusals: Egress['watchRefusals'];
}

export interface LauncherParts {
  shared: SharedResources;
  journal: Journal;
  storage: Pick<SessionStorage, 'temporaryDir'>;
  env(): Environment;
  /** Absent for a sandbox that only reads the files. */
  egress?: Egress;
}

/** Starts one session's sandboxes: its own, and those for checks and forks. */
export class SandboxLauncher {
  private launched = 0;

  constructor(private readonly parts: LauncherParts) {}

  async launch(
    copy: Copy,
    role: 'main' | 'other',
    signal: AbortSignal,
    filled?: Promise<Copy>,
  ): Promise<SessionSandbox> {
    const { shared, journal, storage, env, egress } = this.parts;
    const { session, sandbox: kind, root, dir, options } = journal.state;
    const id = `${session}-${++this.launched}`;
    const scratchDir = join(storage.temporaryDir, id);
    let sharedHome: string | undefined;
    const fillHome: SandboxSpec['fillHome'] = async (homeDir, programs) => {
      await new BuildCache(shared, journal.state).restore('home', (sharedHome = homeDir));
      return ((await filled) ?? copy).fillHome?.({ homeDir, programs, signal });
    };
    const spec: SandboxSpec = {
      ...{ id, session, role, kind, root, dir, options, scratchDir, signal, filled },
      copyDir: copy.copyDir,
      objectDirs: copy.objectDirs,
      packHistory: async () => ((await filled) ?? copy).packHistory?.(signal),
      dependencies: async () => ((await filled) ?? copy).dependencies,
      fillHome: egress && fillHome,
      clientEnv: env(),
      onProgress: (text) => void (role === 'main' && journal.emit({ kind: 'session.progress', text })),
    };
    const sandbox = await shared.sandboxes.launch(spec);
    try {
      await egress?.attach(sandbox.guest, role);
    } catch (error) {
      await sandbox.stop();
      throw error;
    }
    return {
      ...sandbox,
      copyDir: copy.copyDir,
      homeDir: sandbox.ownCopy ? undefined : sharedHome,
      hasRoot: capabilitiesOf(kind).root !== 'never',
      watchRefusals: () => egress?.watchRefusals() ?? (() => undefined),
      stop: () => sandbox.stop(),
      asRoot: <T>(use: (guest: GuestLink) => Promise<T>) =>
        sandbox.asRoot(async (guest) => {
          if (guest !== sandbox.guest) await egress?.attach(guest, 'other');
          return use(guest);
        }),
    };
  }

  /** A fresh sandbox on a clean checkout. Stopping it removes the checkout. */
  async launchClean(
    workspace: Workspace,
    from: { revision: string },
    signal: AbortSignal,
    prepare?: (copy: Copy) => Promise<void>,
  ): Promise<SessionSandbox> {
    const { trash } = this.parts.shared.spares;
    const parent = join(this.parts.storage.temporaryDir, `checkout-${++this.launched}`);
    const into = join(parent, 'project');
    await mkdir(into, { recursive: true });
    const filled = workspace.checkout({ ...from, into, signal }).then(async (copy) => (await prepare?.(copy), copy));
    const settled = Promise.allSettled([filled]);
    try {
      // The sandbox starts while its files are checked out.
      const box = await this.launch({ copyDir: into, objectDirs: workspace.objectDirs }, 'other', signal, filled);
      return { ...box, stop: () => box.stop().finally(() => trash.discard(parent)) };
    } catch (error) {
      await settled;
      await trash.discard(parent);
      throw error;
    }
  }
}
