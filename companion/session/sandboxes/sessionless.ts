import { createEgress, type Egress } from '../../egress';
import type { Environment } from '../../protocol/shapes';
import type { SessionState } from '../../protocol/state';
import { LOG_VERSION } from '../../protocol/version';
import { type Journal, journalInMemory } from '../log/journal';
import type { SharedResources } from '../shared-resources';
import { SandboxLauncher } from './launcher';

interface Sessionless extends Pick<SessionState, 'session' | 'root' | 'dir' | 'branch' | 'sandbox' | 'options'> {
  env: Environment;
  temporaryDir: string;
  /** Hears of each host that was refused. Nobody is asked about one. */
  onBlocked(text: string): void;
}

/** What launches sandboxes for work that has no session and no log. The caller closes `egress`. */
export function sessionlessLauncher(
  shared: SharedResources,
  { env, temporaryDir, onBlocked, ...created }: Sessionless,
): { journal: Journal; egress: Egress; launcher: SandboxLauncher } {
  const windows = shared.sandboxes.runsWindows(created.sandbox, created.options.image);
  const journal = journalInMemory({
    kind: 'session.created',
    version: LOG_VERSION,
    name: created.session,
    windows,
    ...created,
  });
  journal.listen((update) => {
    if ('seq' in update && update.kind === 'network.decision' && !update.allowed)
      onBlocked(`Blocked ${update.host}:${update.port}: ${update.reason}`);
  });
  const egress = createEgress({
    ...{ options: created.options, clientEnv: env, emit: journal.emit },
    ask: () => Promise.resolve(undefined),
    grants: { list: () => shared.settings.hostGrants(created.root), add: () => Promise.resolve() },
  });
  const launcher = new SandboxLauncher({ shared, journal, egress, env: () => env, storage: { temporaryDir } });
  return { journal, egress, launcher };
}
