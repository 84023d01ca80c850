import type { Egress } from '../egress';
import type { EventOf } from '../protocol/events';
import type { GuestLink } from '../protocol/guest';
import type { Handoff, HandoffRequest } from '../protocol/methods/handoff';
import type { Question } from '../protocol/shapes';
import type { Desktop } from '../sandbox/vm/types';
import type { Terminals } from '../terminal';
import type { Web } from '../web';
import type { BranchSummary } from '../workspace/types';
import type { Delegation } from './delegation-types';

/** The parts of a session that a verb can name in `needs`. `session/calls/services.ts` provides each. */
export interface Services {
  guest: GuestLink;
  terminals: Terminals;
  root: RootAccess;
  machine: MachineControl;
  desktop: Desktop;
  egress: Egress;
  web: Web;
  user: User;
  branch: Branch;
  delegation: Delegation;
  handoff(request: Omit<HandoffRequest, 'folder'>): Promise<Handoff>;
  finish(request: FinishRequest): Promise<FinishOutcome>;
}

export type ServiceName = keyof Services;

export interface RootAccess {
  /** Throws `refused` if a room's member who has not been granted root is behind this call. */
  require(): void;
  /** Lends a guest that is root in the same sandbox. Throws `refused` unless the session allows that. */
  use<T>(work: (guest: GuestLink) => Promise<T>): Promise<T>;
}

/** Each method throws `refused` unless the sandbox is a virtual machine. */
export interface MachineControl {
  /** Resolves once the machine is ready again. */
  reboot(): Promise<void>;
  /** Records the request for the user, and gives the image's name. */
  requestImageChange(reason: string): Promise<string>;
}

export interface User {
  /** Resolves with undefined if nobody is there to answer. */
  ask(question: Omit<Question, 'id'>): Promise<string | undefined>;
  /** Throws `refused` unless the user says yes. */
  requireApproval(question: Omit<Question, 'id' | 'choices'>): Promise<void>;
}

export interface Branch {
  /** `made` is false if there was nothing to commit. */
  commit(message: string): Promise<BranchSummary & { made: boolean }>;
}

export interface FinishRequest {
  summary: string;
  verification?: { command: string; expected?: string };
  artifacts: string[];
  /** A verdict against the work stands at once. */
  givesUp?: boolean;
}

export interface FinishOutcome {
  /** `accepted` is false if the verdict went back to the agent. */
  result: Omit<EventOf<'verification.finished'>, 'kind' | 'seq' | 'time'>;
  text: string;
}
