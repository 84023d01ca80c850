// What the checks work with. `doctor` and the project's own tests each give it a `Setting`.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { randomInt } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { isDeepStrictEqual } from 'node:util';
import type { Connection } from '../../client';
import type { Options, ResourceLimits } from '../../protocol/options';
import { capabilitiesOf, type SandboxCapabilities, type SandboxKind } from '../../protocol/sandboxes';
import type { CommandResult, Environment } from '../../protocol/shapes';
import { ASK_SHELL, type Job, POSIX, type Shell, shellOf, sleepCommand } from './shells';

const WAIT_MS = 60_000;
const POLL_MS = 100;

export interface Setting {
  /** Starts the companion again if it was killed. */
  connect(): Promise<Connection>;
  /** The caller's environment, in which a model's key is `secret`. */
  env: Environment;
  /** What every session is started with. */
  options: Options;
  /** A made-up value. */
  secret: string;
  /** Files of the user's and of the companion's, which a sandbox must not show. */
  privatePaths: string[];
  /** Makes a repository with these files in one commit, named "first". Gives its folder. */
  project(files: Record<string, string>): string;
  git(dir: string, ...args: string[]): string;
  /** The limits that are known to be enforceable here. Any other must hold or be announced. */
  enforces?: (keyof ResourceLimits)[];
  /** Names what ended sessions have left, on disk or in the engine. */
  leftovers(): Promise<string[]>;
}

/** The files of the shared session's project. Its `.env` also holds the secret. */
export const MAIN_FILES = { 'a.txt': 'one\n', '.gitignore': '.env\n' };

/** A read-only folder that a check leaves in a sandbox's home. */
export const LOCKED_FOLDER = 'locked';

export interface Session {
  id: string;
  dir: string;
  call(verb: string, args: object): Promise<unknown>;
  exec(command: string, timeoutSeconds?: number): Promise<CommandResult>;
  /** The output of a command that has to succeed. */
  out(command: string): Promise<string>;
}

/** What decides which checks apply. */
export interface Traits {
  isolated: boolean;
  /** Commands are root of a whole system. */
  ownSystem: boolean;
  /** Commands are confined on the host's own paths, loopback and process table. */
  sharesSystem: boolean;
  posix: boolean;
}

export interface Check {
  name: string;
  /** Absent if it applies to every sandbox. */
  appliesTo?(traits: Traits): boolean;
  /** Programs that the sandbox must have for it. */
  needs?: string[];
  /** Throws what went wrong. */
  run(fixture: Fixture): Promise<void>;
}

export class Fixture {
  private readonly cleanUps: (() => unknown)[] = [];
  readonly capabilities: SandboxCapabilities;
  readonly traits: Traits;

  private constructor(
    readonly setting: Setting,
    /** Shared by the checks that leave a session as they found it. */
    readonly main: Session,
    readonly sandbox: SandboxKind,
    readonly shell: Shell,
  ) {
    const { isolated, root, ownProcesses } = (this.capabilities = capabilitiesOf(sandbox));
    const sharesSystem = isolated && !ownProcesses;
    this.traits = { isolated, ownSystem: root === 'always', sharesSystem, posix: shell === POSIX };
  }

  /** `id` is a session on a project with `MAIN_FILES`. */
  static async around(setting: Setting, id: string, dir: string): Promise<Fixture> {
    const { client } = await setting.connect();
    const { sandbox } = await client.request('session.wait', { session: id, until: 'ready' });
    const main = sessionOf(setting, id, dir);
    return new Fixture(setting, main, sandbox, shellOf(await main.out(ASK_SHELL)));
  }

  /** Runs a check, and then removes the sessions and servers that it made. */
  async run(check: Check): Promise<void> {
    try {
      await check.run(this);
    } finally {
      for (const cleanUp of this.cleanUps.splice(0).reverse()) await cleanUp();
    }
  }

  defer(cleanUp: () => unknown): void {
    this.cleanUps.push(cleanUp);
  }

  async client(): Promise<Connection['client']> {
    return (await this.setting.connect()).client;
  }

  async open(options: Options = {}, dir = this.setting.project(MAIN_FILES), task?: string): Promise<Session> {
    const { env } = this.setting;
    const client = await this.client();
    const all = { ...this.setting.options, ...options };
    const { session } = await client.request('session.start', { dir, env, options: all, task });
    this.defer(async () => (await this.client()).request('session.stop', { session }).catch(() => undefined));
    await client.request('session.wait', { session, until: 'ready' });
    return sessionOf(this.setting, session, dir);
  }

  /** A server on the host's loopback. */
  async serve(reply: string): Promise<{ url: string; requests(): number }> {
    let requests = 0;
    const server = createServer((_request, response) => (requests++, response.end(reply))).listen(0, '127.0.0.1');
    await once(server, 'listening');
    this.defer(() => server.close().closeAllConnections());
    return { url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`, requests: () => requests };
  }

  /** How many of this job run, of those that the session's commands could signal. */
  async count({ out }: Session, job: Job): Promise<number> {
    if (this.capabilities.ownProcesses) return Number(await out(this.shell.count(job)));
    return Number(
      await out(`for pid in ${pidsOnHost(job).join(' ')}; do kill -0 $pid 2>/dev/null && echo; done | wc -l`),
    );
  }
}

function sessionOf({ connect }: Setting, id: string, dir: string): Session {
  const call: Session['call'] = async (verb, args) =>
    (await (await connect()).client.request('verb.call', { session: id, verb, args })).result;
  const exec: Session['exec'] = async (command, timeout_s) =>
    (await call('run', { command, timeout_s })) as CommandResult;
  const out: Session['out'] = async (command) => {
    const { exitCode, output } = await exec(command);
    if (exitCode !== 0) throw new Error(`\`${command}\` exited with ${exitCode}: ${output}`);
    return output.trim();
  };
  return { id, dir, call, exec, out };
}

export const newJob = (): Job => randomInt(1e8, 1e9);

export function pidsOnHost(job: Job): number[] {
  return execFileSync('ps', ['-Aww', '-o', 'pid=,args='], { encoding: 'utf8', maxBuffer: Infinity })
    .split('\n')
    .flatMap((row) => (row.trim().replace(/^\d+ +/, '') === sleepCommand(job) ? parseInt(row) : []));
}

/** Asks until the answer is the expected one, and fails with the last. */
export async function eventually<T>(ask: () => Promise<T>, expected: T): Promise<void> {
  const deadline = Date.now() + WAIT_MS;
  for (let found; !isDeepStrictEqual((found = await ask()), expected); await sleep(POLL_MS)) {
    if (Date.now() > deadline) assert.deepEqual(found, expected);
  }
}
