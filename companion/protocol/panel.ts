import type { Upload } from './attachments';
import type { SessionStatus } from './methods/session';
import type { Report, Verification } from './report';
import type { Member } from './room';
import type { FileChange, HeldBack, Task } from './shapes';
import type { LiveText } from './update';

/** For this long after a control appears or is pressed, a press is taken for the second half of a double press. */
export const PRESS_DELAY_MS = 500;

/** One call of a verb, as the panel shows it. */
export interface StepRow {
  kind: 'step';
  verb: string;
  by: string;
  /** Its main argument: the command, the path, the address. */
  subject: string;
  state: 'running' | 'done' | 'failed' | 'interrupted';
  text?: string;
  exitCode?: number | null;
  timedOut?: boolean;
  durationMs?: number;
  path?: string;
  diff?: string;
  picture?: boolean;
  /** The event that "rewind to here" names. */
  rewindTo?: number;
}

export interface NoteRow {
  kind: 'note';
  tone: 'plain' | 'good' | 'warning' | 'error';
  /** A codicon's name. */
  icon: string;
  text: string;
  detail?: string;
  /** The event to rewind to, to undo what the note tells of. */
  undoTo?: number;
  /** It stands for a result card, once later work has taken that card's place. */
  isResult?: boolean;
}

export type RowBody =
  /** `isOwn`: the reader wrote it. `isAgent`: an agent in the room did. */
  | { kind: 'person'; by: string; text: string; isOwn?: boolean; isAgent?: boolean; mentionsYou?: boolean }
  | { kind: 'agent'; text: string }
  | { kind: 'plan'; tasks: string[] }
  | StepRow
  | NoteRow;

/** One entry of the timeline. `id` is the number of the event that began it. */
export type Row = RowBody & { id: number; task?: Pick<Task, 'id' | 'text'> };

export interface NetworkDecision {
  /** `HOST:PORT` */
  target: string;
  allowed: boolean;
  reason: string;
  count: number;
}

export interface PanelResult {
  /** The number of the event that it follows in the timeline. */
  after: number;
  report: Report;
  files: FileChange[];
  heldBack: HeldBack[];
  /** What went wrong, where the user can mend it. */
  failure?: 'model' | 'setup' | 'check';
  /** The number of the `verification.finished` that the report rests on. */
  verdict?: number;
  /** The files have changed since they were published. */
  hasUnpublishedWork?: boolean;
}

export interface PanelVerification {
  /** What was proven: a branch, or the uncommitted work. */
  subject: string;
  /** When it was read, as an ISO date. */
  time: string;
  report: Verification;
}

/** All that the panel shows apart from its timeline. */
export interface PanelState extends Omit<SessionStatus, 'lastSeq'> {
  connected: boolean;
  agentAtWork: boolean;
  takenOver: boolean;
  /** During a takeover, the agent's command that still has the terminal's keyboard. */
  agentCommand?: string;
  /** What a slow start, or a proof, is busy with. */
  progress?: string;
  /** Why the agent waits for its model. */
  pause?: string;
  /** The model has yet to reply to a message. */
  isReplying: boolean;
  prompts: { terminal: string; prompt: string }[];
  /** Those beside the main one. */
  terminals: string[];
  network: NetworkDecision[];
  /** What is wrong with each check that names no program. */
  unusableChecks: string[];
  result?: PanelResult;
  members?: Member[];
}

export type PanelLive = Pick<LiveText, 'reply' | 'answer' | 'outputs' | 'presence'>;

export type ToPanel =
  /** With `replace`, `rows` is all that there is to show. Else each is new, or newer than the one with its id. */
  | { type: 'rows'; rows: Row[]; replace: boolean; earlier: number }
  | { type: 'state'; state: PanelState }
  | { type: 'live'; live: PanelLive }
  /** The page shows this alone, for work that no session did. */
  | { type: 'verification'; verification: PanelVerification }
  | { type: 'unavailable'; reason: string }
  /** With no `url`, the picture is gone. */
  | { type: 'picture'; call: number; url?: string }
  | { type: 'files'; paths: string[] }
  /** Hands back a message that could not be delivered. */
  | { type: 'unsent'; text: string; attachments?: Upload[] };

/** What a command acts on. With no `session`, it is the one that the views show. */
export interface Target {
  session?: string;
  path?: string;
  /** Counted from 1. */
  line?: number;
  /** The `verification.finished` that the user is looking at. */
  verdict?: number;
  port?: number;
  terminal?: string;
  to?: number;
  member?: string;
  /** Which of a session's two models. */
  role?: 'task' | 'chat';
}

/** The commands that the panel may run. Each is `sandporch.NAME` in the editor. */
export const PANEL_COMMANDS = [
  'openTerminal',
  'takeOver',
  'handBack',
  'cancel',
  'stop',
  'resume',
  'continue',
  'changeModel',
  'review',
  'openChange',
  'openFile',
  'openOldFile',
  'openTestChange',
  'openLink',
  'proveAgain',
  'addressReview',
  'acceptTests',
  'allowFailing',
  'editChecks',
  'apply',
  'publish',
  'follow',
  'unfollow',
  'download',
  'saveReport',
  'rewind',
  'preview',
  'setKey',
  'doctor',
  'connect',
  'openDesktop',
  'share',
  'manageMember',
] as const;
export type PanelCommand = (typeof PANEL_COMMANDS)[number];

export type FromPanel =
  | { type: 'ready' }
  | { type: 'earlier' }
  | { type: 'typing' }
  | { type: 'picture'; call: number }
  | { type: 'say'; text: string; attachments?: Upload[] }
  | { type: 'listFiles' }
  | { type: 'answer'; id: string; answer: string }
  | { type: 'command'; name: PanelCommand; target?: Omit<Target, 'session'> };

/** Between the desktop's page and the extension. `bytes` are VNC, as base64. */
export type ToDesktop = { type: 'open' } | { type: 'bytes'; bytes: string } | { type: 'closed'; reason: string };
export type FromDesktop = { type: 'connect' } | { type: 'bytes'; bytes: string } | { type: 'control'; taken: boolean };
