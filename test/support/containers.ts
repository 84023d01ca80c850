import { chmodSync } from 'node:fs';
import { join } from 'node:path';
import { execa } from 'execa';
import { vi } from 'vitest';
import { findProgram } from '../../companion/system/programs';
import type { Account } from './accounts';
import { hasProgram } from './engines';
import { type Defer, TEST_ENV, writeFiles } from './folders';
import { imageTar, type TestImage } from './images';

export type EngineName = 'podman' | 'docker';
export type TestEngine = Awaited<ReturnType<typeof startEngine>>;

const SYSTEM_PATH = '/usr/sbin:/usr/bin:/sbin:/bin';

export function lacksEngine(name: EngineName) {
  const needed = name === 'podman' ? ['podman'] : ['docker', '/usr/sbin/dockerd', 'rootlesskit'];
  const absent = [...needed, 'runc', 'newuidmap', 'mmdebstrap', 'busybox'].filter((program) => !hasProgram(program));
  return absent.length > 0 && `${absent.join(', ')} not installed`;
}

/** A real engine with a store of its own. `env` makes Sandporch use it. Docker's daemon may be another account's. */
export async function startEngine(name: EngineName, account: Account, defer: Defer, daemonOwner = account) {
  const env = {
    ...account.env,
    SANDPORCH_ENGINE: name,
    ...(name === 'podman' ? setUpPodman(account) : await startDocker(daemonOwner, account.gid, defer)),
  };
  const run = async (args: string[], inputFile?: string) =>
    (await account.run([name, ...args], { env, inputFile })).stdout;
  return {
    env,
    run,
    /** Gives the image's name. */
    async load(image: TestImage, ...changes: string[]) {
      const tag = `localhost/${image.toLowerCase()}:test`;
      await run(['import', ...changes.map((change) => `--change=${change}`), '-', tag], await imageTar(image));
      return tag;
    },
    containers: async () => (await run(['ps', '--all', '--format={{.Names}}'])).split('\n').filter(Boolean),
  };
}

/** With the parent `.`, a container's control groups are made inside the engine's own, and go when it does. */
function setUpPodman({ dir, uid, give }: Account) {
  const podman = findProgram('podman', TEST_ENV)!;
  writeFiles(join(dir, 'podman'), {
    // crun refuses hybrid control groups, and root's default limits are above what some machines allow.
    'containers.conf': `[containers]\ndefault_ulimits = ["nofile=4096:4096", "nproc=4096:4096"]
      [engine]\nruntime = "runc"\ncgroup_manager = "cgroupfs"\nevents_logger = "none"\nlock_type = "file"
      tmp_dir = "${dir}/run/libpod"\nimage_copy_tmp_dir = "${dir}/run"
      [network]\nnetwork_config_dir = "${dir}/podman/networks"\n`,
    'registries.conf': '[[registry]]\nlocation = "docker.io"\nblocked = true\n',
    'bin/podman': `#!/bin/sh
      export CONTAINERS_REGISTRIES_CONF=${dir}/podman/registries.conf
      verb=$1; shift
      case $verb in
        run) set -- ${uid === 0 ? '--cgroup-parent=. --cgroups=no-conmon' : ''} "$@" ;;
        build) set -- --isolation=chroot --network=host "$@" ;;
      esac
      exec ${podman} --root ${dir}/podman/store --runroot ${dir}/run/store --storage-driver overlay \\
        --storage-opt overlay.skip_mount_home=true "$verb" "$@"\n`,
  });
  chmodSync(join(dir, 'podman/bin/podman'), 0o755);
  give(join(dir, 'podman'));
  return { CONTAINERS_CONF: join(dir, 'podman/containers.conf'), PATH: `${dir}/podman/bin:${TEST_ENV.PATH}` };
}

/** What a Mac has: a `podman` that only speaks to a service, which is rootless and sees the same folders. */
export async function remotePodman({ env }: TestEngine, account: Account, defer: Defer) {
  const CONTAINER_HOST = `unix://${account.dir}/run/podman.sock`;
  const service = account.run(['podman', 'system', 'service', '--time=0', CONTAINER_HOST], { env, reject: false });
  defer(() => (service.kill(), service));
  const bin = join(account.dir, 'remote');
  writeFiles(bin, { podman: `#!/bin/sh\nexec ${findProgram('podman', TEST_ENV)} --remote "$@"\n` });
  chmodSync(join(bin, 'podman'), 0o755);
  const remote = { ...env, CONTAINER_HOST, PATH: `${bin}:${TEST_ENV.PATH}` };
  await vi.waitFor(() => account.run(['podman', 'version'], { env: remote }), { timeout: 120_000, interval: 200 });
  return remote;
}

async function startDocker(account: Account, group: number, defer: Defer) {
  const { dir, uid } = account;
  const DOCKER_HOST = `unix://${dir}/docker.sock`;
  const walls =
    uid === 0
      ? [
          'unshare',
          '--net',
          '--mount',
          'sh',
          '-c',
          'mount -t tmpfs none /run && mount -t tmpfs none /opt && exec "$@"',
          'sh',
        ]
      : [
          'rootlesskit',
          `--state-dir=${dir}/run/kit`,
          '--copy-up=/etc',
          '--copy-up=/run',
          '--propagation=rslave',
        ].concat(['sh', '-c', 'rm -f /run/docker /run/containerd && exec "$@"', 'sh']);
  writeFiles(dir, { 'daemon.json': JSON.stringify({ 'deprecated-key-path': `${dir}/run/key.json` }) });
  const daemon = account.run(
    [
      ...[...walls, 'dockerd', `--host=${DOCKER_HOST}`, `--config-file=${dir}/daemon.json`],
      ...[`--data-root=${dir}/docker`, `--exec-root=${dir}/run/exec`, `--pidfile=${dir}/run/docker.pid`],
      ...['--iptables=false', '--bridge=none', '--ip-forward=false', '--ip-masq=false'],
      ...(uid === 0 ? [`--group=${group}`, '--cgroup-parent=.', '--exec-opt=native.cgroupdriver=cgroupfs'] : []),
    ],
    { env: { PATH: SYSTEM_PATH }, reject: false, forceKillAfterDelay: 20_000 },
  );
  let lastWords: string | undefined;
  void daemon.then(({ stderr }) => (lastWords = stderr));
  defer(() => (daemon.kill(), daemon));
  const answers = async () => !(await execa('docker', ['version'], { env: { DOCKER_HOST }, reject: false })).failed;
  await vi.waitUntil(async () => lastWords !== undefined || answers(), { timeout: 120_000, interval: 200 });
  if (lastWords !== undefined) throw new Error(`dockerd did not start: ${lastWords.slice(-2000)}`);
  return { DOCKER_HOST, DOCKER_BUILDKIT: '0' };
}
