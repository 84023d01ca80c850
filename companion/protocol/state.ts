import { agentChangeFrom, type AgentState } from './agent-state';
import { childChangeFrom, type ChildState } from './child-state';
import type { EventOf, SessionEvent } from './events';
import type { SetupStep } from './events/session';
import { forgeChangeFrom, type ForgeState } from './forge-state';
import type { Manifest } from './manifest';
import type { Options } from './options';
import { proofChangeFrom, type ProofState } from './proof-state';
import type { Published } from './report';
import { roomChangeFrom, type RoomState } from './room-state';
import type { FileChange, HeldBack, SandboxKind, Task } from './shapes';
import { noTerminals, terminalChangeFrom, type TerminalState } from './terminal-state';

/** Everything that is known of a session, as a fold over its log. */
export interface SessionState extends AgentState, ChildState, ForgeState, ProofState, RoomState, TerminalState {
  session: string;
  name: string;
  root: string;
  dir: string;
  branch: string;
  sandbox: SandboxKind;
  options: Options;
  windows?: boolean;
  group?: string;
  parent?: string;
  costGroup?: string;
  /** How many sessions stand above it. */
  depth: number;
  handoff?: { manifest: Manifest; base?: string };
  /** The events before this number came from a file. */
  importedAt?: number;
  createdAt: string;
  lastSeq: number;
  ready: boolean;
  startCommit?: string;
  hasDesktop?: boolean;
  setupFailure?: string;
  imageRequests: { image: string; reason: string }[];
  ended?: EventOf<'session.ended'>;
  wasResumed?: boolean;
  /** The latest notice of an error. */
  lastError?: string;
  /** The first task that it was given. */
  task?: string;
  tasks: Task[];
  /** The latest checkpoint's files. */
  snapshot?: string;
  commits: string[];
  files: FileChange[];
  heldBack: HeldBack[];
  /** An update's conflicts, until a commit resolves them. */
  conflicts: string[];
  /** Present while the branch is deleted. */
  branchGone?: { foundOn?: string };
  setupSteps: SetupStep[];
  pagesRead: string[];
  published: Published;
}

export function initialState(created: EventOf<'session.created'>): SessionState {
  const { session, name, root, dir, branch, sandbox, options } = created;
  return {
    ...{ session, name, root, dir, branch, sandbox, options },
    windows: created.windows,
    group: created.group,
    parent: created.parent,
    costGroup: created.costGroup,
    depth: created.depth ?? 0,
    parentCheck: created.parentCheck,
    verdicts: [],
    unusableChecks: [],
    children: [],
    createdAt: created.time,
    lastSeq: created.seq,
    ready: false,
    tasks: [],
    agent: 'off',
    verifying: false,
    questions: [],
    ...noTerminals(),
    commits: [],
    files: [],
    heldBack: [],
    conflicts: [],
    setupSteps: [],
    pagesRead: [],
    imageRequests: [],
    published: { errors: [] },
    steps: 0,
    usage: { inputTokens: 0, outputTokens: 0, cachedTokens: 0 },
  };
}

/** The state after one more event. The state passed in is left as it was. */
export function applyEvent(state: SessionState, event: SessionEvent): SessionState {
  return {
    ...state,
    lastSeq: event.seq,
    ...changeFrom(state, event),
    ...agentChangeFrom(state, event),
    ...childChangeFrom(state, event),
    ...proofChangeFrom(state, event),
    ...terminalChangeFrom(state, event),
    ...roomChangeFrom(state, event),
    ...forgeChangeFrom(state, event),
  };
}

/** Undefined unless the log starts with `session.created`. */
export function foldEvents(events: readonly SessionEvent[]): SessionState | undefined {
  const [first] = events;
  return first?.kind === 'session.created' ? events.reduce(applyEvent, initialState(first)) : undefined;
}

function movedTo(root: string, { root: old, dir, options }: SessionState): Partial<SessionState> {
  const moved = (path: string): string => (`${path}/`.startsWith(`${old}/`) ? root + path.slice(old.length) : path);
  const { readOnly, build } = options;
  const paths = {
    ...(readOnly && { readOnly: readOnly.map(moved) }),
    ...(build && { build: { file: moved(build.file), context: build.context && moved(build.context) } }),
  };
  return { root, dir: moved(dir), options: { ...options, ...paths } };
}

function changeFrom(state: SessionState, event: SessionEvent): Partial<SessionState> | undefined {
  switch (event.kind) {
    case 'session.ready':
      return {
        ready: true,
        startCommit: event.startCommit,
        hasDesktop: event.machine?.desktop,
        setupFailure: event.failure,
      };
    case 'image.requested':
      return { imageRequests: [...state.imageRequests, { image: event.image, reason: event.reason }] };
    case 'session.moved':
      return movedTo(event.root, state);
    case 'session.resumed':
      return { ended: undefined, wasResumed: true };
    case 'options.changed':
      return { options: event.options };
    case 'session.ended':
      return { ready: false, ended: event };
    case 'notice':
      return event.level === 'error' ? { lastError: event.text } : undefined;
    case 'session.saved':
      return { ended: state.ended && { ...state.ended, unsaved: false } };
    case 'message':
      return event.intent === 'task' ? { task: state.task ?? event.text } : undefined;
    case 'tasks.changed':
      return { tasks: event.tasks };
    case 'checkpoint':
      return { snapshot: event.snapshot };
    case 'rewound':
      return { snapshot: event.snapshot, tasks: event.tasks, setupSteps: event.setupSteps };
    case 'committed':
      return {
        commits: event.commits,
        files: event.files,
        heldBack: event.heldBack,
        conflicts: event.unresolved ?? [],
      };
    case 'base.merged':
      return { conflicts: event.conflicts };
    case 'branch.checked':
      return { branchGone: event.isGone ? { foundOn: event.foundOn } : undefined };
    case 'setup.proposed':
      return { setupSteps: [...state.setupSteps, { command: event.command, root: event.root }] };
    case 'checks.changed':
      return {
        options: { ...state.options, checks: event.checks, allowFailing: event.allowFailing },
      };
    case 'published':
      return { published: { ...state.published, ...event.published } };
    case 'model.changed':
      return { options: { ...state.options, [event.role === 'task' ? 'model' : 'chatModel']: event.model } };
    case 'page.read':
      return { pagesRead: [...new Set(state.pagesRead).add(event.url)] };
    case 'handoff.updated':
      return { handoff: { manifest: event.manifest, base: event.base } };
    case 'session.imported': {
      const { sandbox, options, startCommit, commits, files, seq } = event;
      return {
        ...{ sandbox, options, startCommit, commits, files, importedAt: seq, snapshot: undefined },
        ...{ conflicts: [], heldBack: [], setupSteps: [], branchGone: undefined, published: { errors: [] } },
      };
    }
    default:
      return undefined;
  }
}
