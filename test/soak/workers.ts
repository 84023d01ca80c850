import { setTimeout as sleep } from 'node:timers/promises';
import { expect } from 'vitest';
import type { Client } from '../../companion/client';
import { type Reply, scriptedModel } from '../support/model';
import type { Machine } from './machine';

export type Model = Awaited<ReturnType<typeof faultyModel>>;

const WRITES_PER_SESSION = 40;
const SCRAP_FILES = 100;
const AGENT_STEPS = 8;
const CUT_FILE = 'from-a-cut-reply.txt';
const contentOf = (path: string) => `${path}\n`.repeat(300);

/** An agent that writes a few files and finishes. A reply that is cut holds a call that must never run. */
export async function faultyModel() {
  let onCut: (() => void) | undefined;
  let written = 0;
  const { model } = await scriptedModel(({ messages }): Reply => {
    if (onCut) {
      onCut();
      onCut = undefined;
      return { calls: [['write_file', { path: CUT_FILE, content: '' }]], cut: 'drop' };
    }
    const turns = messages.filter(({ role }) => role === 'assistant').length;
    const path = `files/agent-${++written}.txt`;
    const write: [string, unknown] = ['write_file', { path, content: contentOf(path) }];
    if (turns === 0) return { calls: [['plan_tasks', { tasks: ['Write files'] }]] };
    if (turns < AGENT_STEPS) return { calls: [write, ['run', { command: 'sleep 0.05' }]] };
    return { calls: [write, ['update_task', { id: 1, status: 'done' }], ['finish', { summary: 'Written.' }]] };
  });
  const cutNextReply = async () => {
    const struck = await Promise.race([new Promise<boolean>((resolve) => (onCut = () => resolve(true))), sleep(3000)]);
    onCut = undefined;
    return struck === true;
  };
  return { choice: model, cutNextReply };
}

/** What a client has been told of one session. None of it may be lost. */
export interface Ledger {
  session: string;
  branch: string;
  files: Set<string>;
  events: any[];
  hasLostLog?: boolean;
  /** How far the session has come with files that it makes and then rewinds. */
  scrap?: 'begun' | 'made' | 'rewound';
}

/** Runs one session after another, goes on after any failure as a user would, and audits each at its end. */
export class Worker {
  readonly totals = { sessions: 0, writes: 0, events: 0 };
  /** The session that is being written in, and not yet audited. */
  writing?: Ledger;
  private client!: Client;
  private stopping = false;

  constructor(
    private readonly machine: Machine,
    private readonly name: string,
    private readonly model?: Model,
  ) {}

  async run() {
    await this.reconnect();
    while (!this.stopping) {
      const ledger = await this.persist(() => this.start());
      this.writing = ledger;
      await this.persist(() => (this.model ? this.watchAgent(ledger) : this.write(ledger)));
      this.writing = undefined;
      await this.audit(ledger);
    }
    this.client.close();
  }

  /** The session under way is still audited. */
  stop() {
    this.stopping = true;
  }

  private async start(): Promise<Ledger> {
    const { project: dir, env } = this.machine;
    const agent = this.model && {
      task: 'Write files',
      options: { model: this.model.choice, checks: ['test -d files'] },
    };
    const { session, branch } = await this.client.request('session.start', { dir, env, ...agent });
    await this.client.request('session.wait', { session, until: 'ready' });
    return { session, branch, files: new Set(), events: [] };
  }

  private async write(ledger: Ledger) {
    const { session, files } = ledger;
    await this.client.request('session.resume', { session, env: this.machine.env });
    while (files.size < WRITES_PER_SESSION && !this.stopping) {
      const path = `files/${this.name}-${files.size}.txt`;
      const command = `mkdir -p files && yes ${path} | head -n 300 > ${path} && sleep 0.05`;
      const call =
        files.size % 2
          ? { verb: 'run', args: { command } }
          : { verb: 'write_file', args: { path, content: contentOf(path) } };
      const { result } = await this.client.request('verb.call', { session, ...call });
      if (call.verb === 'write_file' || result.exitCode === 0) files.add(path);
      if (!ledger.hasLostLog) await this.read(ledger);
      if (files.size === 10)
        await this.client.request('verb.call', { session, verb: 'git_commit', args: { message: 'Ten' } });
      if (files.size === 20 && !ledger.scrap) await this.rewindScrap(ledger);
    }
  }

  private async rewindScrap(ledger: Ledger) {
    const { session } = ledger;
    const { checkpoint: to } = await this.client.request('work.checkpoint', { session });
    ledger.scrap = 'begun';
    const command = `mkdir scrap && for n in $(seq ${SCRAP_FILES}); do echo $n > scrap/$n; done`;
    const { result } = await this.client.request('verb.call', { session, verb: 'run', args: { command } });
    if (result.exitCode !== 0) return;
    ledger.scrap = 'made';
    await this.client.request('work.rewind', { session, to });
    ledger.scrap = 'rewound';
  }

  private async watchAgent(ledger: Ledger) {
    const { session } = ledger;
    for (;;) {
      while (!(await this.read(ledger, true)));
      const { outcome } = await this.client.request('session.report', { session });
      if (outcome === 'verified' || this.stopping) return;
      await this.client.request('session.say', { session, text: 'Go on.', intent: 'task', env: this.machine.env });
      await this.client.request('session.wait', { session, until: 'settled' });
      await this.client.request('session.stop', { session });
    }
  }

  /** Says whether the session has ended, and all of its log is read. */
  private async read({ session, events, files }: Ledger, wait = false) {
    const page = await this.client.request('session.events', { session, since: events.length, wait });
    for (const event of page.events) {
      events.push(event);
      if (event.kind === 'verb.finished' && event.verb === 'write_file' && event.ok)
        files.add(events[event.call - 1].args.path);
    }
    return page.ended && events.length >= page.lastSeq;
  }

  private async audit(ledger: Ledger) {
    const { session, branch, files, events } = ledger;
    const kept = await this.persist(async () => {
      await this.save(ledger);
      const all: Ledger = { ...ledger, files: new Set(), events: [] };
      while (!(await this.read(all)));
      return all.events;
    });
    if (!ledger.hasLostLog) expect(kept.slice(0, events.length), `the log of ${branch}`).toEqual(events);
    expect(kept.map(({ seq }) => seq)).toEqual(kept.map((_, index) => index + 1));
    const story = kept.slice(-25).map((event) => JSON.stringify(event).slice(0, 300));
    const shown = await this.machine.sh(
      `for f in ${[...files].join(' ')}; do git show ${branch}:$f 2>&1 | uniq -c; done`,
    );
    const lines = shown.split('\n').flatMap((line) => line.trim() || []);
    expect(lines, `the files of ${branch}, after:\n${story.join('\n')}\n`).toEqual(
      [...files].map((path) => `300 ${path}`),
    );
    // A session with no commit leaves no branch.
    const hasCommits = kept.some((event) => event.kind === 'committed' && event.commits.length > 0);
    const list = `git ls-tree -r --name-only ${branch}${hasCommits ? '' : ' || git ls-tree -r --name-only main'}`;
    const names = (await this.machine.sh(list)).split('\n');
    expect(names.filter((name) => !/^(files\/\w+-\d+\.txt|scrap\/\d+|[ab]\.txt)$/.test(name))).toEqual([]);
    const scrap = names.filter((name) => name.startsWith('scrap/')).length;
    if (ledger.scrap !== 'begun') expect(ledger.scrap === 'made' ? [0, SCRAP_FILES] : [0]).toContain(scrap);
    await this.persist(async () => {
      const isListed = (await this.client.request('session.list', {})).some((one) => one.session === session);
      if (isListed) await this.client.request('session.remove', { session, force: true });
    });
    this.totals.sessions++;
    this.totals.writes += files.size;
    this.totals.events += events.length;
  }

  /** If a fault kept the work from the branch, the report says so, and says to resume and stop. */
  private async save({ session }: Ledger) {
    const isAmiss = ({ code }: { code: string }) => ['not-saved', 'branch-deleted'].includes(code);
    while ((await this.client.request('session.stop', { session })).warnings.some(isAmiss)) {
      await this.client.request('session.resume', { session, env: this.machine.env });
      await this.client.request('session.wait', { session, until: 'ready' });
    }
  }

  /** Faults pass, so a minute of failures means that something is broken for good. */
  private async persist<T>(work: () => Promise<T>): Promise<T> {
    for (let failures = 0; ; failures++) {
      try {
        return await work();
      } catch (error: any) {
        if (failures > 300 || error.name !== 'SandporchError') throw error;
        if (error.code === 'disconnected') await this.reconnect();
        await sleep(200);
      }
    }
  }

  private async reconnect() {
    ({ client: this.client } = await this.machine.connect());
  }
}
