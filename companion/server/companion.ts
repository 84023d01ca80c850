import { join } from 'node:path';
import { Groups } from '../attempts/groups';
import type { Home } from '../client/home';
import type { Environment } from '../protocol/shapes';
import { createSandboxes } from '../sandbox';
import { Children } from '../session/children';
import type { SharedResources } from '../session/shared-resources';
import { Followers } from '../session/forge/followers';
import { Registry } from '../session/registry';
import { StandaloneVerifier } from '../session/verification/standalone';
import { createSettings } from '../settings';
import { Trash } from '../system/trash';
import { SpareCopies } from '../workspace';
import { Attendance } from './attendance';
import { Editors } from './editors';
import { SharedRooms, type ServeMember } from '../rooms/owner/shared-rooms';
import { JoinedRooms } from '../rooms/member/joined-rooms';
import { CostLedger } from '../session/cost-ledger';

/** The services that every connection shares. */
export interface Companion {
  home: Home;
  registry: Registry;
  groups: Groups;
  followers: Followers;
  verifier: StandaloneVerifier;
  attendance: Attendance;
  editors: Editors;
  rooms: SharedRooms;
  joined: JoinedRooms;
  /** Resolves once the sessions on disk are known, and those of a killed companion are saved. */
  loaded: Promise<void>;
  /** Saves and closes every session. The process exits soon after it resolves. */
  stop(): Promise<void>;
}

export function createCompanion(
  home: Home,
  distDir: string,
  { stop, serveMember }: Pick<Companion, 'stop'> & { serveMember: ServeMember },
): Companion {
  const { stateDir, configDir, cacheDir, runDir } = home;
  const attendance = new Attendance();
  const editors = new Editors();
  const shared: SharedResources = {
    ...{ stateDir, cacheDir, runDir, distDir, editors },
    sandboxes: createSandboxes({
      distDir,
      cacheDir,
      runDir,
      imagesDir: join(stateDir, 'images'),
      homeId: home.id,
      hiddenPaths: [stateDir, configDir, runDir],
    }),
    spares: new SpareCopies(join(stateDir, 'spares'), new Trash(join(stateDir, 'trash'))),
    settings: createSettings({ configDir, stateDir }),
    costs: new CostLedger(() => registry),
    groups: new Map(),
    isAttended(session) {
      const parent = registry.get(session)?.status.parent;
      return attendance.covers(session) || (parent !== undefined && shared.isAttended(parent));
    },
  };
  const registry: Registry = new Registry(shared, (parent, sessions) => new Children(parent, sessions));
  const joined = new JoinedRooms(registry);
  const groups = new Groups(registry);
  const followers = new Followers(registry);
  const verifier = new StandaloneVerifier(registry.shared);
  const loaded = registry
    .load()
    .then(() => groups.load())
    .then(() => shared.spares.expire().catch(console.error))
    .then(() => followers.load(process.env as Environment))
    .then(() => verifier.sweep().catch(console.error))
    .then(() => joined.load(process.env as Environment));
  return {
    home,
    registry,
    groups,
    followers,
    verifier,
    attendance,
    editors,
    rooms: new SharedRooms(serveMember),
    joined,
    stop,
    loaded,
  };
}
