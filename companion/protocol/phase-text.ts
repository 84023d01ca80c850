import type { Phase, SessionStatus } from './methods/session';
import type { Outcome } from './report';
import type { Task } from './shapes';

export interface Look {
  label: string;
  /** A codicon's name. */
  icon: string;
  tone: 'plain' | 'busy' | 'good' | 'warning' | 'error';
}

const PHASES: Record<Phase, Look> = {
  starting: { label: 'Starting', icon: 'loading', tone: 'busy' },
  ready: { label: 'Ready', icon: 'circle-large-outline', tone: 'plain' },
  working: { label: 'Working', icon: 'loading', tone: 'busy' },
  waiting: { label: 'Needs you', icon: 'bell-dot', tone: 'warning' },
  held: { label: 'Taken over', icon: 'person', tone: 'warning' },
  paused: { label: 'Waiting for the model', icon: 'watch', tone: 'warning' },
  verifying: { label: 'Checking the result', icon: 'loading', tone: 'busy' },
  ended: { label: 'Closed', icon: 'circle-slash', tone: 'plain' },
};

export const OUTCOME_LOOKS: Record<Outcome, Look> = {
  verified: { label: 'Verified', icon: 'pass-filled', tone: 'good' },
  unchecked: { label: 'Unchecked', icon: 'question', tone: 'plain' },
  unverified: { label: 'Not verified', icon: 'error', tone: 'error' },
  stopped: { label: 'Stopped', icon: 'debug-stop', tone: 'warning' },
  cancelled: { label: 'Cancelled', icon: 'circle-slash', tone: 'plain' },
};

/** A session's state in a word and an icon. One that is at rest goes by its result. */
export function lookOf({ state, outcome }: Pick<SessionStatus, 'state' | 'outcome'>): Look {
  return outcome && (state === 'ready' || state === 'ended') ? OUTCOME_LOOKS[outcome] : PHASES[state];
}

export const VIEWER_CANNOT_TYPE = 'You are a viewer, so typing here does nothing. Ask the owner to make you a driver.';

export function describeRoom({ role, connected }: NonNullable<SessionStatus['room']>): string {
  if (role === 'owner') return connected ? 'shared' : 'shared, relay unreachable';
  return connected ? `joined as ${role}` : 'out of reach';
}

const TASKS: Record<Task['status'], Look> = {
  pending: { label: 'to do', icon: 'circle-large-outline', tone: 'plain' },
  in_progress: { label: 'in progress', icon: 'arrow-circle-right', tone: 'plain' },
  done: { label: 'done', icon: 'pass', tone: 'good' },
  blocked: { label: 'blocked', icon: 'warning', tone: 'warning' },
  skipped: { label: 'skipped', icon: 'debug-step-over', tone: 'plain' },
};

/** A task spins only while the agent really is at work. */
export function taskLook(status: Task['status'], working: boolean): Look {
  return status === 'in_progress' && working ? { ...TASKS[status], icon: 'loading', tone: 'busy' } : TASKS[status];
}

/** The task in hand. Many agents tick tasks off without ever marking one as begun. */
export function currentTask(tasks: Task[]): Task | undefined {
  return tasks.find(({ status }) => status === 'in_progress') ?? tasks.find(({ status }) => status === 'pending');
}
