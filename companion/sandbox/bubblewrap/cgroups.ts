import { accessSync, constants, readFileSync } from 'node:fs';
import { mkdir, readdir, readFile, rm, rmdir, writeFile } from 'node:fs/promises';
import { basename, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { errnoOf } from '../../protocol/errors';
import type { ResourceLimits } from '../../protocol/options';
import type { Environment } from '../../protocol/shapes';
import { findProgram } from '../../system/programs';
import { pickVariables } from '../environment';
import { LIMIT_NAMES } from '../limits';
import { isWithin, statOf } from '../paths';
import { runProgram } from '../run-program';
import type { LimitName } from '../types';

const CGROUP_ROOT = '/sys/fs/cgroup';
const CONTROLLERS: Record<LimitName, string> = { memoryMb: 'memory', processes: 'pids', cpus: 'cpu' };
const CPU_PERIOD_US = 100_000;
const REMOVE_TRIES = 100;
const OWN_NAME = /^sandporch-[\w-]+$/;

/** A way to put bubblewrap, and so the whole sandbox, in a control group. */
export interface Cgroups {
  enforces: LimitName[];
  /** Returns the arguments to prepend to bubblewrap's command line. */
  create(name: string, limits: ResourceLimits): Promise<string[]>;
}

export async function findCgroups(env: Environment, recordsDir: string): Promise<Cgroups> {
  return statOf(join(CGROUP_ROOT, 'cgroup.controllers')) ? systemdScopes(env) : legacyCgroups(recordsDir);
}

/** On cgroup v2, systemd owns the tree. It removes a scope when its last process ends. */
async function systemdScopes(clientEnv: Environment): Promise<Cgroups> {
  const env = pickVariables(clientEnv, (name) => /^(XDG_RUNTIME_DIR|DBUS_SESSION_BUS_ADDRESS)$/.test(name));
  const scope = [
    ...['/usr/bin/env', ...Object.entries(env).map((pair) => pair.join('='))],
    ...[findProgram('systemd-run', clientEnv) ?? 'systemd-run', '--scope', '--quiet', '--collect'],
    ...(process.getuid?.() === 0 ? [] : ['--user']),
  ];
  const readControllers = [
    '/bin/sh',
    '-c',
    `cat "${CGROUP_ROOT}$(cut -d: -f3- /proc/self/cgroup)/../cgroup.controllers"`,
  ];
  // From systemd 253 a scope is stopped when one of its processes runs out of memory, unless it is told otherwise.
  for (const policy of [['--property=OOMPolicy=continue'], []]) {
    const { ok, stdout } = await runProgram([...scope, ...policy, ...readControllers], { env: {}, timeoutMs: 10_000 });
    if (!ok) continue;
    return {
      enforces: LIMIT_NAMES.filter((name) => stdout.split(/\s+/).includes(CONTROLLERS[name])),
      create: async (_name, { memoryMb, processes, cpus }) => [
        ...scope,
        ...policy,
        ...(memoryMb ? [`--property=MemoryMax=${memoryMb}M`, '--property=MemorySwapMax=0'] : []),
        ...(processes ? [`--property=TasksMax=${processes}`] : []),
        ...(cpus ? [`--property=CPUQuota=${Math.round(cpus * 100)}%`] : []),
        ...['/usr/bin/env', '-i'],
      ],
    };
  }
  return { enforces: [], create: async () => [] };
}

/** On cgroup v1, a group is a folder under this process's own, in each controller's tree. */
function legacyCgroups(recordsDir: string): Cgroups {
  return {
    enforces: LIMIT_NAMES.filter(ownGroup),
    async create(name, limits) {
      if (!OWN_NAME.test(name)) throw new Error(`${name} is not a name for a sandbox's control group.`);
      await removeCgroups(name, recordsDir);
      const groups = LIMIT_NAMES.filter((limit) => limits[limit]).map((limit) => ({
        dir: join(ownGroup(limit)!, name),
        settings: legacySettings(limit, limits[limit]!),
      }));
      // The next companion may be in another group, and could not work these paths out.
      await mkdir(recordsDir, { recursive: true });
      await writeFile(join(recordsDir, name), groups.map(({ dir }) => dir).join('\n'));
      for (const { dir, settings } of groups) {
        // This fails on a group that exists, so nothing is ever written to one that was not made here.
        await mkdir(dir);
        const offered = await readdir(dir);
        for (const [file, value] of settings) if (offered.includes(file)) await writeFile(join(dir, file), `${value}`);
      }
      const enter = ['/bin/sh', '-c', 'echo 0 >"$0/tasks" && exec "$@"'];
      return groups.flatMap(({ dir }) => [...enter, dir]);
    },
  };
}

function legacySettings(limit: LimitName, amount: number): [file: string, value: number][] {
  if (limit === 'processes') return [['pids.max', amount]];
  if (limit === 'cpus') return [['cpu.cfs_quota_us', Math.round(amount * CPU_PERIOD_US)]];
  return ['memory.limit_in_bytes', 'memory.memsw.limit_in_bytes'].map((file) => [file, amount * 2 ** 20]);
}

function ownGroup(limit: LimitName): string | undefined {
  const controller = CONTROLLERS[limit];
  try {
    const lines = readFileSync('/proc/self/cgroup', 'utf8').split('\n');
    const [, , path] = lines
      .map((line) => line.split(':'))
      .find(([, names]) => names?.split(',').includes(controller))!;
    const dir = join(CGROUP_ROOT, controller, path!);
    accessSync(join(dir, 'tasks'), constants.W_OK);
    return dir;
  } catch {
    return undefined;
  }
}

/** Removes the groups that `create` made under this name, if any, once their processes have left. */
export async function removeCgroups(name: string, recordsDir: string): Promise<void> {
  const record = await readFile(join(recordsDir, name), 'utf8').catch(() => undefined);
  if (record === undefined) return;
  for (const dir of record.split('\n').filter((path) => isWithin(path, CGROUP_ROOT) && basename(path) === name)) {
    const isBusy = (): Promise<boolean | void> => rmdir(dir).catch((error) => errnoOf(error) === 'EBUSY');
    for (let tries = 0; tries < REMOVE_TRIES && (await isBusy()); tries++) await sleep(20);
  }
  await rm(join(recordsDir, name), { force: true });
}
