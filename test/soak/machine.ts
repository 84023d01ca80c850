import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import { execa } from 'execa';
import { connectIfRunning, openHome } from '../../companion/client';
import { IS_ROOT } from '../support/accounts';
import { afterThisTest, DIST_DIR, tempDir, TEST_ENV } from '../support/folders';
import { listProcesses, type Process, sharesMountsWith } from '../support/processes';

export type Machine = Awaited<ReturnType<typeof smallMachine>>;

const DISK_MB = 96;

/** A home and a project on one small disk. The disk is mounted in a namespace, so nothing of it can outlast the test. */
export async function smallMachine(fileSystem: 'tmpfs' | 'ext4' = 'tmpfs') {
  const dir = tempDir();
  const env = { ...TEST_ENV, SANDPORCH_HOME: join(dir, 'home') };
  const home = openHome(env);
  const disk = join(home.stateDir, 'sessions');
  const project = join(dir, 'project');
  const image = `${dir}/image`;
  // With these, nothing reaches the image unless it is synced, so a copy of it is what a power cut would leave.
  const mountImage = `mount -o loop,noauto_da_alloc,commit=600 ${image} ${dir}/disk`;
  const bind = `mount --bind ${dir}/disk/sessions ${disk}; mount --bind ${dir}/disk/project ${project}`;
  const mount = [
    `mkdir -p ${dir}/disk ${disk} ${project}`,
    fileSystem === 'tmpfs'
      ? `mount -t tmpfs -o size=${DISK_MB}m small ${dir}/disk`
      : `mkfs.ext4 -q -b 4096 -E lazy_itable_init=0,lazy_journal_init=0 ${image} ${DISK_MB}m >/dev/null; ${mountImage}`,
    `mkdir -m 700 ${dir}/disk/sessions ${dir}/disk/project`,
    bind,
  ];
  const asUser = IS_ROOT ? [] : ['--map-root-user'];
  const holder = spawn('unshare', [...asUser, '--mount', 'sh', '-ec', `${mount.join(';')}; echo; exec cat`], {
    stdio: ['pipe', 'pipe', 'inherit'],
  });
  await once(holder.stdout, 'data');
  const enter = ['--target', String(holder.pid), '--mount', ...(IS_ROOT ? [] : ['--user', '--preserve-credentials'])];
  const inside = (...command: string[]) => execa('nsenter', [...enter, ...command], { env, extendEnv: false });
  const cli = (...args: string[]) => inside(process.execPath, join(DIST_DIR, 'cli.cjs'), ...args);
  afterThisTest(async () => {
    await cli('companion', 'stop').finally(() => holder.stdin.end());
    await once(holder, 'exit');
  });

  const connect = async () => {
    for (;;) {
      const running = await connectIfRunning(home);
      if (running) return running;
      // Only a companion that is started inside sees the small disk. It may be killed again before it answers.
      await cli('list').catch(() => undefined);
    }
  };

  return {
    env,
    home,
    project,
    cli,
    connect,
    /** Resolves once a companion has saved what the last one left. */
    recovered: async () => {
      const { client } = await connect();
      await client.request('session.list', {}).catch(() => undefined);
      client.close();
    },
    sh: async (script: string) => (await inside('bash', '-ec', `cd ${project}; ${script}`)).stdout,
    fillDisk: () => inside('sh', '-c', `cat /dev/zero > ${dir}/disk/filler 2>/dev/null || true`),
    freeDisk: () => inside('rm', `${dir}/disk/filler`),
    /** For ext4, once the companion has been killed: the disk loses all that had not been written to the device. */
    cutPower: async () => {
      const swap = `cp ${image} ${image}.cut; umount -l ${disk} ${project} ${dir}/disk; mv ${image}.cut ${image}`;
      await inside('sh', '-ec', `${swap}; ${mountImage}; ${bind}`);
    },
    /** All that was started inside, but for the sandboxes, which have namespaces of their own. */
    processes: (): Process[] =>
      listProcesses().filter(({ pid }) => pid !== holder.pid && sharesMountsWith(pid, holder.pid!)),
  };
}
