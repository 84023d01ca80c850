import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import type { Writable } from 'node:stream';
import { setTimeout as sleep } from 'node:timers/promises';
import pLimit from 'p-limit';
import type { GuestLink } from '../../protocol/guest';
import { JOB_MARK } from '../../protocol/guest/job-mark';
import { OWN_NODE_ENV } from '../../protocol/own-node';
import type { Environment } from '../../protocol/shapes';
import { HELPER_BUNDLE, type HelperProcess, killProcess, NODE_FLAGS, spawnHelper } from '../helper-process';
import { killMarked, markOf, readProcessTable } from '../host-processes';
import { realPath } from '../paths';
import type { SandboxHost } from '../types';
import { Unavailable } from '../unavailable';
import type { Grants } from './grants';
import { findListeners, portsOf, reservePorts, type ReservedPorts } from './ports';
import { profileArguments } from './profile';
import { TemporaryFolders } from './system';

/**
 * Starts the reaper, and then becomes the helper. The reaper waits for its pipe to close, as it does at a stop and when
 * the helper or the companion dies. It then kills every process that it may signal, which the profile makes exactly
 * those of this sandbox. Unconfined that would be all of the user's, so it acts only if it was first sent a line.
 */
const WITH_REAPER = `(trap '' HUP INT TERM; read -r _ || exit; read -r _; kill -9 -1) <&3 >/dev/null 2>&1 &
exec "$@" 3<&-`;
const EXIT_MS = 3000;
const ESCAPES = {
  read: 'read a file outside it',
  write: 'write a file outside it',
  connect: "reach a port on this machine's loopback",
  signal: 'signal a process outside it',
};

export interface Confinement {
  sandboxExec: string;
  id: string;
  grants: Grants;
  /** A folder that is not granted, for the probe's files. */
  outsideDir: string;
  /** What it may use beside its own block. */
  morePorts: number[];
}

/** The guest helper under sandbox-exec, with the ports and temporary folders that are its own. */
export class ConfinedHelper {
  private isReaperArmed = false;

  private constructor(
    private readonly host: SandboxHost,
    private readonly confinement: Confinement,
    readonly process: HelperProcess,
    readonly ports: ReservedPorts,
    /** Names its temporary folders. */
    readonly env: Environment,
  ) {}

  static async start(host: SandboxHost, confinement: Confinement): Promise<ConfinedHelper> {
    const { sandboxExec, id, grants, morePorts } = confinement;
    const temporary = new TemporaryFolders(host, id);
    const ports = await reservePorts();
    try {
      const { folders, env } = await temporary.create();
      for (const folder of folders) grants.allow(folder, 'write');
      const profile = profileArguments({ ...grants.finish(), ports: [...portsOf(ports.block), ...morePorts] });
      const node = [realPath(process.execPath)!, ...NODE_FLAGS, join(host.distDir, HELPER_BUNDLE)];
      const command = [sandboxExec, ...profile, '/bin/sh', '-c', WITH_REAPER, 'sh', ...node];
      const helper = spawnHelper(command, { ...OWN_NODE_ENV, ...markOf(host, id), ...env }, 1);
      return new ConfinedHelper(host, confinement, helper, ports, env);
    } catch (error) {
      ports.release();
      await temporary.remove();
      throw error;
    }
  }

  /** Throws unless the sandbox refuses what it must. Call it before any command, while the helper can be believed. */
  async probe(guest: GuestLink): Promise<void> {
    const { outsideDir, sandboxExec } = this.confinement;
    const [readable, writable] = [join(outsideDir, 'planted'), join(outsideDir, 'written')];
    await writeFile(readable, 'planted');
    const targets = { readable, writable, port: this.ports.lockPort, pid: process.pid };
    const succeeded = await guest.request('confinement.probe', targets);
    const escapes = Object.entries(ESCAPES).filter(([name]) => succeeded[name as keyof typeof ESCAPES]);
    if (escapes.length > 0) {
      const list = new Intl.ListFormat('en-GB').format(escapes.map(([, words]) => words));
      throw new Unavailable(
        `${sandboxExec} does not confine: a probe inside could ${list}.`,
        'Use --sandbox container.',
      );
    }
    this.reaper.write('\n');
    this.isReaperArmed = true;
  }

  /** Answers what the helper cannot find out inside: macOS has no /proc, and its `ps` is setuid. */
  serve(guest: GuestLink): void {
    const own = new Set([...portsOf(this.ports.block), ...this.confinement.morePorts]);
    const jobMarks = new RegExp(`\\b${JOB_MARK}\\w+=\\d+`, 'g');
    const inTurn = pLimit(1);
    guest.handle({
      'system.processes': async () =>
        (await inTurn(readProcessTable)).map(({ text, ...row }) => ({
          ...row,
          marks: text.match(jobMarks)?.join() ?? '',
        })),
      'system.listeners': async () => (await inTurn(findListeners)).filter(({ port }) => own.has(port)),
    });
  }

  async stop(): Promise<void> {
    const { host, confinement, process: helper } = this;
    this.reaper.end();
    try {
      // The reaper is in the helper's process group, and has done its work once that is empty.
      const isReaping = async (): Promise<boolean> =>
        (await readProcessTable()).some(({ group }) => group === helper.child.pid);
      const deadline = performance.now() + EXIT_MS;
      while (this.isReaperArmed && performance.now() < deadline && (await isReaping())) await sleep(20);
      if (helper.isRunning()) killProcess(-helper.child.pid!);
      await helper.ended;
      // A command can have killed the reaper.
      await killMarked(host, [confinement.id]);
      await new TemporaryFolders(host, confinement.id).remove();
    } finally {
      this.ports.release();
    }
  }

  private get reaper(): Writable {
    return this.process.child.stdio[3] as Writable;
  }
}
