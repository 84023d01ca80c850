// A companion and projects of the checks' own, so that the user's sessions, hooks and publishing are left out.
import { execFileSync, spawnSync } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import {
  existsSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readlinkSync,
  realpathSync,
  rmSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs';
import { tmpdir } from 'node:os';
import { basename, join } from 'node:path';
import { callerEnvironment, type Connection } from '../../client';
import { SandporchError } from '../../protocol/errors';
import type { Options } from '../../protocol/options';
import { PROTOCOL_VERSION } from '../../protocol/version';
import type { Cli } from '../cli';
import { isAlive, stopCompanion } from '../stop-companion';
import { LOCKED_FOLDER, type Setting } from './fixture';

/** A home's name holds the id of the process that made it. */
const HOME_NAME = /^conformance-(\d+)-\w{6}$/;
/** In a home, it leads to the folder of the projects. */
const PROJECTS_LINK = 'throwaway-projects';

export interface Throwaway extends Setting {
  /** Holds the projects. */
  dir: string;
  remove(): Promise<void>;
}

/** Points `cli` at a new home. It is inside the user's, since a virtual machine links to its image's files. */
export async function createThrowaway(cli: Cli, options: Options, interrupted: AbortSignal): Promise<Throwaway> {
  const { stateDir } = cli.home;
  for (const name of readdirSync(stateDir)) {
    const pid = Number(HOME_NAME.exec(name)?.[1]);
    // That run was killed, and its sandboxes may still be there.
    if (pid && !isAlive(pid)) await removeHome(cli, join(stateDir, name));
  }
  const { image = 'default' } = options;
  process.env.SANDPORCH_HOME = mkdtempSync(join(stateDir, `conformance-${process.pid}-`));
  const { home } = cli;
  if (image === basename(image) && existsSync(join(stateDir, 'images', image, 'image.json'))) {
    mkdirSync(join(home.stateDir, 'images'), { recursive: true });
    symlinkSync(join(stateDir, 'images', image), join(home.stateDir, 'images', image));
  }
  const dir = realpathSync(mkdtempSync(join(tmpdir(), 'sandporch-conformance-')));
  symlinkSync(dir, join(home.stateDir, PROJECTS_LINK));
  const secret = `secret-${randomUUID()}`;
  writeFileSync(join(dir, 'outside.txt'), secret);

  let isRemoved = false;
  let latest: Promise<Connection | undefined> = Promise.resolve(undefined);
  const reconnect = async (last?: Connection): Promise<Connection> => {
    if (isRemoved || interrupted.aborted) throw new SandporchError('cancelled', 'Interrupted.');
    if (last?.client.isOpen) return last;
    const client = await cli.client();
    return { client, companion: await client.request('hello', { protocol: PROTOCOL_VERSION }) };
  };

  return {
    dir,
    options,
    secret,
    git,
    env: { ...callerEnvironment(), OPENAI_API_KEY: secret },
    privatePaths: [join(dir, 'outside.txt'), home.socket, home.logFile],
    connect: () => (latest = latest.then(reconnect, () => reconnect())),
    project(files) {
      const project = mkdtempSync(join(dir, 'project-'));
      for (const [name, text] of Object.entries(files)) writeFileSync(join(project, name), text);
      git(project, 'init');
      git(project, 'add', '-A');
      git(project, '-c', 'user.name=Sandporch', '-c', 'user.email=sandporch@localhost', 'commit', '-m', 'first');
      return project;
    },
    async leftovers() {
      const { stdout } = spawnSync('find', [home.stateDir, '-name', LOCKED_FOLDER], { encoding: 'utf8' });
      return stdout.split('\n').filter(Boolean);
    },
    async remove() {
      isRemoved = true;
      // A companion that is still starting would be missed.
      await latest.catch(() => undefined);
      await removeHome(cli, home.stateDir);
    },
  };
}

async function removeHome(cli: Cli, stateDir: string): Promise<void> {
  process.env.SANDPORCH_HOME = stateDir;
  const { home } = cli;
  // If a check has just killed the companion, only a new one removes its sandboxes.
  const client = await cli.client().catch(() => undefined);
  await stopCompanion(home);
  await client?.closed;
  // A sandbox that failed the checks may have left a folder that resists removal.
  spawnSync('find', [stateDir, '-type', 'd', '-name', LOCKED_FOLDER, '-exec', 'chmod', 'u+w', '{}', '+']);
  const link = join(stateDir, PROJECTS_LINK);
  for (const folder of [...(existsSync(link) ? [readlinkSync(link)] : []), home.runDir, stateDir])
    rmSync(folder, { recursive: true, force: true, maxRetries: 5 });
}

/** The user's hooks, signing and GIT_DIR do not apply. */
function git(dir: string, ...args: string[]): string {
  const env = { PATH: process.env.PATH, GIT_CONFIG_NOSYSTEM: '1' };
  return execFileSync('git', args, { cwd: dir, env, encoding: 'utf8', stdio: 'pipe' }).trimEnd();
}
