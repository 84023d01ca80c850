import type { SessionEvent } from '../../protocol/events';
import { LIMITS } from '../../protocol/limits';
import { type Manifest, MANIFEST_VERSION } from '../../protocol/manifest';
import { Outcome } from '../../protocol/report';
import { describeCheck } from '../../protocol/report-text';
import type { Task } from '../../protocol/shapes';
import { foldEvents, type SessionState } from '../../protocol/state';
import { statusOf } from '../../protocol/status';

const IN_PROGRESS = 'in progress';
/** What `describeCheck` adds to a command. */
const CHECK_RESULT = /: (passed|failed|could not start) before, .*$/;

/** The session's manifest, brought up to date with its tasks and checks. */
export function manifestOf(state: SessionState, events: readonly SessionEvent[]): Manifest {
  const earlier = state.handoff?.manifest;
  const moved = movedTasks(state, events);
  const movedTexts = new Set(moved.map(({ text }) => line(text)));
  const list = (items: string[] = [], ...statuses: Task['status'][]): string[] => [
    ...items.filter((item) => !movedTexts.has(item)),
    ...moved.filter(({ status }) => statuses.includes(status)).map(({ text }) => text),
  ];
  // The notes then name this session's branch, and a verdict on another one does not hold for it.
  const hasWork = state.commits.length > 0;
  const checks =
    state.verification?.checks.map((check) => `${check.command}: ${describeCheck(check)}`) ?? state.options.checks;
  const earlierChecks = (earlier?.checks ?? []).map((check) => (hasWork ? check.replace(CHECK_RESULT, '') : check));
  const isStale = (status: string): boolean =>
    status === IN_PROGRESS ? state.verification !== undefined : hasWork && Outcome.safeParse(status).success;
  return normalizeManifest({
    version: MANIFEST_VERSION,
    revision: earlier?.revision ?? 0,
    purpose: earlier?.purpose ?? line(state.task ?? `Session ${state.name}`),
    status: earlier && !isStale(earlier.status) ? earlier.status : (statusOf(state).outcome ?? IN_PROGRESS),
    branch: hasWork ? state.branch : earlier?.branch,
    done: list(earlier?.done, 'done'),
    todo: list(earlier?.todo, 'pending', 'in_progress'),
    blockers: list(earlier?.blockers, 'blocked'),
    checks: checks?.length ? checks : earlierChecks,
    history: earlier?.history ?? [],
  });
}

/** The tasks that are new or have another status since the notes last changed. The notes have the last word on others. */
function movedTasks({ tasks }: SessionState, events: readonly SessionEvent[]): Task[] {
  const end = events.findLastIndex(({ kind }) => kind === 'handoff.updated') + 1;
  const before = foldEvents(events.slice(0, end))?.tasks ?? [];
  return tasks.filter(({ text, status }) => !before.some((task) => task.text === text && task.status === status));
}

/**
 * Keeps the changes that each side has made since `common`, removals too. Without it, nothing on either side is lost.
 * Where there can be only one, the stored one wins.
 */
export function mergeManifests(ours: Manifest, theirs: Manifest, common: Manifest | undefined): Manifest {
  const text = (key: 'purpose' | 'status'): string => (theirs[key] === common?.[key] ? ours : theirs)[key];
  const list = (key: 'done' | 'todo' | 'blockers'): string[] =>
    [...theirs[key], ...ours[key]].filter(
      (item) => !common?.[key].includes(item) || (theirs[key].includes(item) && ours[key].includes(item)),
    );
  const history = new Map([...theirs.history, ...ours.history].map((entry) => [JSON.stringify(entry), entry]));
  return {
    ...theirs,
    ...{ purpose: text('purpose'), status: text('status') },
    ...{ done: list('done'), todo: list('todo'), blockers: list('blockers') },
    history: [...history.values()].sort((a, b) => a.time.localeCompare(b.time)),
  };
}

export function normalizeManifest(manifest: Manifest): Manifest {
  const unique = (items: string[]): string[] => [...new Set(items.map(line))].slice(-LIMITS.tasks);
  const done = unique(manifest.done);
  const open = (items: string[]): string[] => unique(items).filter((item) => !done.includes(item));
  const history = manifest.history.slice(-LIMITS.tasks);
  return {
    ...manifest,
    done,
    todo: open(manifest.todo),
    blockers: open(manifest.blockers),
    checks: unique(manifest.checks),
    history,
  };
}

export function line(text: string): string {
  return text.trim().slice(0, LIMITS.taskChars).trim();
}
