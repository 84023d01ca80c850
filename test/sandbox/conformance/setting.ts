import { join } from 'node:path';
import { LOCKED_FOLDER, type Setting } from '../../../companion/cli/conformance/fixture';
import { type Connection, connectIfRunning } from '../../../companion/client';
import { shellWord } from '../../../companion/protocol/shell';
import { type Defer, sh } from '../../support/folders';
import type { Rig, Target } from './rig';

/** Gives the product's checks the rig's companion, and what only a test knows of the engine. */
export function settingOf(rig: Rig, { enforces }: Target, defer: Defer): Setting {
  const { owner, options, secret } = rig;
  const { home, env } = rig.home;
  let connection: Connection | undefined;
  defer(() => connection?.client.close());
  return {
    ...{ env, options, secret, enforces },
    privatePaths: [
      ...['notes.txt', '.ssh/id_ed25519'].map((name) => join(owner.env.HOME, name)),
      ...[home.socket, home.logFile],
    ],
    async connect() {
      if (connection?.client.isOpen) return connection;
      // The companion has to be started by its own account.
      if (connection) await rig.cli('list');
      return (connection = (await connectIfRunning(home))!);
    },
    project: (files) => rig.project(files),
    git: (dir, ...args) => rig.git(dir, args.map(shellWord).join(' ')),
    async leftovers() {
      // Files may go while it looks.
      const strays = sh('/', `find ${home.stateDir} ! -uid ${owner.uid} -o -name ${LOCKED_FOLDER} 2>/dev/null || :`);
      return [...(await rig.inventory()), ...strays.split('\n').filter(Boolean)];
    },
  };
}
