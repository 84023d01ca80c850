import { release } from 'node:os';
import { z } from 'zod';
import type { Environment } from '../../protocol/shapes';
import { installHint } from '../../system/install';
import { findProgram } from '../../system/programs';
import { pickVariables } from '../environment';
import { LIMIT_NAMES } from '../limits';
import { runProgram } from '../run-program';
import { type GuestArch, guestArch } from '../runtime';
import { AsyncMemo } from '../async-memo';
import type { LimitName } from '../types';
import { Unavailable } from '../unavailable';

const NAMES = ['podman', 'docker'] as const;
const INFO_MS = 30_000;
/** These can change which engine a program reaches. */
const CHOOSES_ENGINE = /^(HOME|XDG_(CONFIG_HOME|DATA_HOME|RUNTIME_DIR)|DOCKER_\w+|CONTAINERS?_\w+)$/;

export interface EngineFacts {
  name: (typeof NAMES)[number];
  version: string;
  arch: GuestArch;
  rootless: boolean;
  /** Whether the user's files belong to user 0 in a container. */
  showsUserAsRoot: boolean;
  /** Podman's remote client, which is the only one on a Mac. */
  usesService?: boolean;
  /** Docker's `userns-remap`, under which no user of a container is the user of the host. */
  remapsUsers: boolean;
  enforces: LimitName[];
}

export interface Engine extends EngineFacts {
  program: string;
  /** The client's, for its registry log-ins and proxies. None of it enters a container. */
  env: Environment;
  /** The same for every client that reaches the same engine. */
  key: string;
  /** It is on another machine, which cannot see this one's files. */
  isRemote: boolean;
}

/** Finds Podman or Docker, in that order, unless SANDPORCH_ENGINE names one. */
export class Engines {
  private readonly facts = new AsyncMemo<EngineFacts>();
  private readonly chosen = new AsyncMemo<Omit<Engine, 'env'>>();

  async find(env: Environment): Promise<Engine> {
    const programs = installedPrograms(env);
    const engine = await this.chosen.get(keyOf(programs.join(), env), async () => {
      const failures: Unavailable[] = [];
      for (const program of programs) {
        try {
          return await this.open(program, env);
        } catch (error) {
          if (!(error instanceof Unavailable)) throw error;
          failures.push(error);
        }
      }
      throw new Unavailable(failures.map(({ problem }) => problem).join(' '), failures.map(({ fix }) => fix).join(' '));
    });
    return { ...engine, env };
  }

  /** Every engine that answers. */
  async all(env: Environment): Promise<Engine[]> {
    const programs = NAMES.flatMap((name) => findProgram(name, env) ?? []);
    const opened = await Promise.allSettled(programs.map((program) => this.open(program, env)));
    return opened.flatMap((result) => (result.status === 'fulfilled' ? [{ ...result.value, env }] : []));
  }

  private async open(program: string, env: Environment): Promise<Omit<Engine, 'env'>> {
    const key = keyOf(program, env);
    const facts = await this.facts.get(key, () => ask(program, env));
    return { ...facts, program, key, isRemote: await isRemote(facts, program, env) };
  }
}

/** Podman's own virtual machine is reached by SSH on loopback, and does share the user's folders. */
async function isRemote({ name, usesService }: EngineFacts, program: string, env: Environment): Promise<boolean> {
  if (name === 'podman') {
    const address = usesService ? await serviceAddress(program, env) : '';
    return /^(tcp|ssh):\/\/(?!.*@(127\.0\.0\.1|localhost)\b)/.test(address);
  }
  const inspect = [program, 'context', 'inspect', '--format={{.Endpoints.docker.Host}}'];
  return /^(tcp|ssh|https?):/.test(env.DOCKER_HOST ?? (await runProgram(inspect, { env })).stdout);
}

/** In the order that Podman's client looks: a named connection, an address, and the default connection. */
async function serviceAddress(program: string, env: Environment): Promise<string> {
  const { CONTAINER_CONNECTION: named, CONTAINER_HOST: address } = env;
  if (address && !named) return address;
  const list = [program, 'system', 'connection', 'list', '--format={{.Name}} {{.Default}} {{.URI}}'];
  const rows = (await runProgram(list, { env })).stdout.split('\n').map((row) => row.split(' '));
  return rows.find(([name, isDefault]) => (named ? name === named : isDefault === 'true'))?.[2] ?? '';
}

function keyOf(program: string, env: Environment): string {
  return JSON.stringify([program, Object.entries(pickVariables(env, (name) => CHOOSES_ENGINE.test(name))).sort()]);
}

function installedPrograms(env: Environment): string[] {
  const wanted = env.SANDPORCH_ENGINE;
  const names = NAMES.filter((name) => !wanted || name === wanted);
  if (names.length === 0) throw new Unavailable(`SANDPORCH_ENGINE is "${wanted}".`, 'Set it to podman or docker.');
  const programs = names.flatMap((name) => findProgram(name, env) ?? []);
  if (programs.length > 0) return programs;
  throw wanted
    ? new Unavailable(`SANDPORCH_ENGINE names ${wanted}, which is not installed.`, 'Install it, or unset the variable.')
    : new Unavailable('Neither Podman nor Docker is installed.', `Install Podman with: ${installHint('podman')}`);
}

async function ask(program: string, env: Environment): Promise<EngineFacts> {
  const { ok, stdout, errorText } = await runProgram([program, 'info', '--format', '{{json .}}'], {
    env,
    timeoutMs: INFO_MS,
  });
  const facts = ok ? readInfo(stdout) : undefined;
  if (facts) return facts;
  // Docker prints the client's information even when the daemon is down, and older versions then exit with 0.
  const cause = /"ServerErrors":\["(.*?)"[,\]]/.exec(stdout)?.[1] ?? errorText;
  const isPodman = program.endsWith('podman');
  throw new Unavailable(
    `${isPodman ? 'Podman' : 'Docker'} is installed but does not answer (${cause}).`,
    startHint(isPodman, cause),
  );
}

export function startHint(isPodman: boolean, cause: string, platform = process.platform): string {
  if (isPodman) {
    return platform === 'linux'
      ? 'Run `podman info` to see more. Rootless Podman needs a line for your user in /etc/subuid and /etc/subgid.'
      : 'Start its machine with: podman machine start (the first time: podman machine init --now).';
  }
  if (platform !== 'linux') return 'Start Docker Desktop, or whatever runs Docker here.';
  return /permission denied/i.test(cause)
    ? 'Join its group with `sudo usermod -aG docker $USER` and log in again, or use Podman.'
    : 'Start it with `sudo systemctl start docker`, or start Docker Desktop.';
}

const PodmanInfo = z.object({
  host: z.object({
    arch: z.string(),
    cgroupVersion: z.string(),
    cgroupControllers: z.array(z.string()).nullish(),
    security: z.object({ rootless: z.boolean() }),
    serviceIsRemote: z.boolean().optional(),
  }),
  version: z.object({ Version: z.string() }),
});

const DockerInfo = z.object({
  ServerVersion: z.string().min(1),
  OSType: z.string(),
  OperatingSystem: z.string().optional(),
  Architecture: z.string(),
  SecurityOptions: z.array(z.string()).nullish(),
  MemoryLimit: z.boolean(),
  PidsLimit: z.boolean(),
  CpuCfsQuota: z.boolean(),
});

/** Detects the engine from the output's shape, since a program named `docker` may be Podman. Undefined if unknown. */
export function readInfo(text: string, onNativeLinux = isNativeLinux()): EngineFacts | undefined {
  let json: unknown;
  try {
    json = JSON.parse(text);
  } catch {
    return undefined;
  }
  const podman = PodmanInfo.safeParse(json).data;
  if (podman) {
    const { arch, cgroupVersion, cgroupControllers, security, serviceIsRemote } = podman.host;
    const has = (name: string): boolean =>
      (cgroupVersion !== 'v1' || !security.rootless) && !!cgroupControllers?.includes(name);
    return {
      name: 'podman',
      version: podman.version.Version,
      arch: supportedArch('linux', arch),
      rootless: security.rootless,
      showsUserAsRoot: false,
      usesService: serviceIsRemote,
      remapsUsers: false,
      enforces: limitsOf({ memoryMb: has('memory'), processes: has('pids'), cpus: has('cpu') }),
    };
  }
  const docker = DockerInfo.safeParse(json).data;
  const rootless = !!docker?.SecurityOptions?.includes('name=rootless');
  return (
    docker && {
      name: 'docker',
      version: docker.ServerVersion,
      arch: supportedArch(docker.OSType, docker.Architecture),
      rootless,
      // On Linux, Docker Desktop shares files from a user namespace. On a Mac and in WSL their owner is kept.
      showsUserAsRoot: rootless || (onNativeLinux && !!docker.OperatingSystem?.startsWith('Docker Desktop')),
      remapsUsers: !!docker.SecurityOptions?.includes('name=userns'),
      enforces: limitsOf({ memoryMb: docker.MemoryLimit, processes: docker.PidsLimit, cpus: docker.CpuCfsQuota }),
    }
  );
}

function isNativeLinux(): boolean {
  return process.platform === 'linux' && !/microsoft/i.test(release());
}

function limitsOf(can: Record<LimitName, boolean>): LimitName[] {
  return LIMIT_NAMES.filter((name) => can[name]);
}

function supportedArch(system: string, processor: string): GuestArch {
  const arch = guestArch(processor);
  if (system === 'linux' && arch) return arch;
  throw new Unavailable(
    `The container engine runs ${system} containers on ${processor}.`,
    'Switch it to Linux containers on x86-64 or arm64.',
  );
}
