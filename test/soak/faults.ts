import { setTimeout as sleep } from 'node:timers/promises';
import { descendantsOf, type Process } from '../support/processes';
import type { Machine } from './machine';
import type { Ledger, Model, Worker } from './workers';

export interface Stage {
  machine: Machine;
  model: Model;
  /** Those that drive a session by hand. */
  writers: Worker[];
  /** From 0 up to 1. */
  random(): number;
  /** Every process that was seen before a fault, so that an orphan is still known as ours. */
  seen: Map<number, Process>;
}

/** Resolves with false if there was nothing to strike just then. */
type Fault = (stage: Stage) => boolean | Promise<boolean>;

function killOne(program: RegExp): Fault {
  return ({ machine, random, seen }) => {
    const ours = machine.processes().flatMap((one) => [one, ...descendantsOf(one.pid)]);
    for (const one of ours) seen.set(one.pid, one);
    const targets = ours.filter(({ command }) => program.test(command));
    const target = targets[Math.floor(random() * targets.length)];
    try {
      return target !== undefined && process.kill(target.pid, 'SIGKILL');
    } catch {
      return false;
    }
  };
}

async function withFullDisk({ machine, random }: Stage, meanwhile: () => boolean | Promise<boolean>) {
  await machine.fillDisk();
  await sleep(200 + random() * 600);
  const struck = await meanwhile();
  await sleep(random() * 600);
  await machine.freeDisk();
  return struck;
}

const COMPANION = /^\S+ (-\S+ )*\S+companion\.cjs|^sandporch-companion/;
const killCompanion = killOne(COMPANION);

/** Freezes the companion in mid-step, so that it meets what `work` did only afterwards. */
async function whileFrozen(stage: Stage, work: (ledger: Ledger) => Promise<unknown>, kills: boolean) {
  const { machine, writers, random } = stage;
  const writer = writers[Math.floor(random() * writers.length)]!;
  await machine.recovered();
  const companion = machine.processes().find(({ command }) => COMPANION.test(command));
  const ledger = writer.writing;
  if (!companion || !ledger) return false;
  process.kill(companion.pid, 'SIGSTOP');
  try {
    await work(ledger);
  } finally {
    if (kills) await killCompanion(stage);
    else process.kill(companion.pid, 'SIGCONT');
  }
  // The work is in the copy and in the snapshots, and must be in both again before the next fault takes one.
  if (kills) await machine.recovered();
  return true;
}

/** A power cut on a disk that does not keep its word: one of these scripts runs in a session's folder. */
function powerCut(scripts: string[], losesLog = false): Fault {
  return (stage) => {
    const { machine, random } = stage;
    const blank = 'blank() { for f; do [ ! -f "$f" ] || { chmod u+w "$f" && : > "$f"; } || :; done; }';
    const damage = (ledger: Ledger) => {
      ledger.hasLostLog ||= losesLog;
      const script = scripts[Math.floor(random() * scripts.length)];
      return machine.sh(`${blank}; cd ${machine.home.stateDir}/sessions/${ledger.session}; ${script}`);
    };
    return whileFrozen(stage, damage, true);
  };
}

const STATE_FILES = ['objects/??/*', 'baseline', 'progress.json', 'origin.json', 'index', 'objects/info/alternates'];

/** Git itself does not allow pruning while another git writes. */
function deleteBranch(stage: Stage) {
  const { machine } = stage;
  const isWriting = ({ command }: Process) => /^\S*git .* (unpack-objects|update-ref)/.test(command);
  const prune = async ({ branch }: Ledger) => {
    for (let waits = 0; waits < 20 && machine.processes().some(isWriting); waits++) await sleep(50);
    await machine.sh(`git update-ref -d refs/heads/${branch} && git prune`);
  };
  return whileFrozen(stage, prune, false);
}

export const FAULTS: Record<string, Fault> = {
  'companion killed': killCompanion,
  'tmux killed': killOne(/^(\S*\/)?tmux /),
  'helper killed': killOne(/^porch-helper/),
  'engine killed': killOne(/^(\S*\/)?bwrap /),
  'disk filled': (stage) => withFullDisk(stage, () => true),
  'companion killed on a full disk': (stage) => withFullDisk(stage, () => killCompanion(stage)),
  'state file emptied': powerCut(STATE_FILES.map((files) => `blank workspace/${files}`)),
  "copy's files emptied": powerCut(['blank workspace/copy/*.txt workspace/copy/files/*']),
  'log emptied': powerCut(['blank events.jsonl'], true),
  "log's first line damaged": powerCut(['printf "\\0" | dd of=events.jsonl conv=notrunc status=none']),
  'branch deleted and pruned': deleteBranch,
  "model's stream cut": ({ model }) => model.cutNextReply(),
};
