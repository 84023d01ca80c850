import { cpSync, existsSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { randomUUID } from 'node:crypto';
import { newJob, pidsOnHost } from '../../../companion/cli/conformance/fixture';
import { sleepCommand } from '../../../companion/cli/conformance/shells';
import type { Options } from '../../../companion/protocol/options';
import type { LimitName } from '../../../companion/sandbox/types';
import { type Account, account, type Who } from '../../support/accounts';
import { afterThisTest, type Defer, DIST_DIR, makeProject, REPO_DIR, sh, writeFiles } from '../../support/folders';
import { testHome } from '../../support/home';

/** What a backend says of itself to join the suite. Its guests need bash, git and curl, and those with Linux's /proc procps. */
export interface Target {
  /** Who runs Sandporch. */
  who: Who;
  /** Why it cannot run here, if it cannot. */
  missing?: string | false;
  /** Starts the engine. */
  prepare(account: Account, defer: Defer): Promise<Prepared>;
  /** False for host mode, which leaves out containment and limits. */
  isolated?: boolean;
  /** True where commands are root of a whole system of their own. */
  ownSystem?: boolean;
  /** True where commands are confined on the host's own paths, loopback and process table, and have no /proc. */
  sharesSystem?: boolean;
  /** False where commands are PowerShell. */
  posix?: boolean;
  /** The limits that must hold, known from how the test sets the engine up. Any other must hold or be announced. */
  enforces?: LimitName[];
  skipsLimits?: boolean;
}

export interface Prepared {
  /** What every session is started with: the sandbox's kind, an image. */
  options: Options;
  /** Added to the environment of the companion and its clients. */
  env?: Record<string, string>;
  /** Names whatever the engine holds now: containers, machines, pods. */
  inventory?(): Promise<string[]>;
}

export type Rig = Awaited<ReturnType<typeof setUp>>;
export type Session = Awaited<ReturnType<Rig['start']>>;

/** A companion that runs as the target's account, and the means to open sessions on it. */
export async function setUp(target: Pick<Target, 'who' | 'prepare'>, defer: Defer) {
  const owner = account(target.who, defer);
  const prepared = await target.prepare(owner, defer);
  const secret = `secret-${randomUUID()}`;
  writeFiles(owner.env.HOME, { '.ssh/id_ed25519': secret, 'notes.txt': secret });
  const extraEnv = { ...owner.env, SANDPORCH_HOME: join(owner.dir, 'state'), OPENAI_API_KEY: secret, ...prepared.env };
  const home = testHome(extraEnv, defer);
  owner.give(home.home.stateDir);
  owner.give(owner.env.HOME);

  // Another account may not be able to enter the repository.
  const distDir = owner.switches ? join(owner.dir, 'product/dist') : DIST_DIR;
  if (owner.switches) {
    cpSync(DIST_DIR, distDir, { recursive: true });
    cpSync(join(REPO_DIR, 'media/container'), join(distDir, '../media/container'), { recursive: true });
  }
  const cli = (...args: string[]) =>
    owner.run([process.execPath, join(distDir, 'cli.cjs'), ...args], {
      env: home.env,
      extendEnv: false,
      stdin: 'ignore',
    });
  await cli('list');

  const project = (files?: Record<string, string | Buffer>, projectDefer = afterThisTest) => {
    const dir = makeProject(files, projectDefer);
    owner.give(dirname(dir));
    return dir;
  };

  /** The session is stopped when the test ends. */
  const start = async (dir: string, options: Options = {}, more: { task?: string } = {}, stopLater = afterThisTest) => {
    const session = await home.start(dir, { ...prepared.options, ...options }, more);
    stopLater(() => session.stop().catch(() => undefined));
    /** The output of a command that has to succeed. */
    const out = async (command: string): Promise<string> => {
      const { exitCode, output } = await session.exec(command);
      if (exitCode !== 0) throw new Error(`\`${command}\` exited with ${exitCode}: ${output}`);
      return output.trim();
    };
    return { ...session, dir, out };
  };

  return {
    owner,
    home,
    cli,
    project,
    start,
    secret,
    options: prepared.options,
    inventory: prepared.inventory ?? (async () => []),
    git: (dir: string, args: string) => sh(dir, `git -c safe.directory='*' ${args}`),
  };
}

/** What an engine must enforce when this account runs it here. An ordinary user may be given no control group. */
export function limitsEnforcedFor(who: Who): LimitName[] {
  const hasGroups = existsSync('/sys/fs/cgroup/memory/tasks') || existsSync('/run/systemd/system');
  return who === 'root' && hasGroups ? ['memoryMb', 'processes', 'cpus'] : [];
}

/** A command that stays for a while, with a command line that no other has. */
export function sleeper() {
  const job = newJob();
  return {
    command: sleepCommand(job),
    pidsOnHost: () => pidsOnHost(job),
    runsOnHost: () => pidsOnHost(job).length > 0,
  };
}
