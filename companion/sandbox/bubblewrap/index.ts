import { closeSync, openSync, writeFileSync } from 'node:fs';
import { release } from 'node:os';
import { join } from 'node:path';
import type { Duplex } from 'node:stream';
import { text } from 'node:stream/consumers';
import { OWN_NODE_ENV } from '../../protocol/own-node';
import type { Environment } from '../../protocol/shapes';
import { installHint } from '../../system/install';
import { findProgram } from '../../system/programs';
import { killProcess, spawnHelper } from '../helper-process';
import { splitLimits } from '../limits';
import { runProgram } from '../run-program';
import { AsyncMemo } from '../async-memo';
import { copyEnvironments } from '../toolchains/python-environments';
import type { Backend, StartedSandbox, LimitName, SandboxHost, SandboxSpec } from '../types';
import { Unavailable } from '../unavailable';
import { type Cgroups, findCgroups, removeCgroups } from './cgroups';
import { planSandbox } from './plan';
import { explainFailure, ISOLATION_FLAGS, probe } from './probe';
import { seccompFilter } from './seccomp';

const EXIT_MS = 5000;

/** Linux namespaces around the host's own programs. */
export function bubblewrapBackend(host: SandboxHost): Backend {
  const filter = seccompFilter(process.arch);
  const probes = new AsyncMemo<string[]>();
  const cgroupRecords = join(host.cacheDir, 'cgroups-v1');
  const groupName = (id: string): string => `sandporch-${host.homeId}-${id}`;

  async function findCommand(env: Environment): Promise<string[]> {
    if (!filter) {
      throw new Unavailable(`There is no seccomp filter for ${process.arch} processors.`, 'Use --sandbox container.');
    }
    const bwrap = findProgram('bwrap', env);
    if (!bwrap) {
      throw new Unavailable('bubblewrap (bwrap) is not installed.', `Install it with: ${installHint('bubblewrap')}`);
    }
    return probes.get(bwrap, () => probe(bwrap, env));
  }

  async function start(spec: SandboxSpec): Promise<StartedSandbox> {
    const bwrap = await findCommand(spec.clientEnv);
    const plan = await planSandbox(spec, host);
    await copyEnvironments(plan.copies, spec);
    const { outside, inside, unenforced } = await applyLimits(spec);
    const options = [
      ...ISOLATION_FLAGS,
      ...plan.options,
      ...Object.entries(OWN_NODE_ENV).flatMap((pair) => ['--setenv', ...pair]),
      ...['--info-fd', '3', '--seccomp', '5'],
    ];
    // With pipes, bubblewrap would wait until this process is free to close them.
    const inputs = [options.map((option) => `${option}\0`).join(''), filter!].map((content, index) => {
      const file = join(spec.scratchDir, `bubblewrap-${index}`);
      writeFileSync(file, content);
      return openSync(file, 'r');
    });
    const helper = spawnHelper([...outside, ...bwrap, '--args', '4', ...inside, ...plan.command], {}, 1, inputs);
    inputs.forEach((descriptor) => closeSync(descriptor));
    const filled = plan.fillCopies();
    filled.catch(() => undefined);
    let initPid = 0;
    text(helper.child.stdio[3] as Duplex).then(
      (info) => (initPid = Number(/"child-pid": *(\d+)/.exec(info)?.[1])),
      () => undefined,
    );
    return {
      transport: helper.transport,
      ended: helper.ended,
      config: { root: spec.root, dir: spec.dir, env: plan.env, isolated: true },
      objectDirs: plan.objectDirs,
      unenforced,
      afterHandshake: () => filled,
      explainFailure: (errorText) =>
        /namespace|uid map|RTM_/.test(errorText) ? explainFailure(errorText, bwrap.at(-1)!) : undefined,
      async stop() {
        // The kernel ends every process of a namespace with its first, and bubblewrap exits once that is done.
        if (helper.isRunning()) killProcess(initPid || -helper.child.pid!);
        if (!(await helper.endsWithin(EXIT_MS))) helper.child.kill('SIGKILL');
        await Promise.all([removeCgroups(groupName(spec.id), cgroupRecords), filled.catch(() => undefined)]);
      },
    };
  }

  /** Returns the arguments to prepend to bubblewrap's command, and to the helper's command inside it. */
  async function applyLimits({
    id,
    options,
    clientEnv,
  }: SandboxSpec): Promise<{ outside: string[]; inside: string[]; unenforced: LimitName[] }> {
    const none = { outside: [], inside: [], unenforced: [] };
    if (Object.keys(options.limits ?? {}).length === 0) return none;
    const cgroups = await findCgroups(clientEnv, cgroupRecords);
    const { limits, unenforced } = splitLimits(options.limits, enforceable(cgroups));
    const grouped = splitLimits(options.limits, cgroups.enforces).limits;
    return {
      unenforced,
      outside: Object.keys(grouped).length > 0 ? await cgroups.create(groupName(id), grouped) : [],
      inside: limits.processes && !grouped.processes ? [userProcessLimiter()!, `--nproc=${limits.processes}`] : [],
    };
  }

  return {
    check: async (env) => void (await findCommand(env)),
    runsHostBinaries: () => true,
    start,
    // The sandboxes themselves died with their companion.
    reap: async (ids) => void (await Promise.all(ids.map((id) => removeCgroups(groupName(id), cgroupRecords)))),
    async describe(env) {
      const bwrap = (await findCommand(env)).at(-1)!;
      const { stdout } = await runProgram([bwrap, '--version'], { env: {} });
      return {
        detail: `${stdout.trim()} at ${bwrap}`,
        enforces: enforceable(await findCgroups(env, cgroupRecords)),
        limitsFix: 'They need cgroup v2 with a systemd user session that is delegated them, or root on cgroup v1.',
      };
    },
  };
}

function enforceable({ enforces }: Cgroups): LimitName[] {
  return userProcessLimiter() ? [...enforces, 'processes'] : enforces;
}

/** From Linux 5.14, RLIMIT_NPROC is counted per user namespace. It never applies to root. */
function userProcessLimiter(): string | undefined {
  const countsApart = release().localeCompare('5.14', 'en', { numeric: true }) >= 0;
  return countsApart && process.getuid?.() !== 0 ? findProgram('prlimit', { PATH: '/usr/bin:/bin' }) : undefined;
}
