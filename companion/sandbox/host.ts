import { readdir, readFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { delimiter, join, relative } from 'node:path';
import { pathFolders } from '../system/programs';
import { TOOLCHAINS } from './toolchains/known-toolchains';
import { layOver } from '../protocol/variables';
import { allowedVariables, homeOf, pickVariables } from './environment';
import { OWN_NODE_ENV } from '../protocol/own-node';
import { HELPER_BUNDLE, killProcess, NODE_FLAGS, spawnHelper } from './helper-process';
import { splitLimits } from './limits';
import { isWithin } from './paths';
import type { Backend, SandboxHost } from './types';

/** Every process of a session inherits this variable, which finds them once their helper has gone. */
const MARK = 'SANDPORCH_SANDBOX';
const EXIT_MS = 2000;
const SWEEPS = 10;
const ALSO_ALLOWED = [
  ...['USER', 'LOGNAME', 'GIT_CONFIG_GLOBAL', 'XDG_CONFIG_HOME', 'XDG_CACHE_HOME', 'XDG_DATA_HOME'],
  ...['GIT_AUTHOR_NAME', 'GIT_AUTHOR_EMAIL', 'GIT_COMMITTER_NAME', 'GIT_COMMITTER_EMAIL', 'EMAIL'],
  ...['GOPATH', 'GOMODCACHE', 'GRADLE_USER_HOME', 'MAVEN_USER_HOME', 'PYTHONUSERBASE'],
  ...TOOLCHAINS.flatMap(({ variable }) => variable ?? []),
];

/** No isolation: the same helper, as the user, on the working copy where it lies. */
export function hostBackend(host: SandboxHost): Backend {
  const markOf = (id: string): string => `${host.homeId}/${id}`;
  return {
    check: async () => undefined,
    runsHostBinaries: () => true,
    describe: async () => undefined,
    reap: (ids) => killMarked(ids.map(markOf)),
    async start(spec) {
      const { clientEnv, copyDir, root } = spec;
      const inCopy = (path: string): string => (isWithin(path, root) ? join(copyDir, relative(root, path)) : path);
      const helper = spawnHelper([process.execPath, ...NODE_FLAGS, join(host.distDir, HELPER_BUNDLE)], {
        ...OWN_NODE_ENV,
        [MARK]: markOf(spec.id),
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
        async stop() {
          if (!(await helper.endsWithin(EXIT_MS))) helper.child.kill('SIGKILL');
          await helper.ended;
          await killMarked([markOf(spec.id)]);
        },
      };
    },
  };
}

/** Needs /proc. Elsewhere, only the helper's own clean-up ends what commands left running. */
async function killMarked(marks: string[]): Promise<void> {
  for (let sweep = 0, found = true; found && sweep < SWEEPS; sweep++) {
    found = false;
    const pids = (await readdir('/proc').catch(() => [])).map(Number).filter((pid) => pid && pid !== process.pid);
    for (const pid of pids) {
      const variables = await readFile(`/proc/${pid}/environ`, 'latin1').catch(() => '');
      if (!marks.some((mark) => variables.includes(`${MARK}=${mark}\0`))) continue;
      killProcess(pid);
      found = true;
    }
  }
}
