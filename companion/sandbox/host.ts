import { tmpdir } from 'node:os';
import { delimiter, join } from 'node:path';
import { pathFolders } from '../system/programs';
import { TOOLCHAINS } from './toolchains/known-toolchains';
import { layOver } from '../protocol/variables';
import { allowedVariables, homeOf, pickVariables } from './environment';
import { OWN_NODE_ENV } from '../protocol/own-node';
import { HELPER_BUNDLE, NODE_FLAGS, spawnHelper } from './helper-process';
import { killMarked, markOf } from './host-processes';
import { splitLimits } from './limits';
import { isWithin } from './paths';
import { moved, relocateDependencies } from './relocation';
import type { Backend, SandboxHost } from './types';

const EXIT_MS = 2000;
const ALSO_ALLOWED = [
  ...['USER', 'LOGNAME', 'GIT_CONFIG_GLOBAL', 'XDG_CONFIG_HOME', 'XDG_CACHE_HOME', 'XDG_DATA_HOME'],
  ...['GIT_AUTHOR_NAME', 'GIT_AUTHOR_EMAIL', 'GIT_COMMITTER_NAME', 'GIT_COMMITTER_EMAIL', 'EMAIL'],
  ...['GOPATH', 'GOMODCACHE', 'GRADLE_USER_HOME', 'MAVEN_USER_HOME', 'PYTHONUSERBASE'],
  ...TOOLCHAINS.flatMap(({ variable }) => variable ?? []),
];

/** No isolation: the same helper, as the user, on the working copy where it lies. */
export function hostBackend(host: SandboxHost): Backend {
  return {
    check: async () => undefined,
    runsHostBinaries: () => true,
    describe: async () => undefined,
    reap: (ids) => killMarked(host, ids),
    async start(spec) {
      const { clientEnv, copyDir, root } = spec;
      const inCopy = (path: string): string => moved(path, [{ from: root, to: copyDir }]);
      const helper = spawnHelper([process.execPath, ...NODE_FLAGS, join(host.distDir, HELPER_BUNDLE)], {
        ...OWN_NODE_ENV,
        ...markOf(host, spec.id),
        TMPDIR: spec.scratchDir,
      });
      const home = homeOf(clientEnv);
      const env = layOver(
        {
          ...allowedVariables(clientEnv),
          ...pickVariables(clientEnv, (name) => ALSO_ALLOWED.includes(name)),
          ...(clientEnv.VIRTUAL_ENV && { VIRTUAL_ENV: inCopy(clientEnv.VIRTUAL_ENV) }),
          HOME: home,
          PATH: pathFolders(clientEnv)
            .map((folder) => (isWithin(home, root) ? folder : inCopy(folder)))
            .join(delimiter),
          TMPDIR: clientEnv.TMPDIR ?? tmpdir(),
        },
        spec.options.env,
      );
      return {
        transport: helper.transport,
        ended: helper.ended,
        config: { root: copyDir, dir: inCopy(spec.dir), env, isolated: false },
        objectDirs: spec.objectDirs,
        unenforced: splitLimits(spec.options.limits, []).unenforced,
        afterHandshake: (guest) => relocateDependencies(guest, spec, copyDir),
        async stop() {
          if (!(await helper.endsWithin(EXIT_MS))) helper.child.kill('SIGKILL');
          await helper.ended;
          await killMarked(host, [spec.id]);
        },
      };
    },
  };
}
