import { randomBytes } from 'node:crypto';
import { existsSync } from 'node:fs';
import { mkdir, readdir } from 'node:fs/promises';
import { join } from 'node:path';
import pLimit from 'p-limit';
import { installedAgentOf } from '../protocol/agent-choice';
import { letterOf } from '../protocol/attempts-text';
import { messageOf, SandporchError } from '../protocol/errors';
import type { GroupRequest } from '../protocol/methods/attempts';
import type { Environment } from '../protocol/shapes';
import { type Opening, sharedWorkspaceSpec, withheldNotice } from '../session/lifecycle/opening';
import { settleStart } from '../session/lifecycle/start';
import { branchOf, freeName } from '../session/names';
import type { Registry } from '../session/registry';
import { removeTree } from '../system/remove';
import { openWorkspace, takenBranches } from '../workspace';
import { Group } from './group';
import { Machine } from './machine';
import { readRecord, recordFile } from './record';
import { GroupRun } from './run';
import { Source, temporaryDirOf, workspaceDirOf } from './source';

/** What the client that starts or resumes a group brings. */
export interface Caller {
  env: Environment;
  /** Hears of each session that works for the group. */
  attend(session: string): void;
}

/** Every group of attempts in one home. */
export class Groups {
  private readonly groups = new Map<string, Group>();
  private readonly runs = new Map<string, GroupRun>();
  private readonly machine = new Machine();
  /** Starts and resumes take turns, so that no name is given twice and no group runs twice. */
  private readonly turns = pLimit(1);
  private readonly dir: string;
  private isClosed = false;

  constructor(private readonly registry: Registry) {
    this.dir = join(registry.shared.stateDir, 'attempts');
    registry.listen(({ id, session }) => {
      const group = [...this.groups.values()].find((one) => one.indexOf(id) >= 0);
      group?.announce();
      if (group && !session) this.remove(group).catch(console.error);
    });
  }

  /** Called once the sessions are known. */
  async load(): Promise<void> {
    for (const id of await readdir(this.dir).catch(() => [])) {
      const dir = join(this.dir, id);
      try {
        // With no record, it was killed before it had any attempt.
        await removeTree(existsSync(recordFile(dir)) ? temporaryDirOf(dir) : dir);
        if (!existsSync(dir)) continue;
        const group = new Group(this.registry, dir, await readRecord(dir));
        // A crash may have come between a session's start and the record of it.
        for (const attempt of group.record.attempts)
          attempt.session ??= this.registry.named(attempt.name).find(({ status }) => status.group === id)?.id;
        this.groups.set(id, group);
        if (group.record.ending) await this.remove(group);
      } catch (error) {
        console.error(`The attempts in ${dir} cannot be opened and were left as they are: ${messageOf(error)}`);
      }
    }
  }

  get isBusy(): boolean {
    return this.runs.size > 0;
  }

  /** Oldest first. */
  list(): Group[] {
    return [...this.groups.values()].sort((a, b) => a.record.createdAt.localeCompare(b.record.createdAt));
  }

  /** By its id or its whole name. */
  named(wanted: string): Group | undefined {
    return this.groups.get(wanted) ?? this.list().findLast(({ record }) => record.name === wanted);
  }

  /** Also by one of its sessions, or by an unambiguous prefix. */
  find(wanted: string): Group {
    const begun = this.list().filter(({ record }) => record.name.startsWith(wanted));
    const group =
      this.named(wanted) ??
      this.groups.get(this.registry.findIfAny(wanted)?.status.group ?? '') ??
      (begun.length === 1 ? begun[0] : undefined);
    if (group) return group;
    throw new SandporchError(
      'not-found',
      `${JSON.stringify(wanted)} names no group of attempts. \`sandporch attempts\` lists them.`,
    );
  }

  async start(request: GroupRequest, caller: Caller, signal: AbortSignal): Promise<Group> {
    if (request.workers.length > request.count) {
      const message = `${request.workers.length} models or agents were named for ${request.count} attempts. Ask for more attempts.`;
      throw new SandporchError('usage', message);
    }
    const id = randomBytes(4).toString('hex');
    const dir = join(this.dir, id);
    const openings = await this.settle(id, request, caller);
    const [first] = openings as [Opening];
    const notices: string[] = [];
    return this.turns(async () => {
      const name = await this.chooseName(first, request);
      await mkdir(dir, { recursive: true, mode: 0o700 });
      let workspace;
      try {
        workspace = await first.createWorkspace({
          ...sharedWorkspaceSpec(this.registry.shared, { ...first, name }, signal),
          storageDir: workspaceDirOf(dir),
          isForReading: true,
          onWithheld: (paths) => void notices.push(withheldNotice(paths)),
        });
        // Attempts are checked out from the commit, so the files that it was read from are of no more use.
        await removeTree(workspace.copyDir);
        // This waits until the commit is on the disk.
        await workspace.summary();
        const attempts = attemptNames(name, request.count).map((own, at) => {
          const { options } = openings[at % openings.length]!;
          const agent = installedAgentOf(options);
          return {
            name: own,
            model: agent ? [agent.name, agent.model].filter(Boolean).join(' ') : (options.model?.id ?? ''),
          };
        });
        const created = { group: id, name, root: first.project.root, createdAt: new Date().toISOString() };
        const group = new Group(this.registry, dir, { version: 1, ...created, request, attempts, grid: [], notices });
        await group.save();
        signal.throwIfAborted();
        this.launch(group, new GroupRun(group, this.requireOpen(), openings, workspace));
        return group;
      } catch (error) {
        await workspace?.release();
        await removeTree(dir);
        throw error;
      }
    });
  }

  resume(group: Group, caller: Caller): Promise<void> {
    return group.exclusively(() =>
      this.turns(async () => {
        for (const { id } of group.sessions) caller.attend(id);
        if (this.runs.has(group.id)) return;
        const { record } = group;
        const openings = await this.settle(group.id, { ...record.request, name: undefined }, caller);
        const workspace = await openWorkspace(workspaceDirOf(group.dir), caller.env);
        Object.assign(record, { ending: undefined, chosen: undefined, why: undefined, grid: [] });
        this.launch(group, new GroupRun(group, this.requireOpen(), openings, workspace));
      }),
    );
  }

  async stop(group: Group): Promise<void> {
    await this.turns(() => undefined);
    await this.runs.get(group.id)?.stop('cancelled');
    await Promise.all(group.sessions.map((session) => session.close('stopped')));
    if (group.record.ending) return;
    group.record.ending = 'cancelled';
    await group.save();
  }

  /** Forgets a group that has been stopped, unless it still has a session. */
  async remove(group: Group): Promise<void> {
    await this.runs.get(group.id)?.done;
    // A plain folder's repository is in the group's storage, so that goes only with the last attempt.
    if (group.sessions.length > 0) return;
    this.groups.delete(group.id);
    await removeTree(group.dir);
  }

  /** Lends the group's starting commit and clean sandboxes, once its run is over. */
  async withSource<T>(
    group: Group,
    caller: Caller,
    signal: AbortSignal,
    use: (source: Source) => Promise<T>,
  ): Promise<T> {
    const { shared } = this.registry;
    const [settled] = await this.settle(
      group.id,
      { ...group.record.request, name: undefined, workers: [] },
      caller,
      false,
    );
    const workspace = await openWorkspace(workspaceDirOf(group.dir), caller.env);
    const source = new Source({
      shared,
      machine: this.machine,
      group: group.id,
      groupDir: group.dir,
      settled: settled!,
      workspace,
      signal,
    });
    return use(source).finally(() => source.close());
  }

  /** Leaves every group so that the next companion can resume it. */
  async closeAll(): Promise<void> {
    this.isClosed = true;
    await Promise.all([...this.runs.values()].map((run) => run.stop('interrupted')));
  }

  private requireOpen(): Machine {
    if (this.isClosed) throw new SandporchError('refused', 'The companion is stopping. Try again in a moment.');
    return this.machine;
  }

  private launch(group: Group, run: GroupRun): void {
    this.groups.set(group.id, group);
    this.runs.set(group.id, run);
    void run.done.then(() => this.runs.delete(group.id));
  }

  /** Refuses what any of the workers would fail on, such as a missing key, before the first attempt spends anything. */
  private settle(id: string, request: GroupRequest, { env, attend }: Caller, hasTask = true): Promise<Opening[]> {
    const { count, workers, first, parallel, task, ...start } = request;
    const common = { ...start, task: hasTask ? task : undefined, env, keepOpen: false, costGroup: id };
    return Promise.all(
      (workers.length > 0 ? workers : [{}]).map((worker) =>
        settleStart(
          this.registry,
          { ...common, options: { ...start.options, ...worker } },
          attend,
          (opening) => opening,
        ),
      ),
    );
  }

  private async chooseName({ name, project, env }: Opening, request: GroupRequest): Promise<string> {
    const branches = await takenBranches(project, env);
    const isTaken = (one: string): boolean =>
      this.named(one) !== undefined ||
      [one, ...attemptNames(one, request.count)].some(
        (own) => this.registry.isTaken(own) || branches.has(branchOf(own)),
      );
    if (request.name === undefined || !isTaken(name)) return freeName(name, isTaken);
    throw new SandporchError(
      'conflict',
      `Earlier attempts, sessions or branches have the name ${name}. Choose another.`,
    );
  }
}

function attemptNames(name: string, count: number): string[] {
  return Array.from({ length: count }, (_, at) => `${name}-${letterOf(at)}`);
}
