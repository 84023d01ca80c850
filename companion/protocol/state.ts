import type { EventOf, SessionEvent } from './events';
import type { AgentStop } from './events/agent';
import type { SetupStep } from './events/session';
import { forgeChangeFrom, type ForgeState } from './forge-state';
import type { Manifest } from './manifest';
import type { Options } from './options';
import type { Published } from './report';
import { outlastsRewind, roomChangeFrom, type RoomState } from './room-state';
import type { FileChange, HeldBack, Question, SandboxKind, Task, Usage } from './shapes';

export type Verdict = EventOf<'verification.finished'>;

export interface Child {
  session: string;
  name: string;
  seq: number;
  /** What is set aside for it, or once it has ended, what it used. */
  steps: number;
  tokens: number;
  /** Where its work is. Absent once it has ended with none, and in logs of version 0.1.0, which record no merges. */
  branch?: string;
  /** The event that merged it, and whether a rewind has gone back past that. */
  merged?: { seq: number; isUndone: boolean };
}

/** Everything that is known of a session, as a fold over its log. */
export interface SessionState extends RoomState, ForgeState {
  session: string;
  name: string;
  root: string;
  dir: string;
  branch: string;
  sandbox: SandboxKind;
  options: Options;
  group?: string;
  parent?: string;
  costGroup?: string;
  /** How many sessions stand above it. */
  depth: number;
  children: Child[];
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
  agent: 'off' | 'working' | 'paused';
  agentStop?: AgentStop;
  /** Who has taken over from the agent. */
  heldBy?: string;
  /** During a takeover, the agent's command that is still running, and gets what is typed in the terminal. */
  agentCommand?: string;
  verifying: boolean;
  questions: Question[];
  /** The prompt of each terminal that waits for input. */
  prompts: Map<string, string>;
  terminals: string[];
  /** Each listening port in the sandbox, with its port on the host once forwarded. */
  ports: Map<number, number | undefined>;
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
  /** What a commit would hold now. It is known only once a verification has started. */
  tree?: string;
  /** The latest verification since the last task was given, or the one that a rewind brought back. */
  verification?: Verdict;
  /** Every verification so far. */
  verdicts: Verdict[];
  /** The latest review, which may be of earlier files. */
  review?: EventOf<'review.finished'>;
  parentCheck?: string;
  /** The user's checks that name no program, each with what to say of it. */
  unusableChecks: { command: string; text: string }[];
  pagesRead: string[];
  published: Published;
  steps: number;
  usage: Usage;
}

export function initialState(created: EventOf<'session.created'>): SessionState {
  const { session, name, root, dir, branch, sandbox, options } = created;
  return {
    ...{ session, name, root, dir, branch, sandbox, options },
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
    ...nothingRunning(),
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

type Running = Pick<
  SessionState,
  'agent' | 'agentCommand' | 'verifying' | 'questions' | 'prompts' | 'terminals' | 'ports'
>;

function nothingRunning(): Running {
  return {
    agent: 'off',
    agentCommand: undefined,
    verifying: false,
    questions: [],
    prompts: new Map(),
    terminals: [],
    ports: new Map(),
  };
}

/** The state after one more event. The state passed in is left as it was. */
export function applyEvent(state: SessionState, event: SessionEvent): SessionState {
  return {
    ...state,
    lastSeq: event.seq,
    ...changeFrom(state, event),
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
      return { ended: undefined, wasResumed: true, unusableChecks: [] };
    case 'options.changed':
      return { options: event.options };
    case 'session.ended':
      return { ...nothingRunning(), ready: false, ended: event };
    case 'notice':
      return event.level === 'error' ? { lastError: event.text } : undefined;
    case 'session.saved':
      return { ended: state.ended && { ...state.ended, unsaved: false } };
    case 'message':
      return event.intent === 'task' ? { task: state.task ?? event.text, verification: undefined } : undefined;
    case 'tasks.changed':
      return { tasks: event.tasks };
    case 'question.asked':
      return { questions: [...state.questions, event.question] };
    case 'question.answered':
      return { questions: state.questions.filter(({ id }) => id !== event.id) };
    case 'control.taken':
      return { heldBy: event.by, agentCommand: event.command };
    case 'control.freed':
      return { agentCommand: undefined };
    case 'control.returned':
      return { heldBy: undefined, agentCommand: undefined };
    case 'checkpoint':
      return { snapshot: event.snapshot, tree: event.tree };
    case 'rewound': {
      const { snapshot, tree, tasks, setupSteps, verdict } = event;
      const children = state.children.map(({ merged, ...child }) => ({
        ...child,
        merged: merged && { ...merged, isUndone: merged.seq > event.to },
      }));
      return {
        snapshot,
        tree,
        tasks,
        setupSteps,
        children,
        verification: state.verdicts.find(({ seq }) => seq === verdict),
      };
    }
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
    case 'verification.started':
      return { verifying: true, tree: event.tree };
    case 'verification.finished':
      return { verifying: false, verification: event, verdicts: [...state.verdicts, event] };
    case 'verification.cancelled':
      return { verifying: false };
    case 'tests.accepted': {
      const accept = (one: Verdict): Verdict => (one.seq === event.verdict ? withTestsAccepted(one) : one);
      return { verification: state.verification && accept(state.verification), verdicts: state.verdicts.map(accept) };
    }
    case 'checks.changed':
      return {
        options: { ...state.options, checks: event.checks, allowFailing: event.allowFailing },
        unusableChecks: state.unusableChecks.filter(({ command }) => event.checks.includes(command)),
      };
    case 'check.unusable': {
      const others = state.unusableChecks.filter(({ command }) => command !== event.command);
      return { unusableChecks: [...others, { command: event.command, text: event.text }] };
    }
    case 'published':
      return { published: { ...state.published, ...event.published } };
    case 'agent.started':
      return { agent: 'working', agentStop: undefined };
    case 'agent.reply':
      return { agent: 'working', steps: state.steps + 1, usage: addUsage(state.usage, event.usage) };
    case 'review.finished':
      return { review: event };
    case 'review.reply':
    case 'agent.answer':
    case 'agent.summarised':
    case 'chat':
      return { usage: addUsage(state.usage, event.usage) };
    case 'agent.paused':
      return state.agent === 'off' ? undefined : { agent: 'paused' };
    case 'agent.continued':
    case 'agent.retrying':
      return state.agent === 'off' ? undefined : { agent: 'working' };
    case 'agent.stopped':
      return { agent: 'off', agentStop: event };
    case 'model.changed':
      return { options: { ...state.options, [event.role === 'task' ? 'model' : 'chatModel']: event.model } };
    case 'terminal.opened':
      return { terminals: [...new Set(state.terminals).add(event.terminal)] };
    case 'terminal.closed':
      return {
        terminals: state.terminals.filter((name) => name !== event.terminal),
        prompts: without(state.prompts, event.terminal),
      };
    case 'terminal.needs-input':
      return { prompts: new Map(state.prompts).set(event.terminal, event.prompt) };
    case 'terminal.busy':
    case 'terminal.idle':
    case 'terminal.exited':
      return { prompts: without(state.prompts, event.terminal) };
    case 'port.opened':
      return { ports: new Map(state.ports).set(event.port, state.ports.get(event.port)) };
    case 'port.forwarded':
      return { ports: new Map(state.ports).set(event.port, event.hostPort) };
    case 'port.closed':
      return { ports: without(state.ports, event.port) };
    case 'page.read':
      return { pagesRead: [...new Set(state.pagesRead).add(event.url)] };
    case 'child.spawned': {
      const { child: session, name, seq, steps, tokens, branch } = event;
      return { children: [...state.children, { session, name, seq, steps, tokens, branch }] };
    }
    case 'child.spent':
      return { usage: { ...state.usage, costUsd: (state.usage.costUsd ?? 0) + event.costUsd } };
    case 'child.ended': {
      const { child, steps, tokens, isEmpty } = event;
      return withChild(state, child, { steps, tokens, ...(isEmpty && { branch: undefined }) });
    }
    case 'child.merged':
      return withChild(state, event.child, { merged: { seq: event.seq, isUndone: false } });
    case 'handoff.updated':
      return { handoff: { manifest: event.manifest, base: event.base } };
    case 'session.imported': {
      const { sandbox, options, startCommit, commits, files, seq } = event;
      return {
        ...{ sandbox, options, startCommit, commits, files, importedAt: seq, heldBy: undefined },
        ...{
          snapshot: undefined,
          review: undefined,
          verification: undefined,
          agentStop: undefined,
          published: { errors: [] },
        },
        ...{
          conflicts: [],
          heldBack: [],
          setupSteps: [],
          children: [],
          verdicts: [],
          tree: undefined,
          branchGone: undefined,
        },
      };
    }
    default:
      return undefined;
  }
}

function withChild({ children }: SessionState, session: string, change: Partial<Child>): Partial<SessionState> {
  return { children: children.map((one) => (one.session === session ? { ...one, ...change } : one)) };
}

function withTestsAccepted(verdict: Verdict): Verdict {
  const { proof, outcomeIfAccepted: outcome } = verdict;
  return proof && outcome ? { ...verdict, outcome, proof: { ...proof, accepted: true } } : verdict;
}

function without<K, V>(map: Map<K, V>, key: K): Map<K, V> {
  return map.has(key) ? new Map([...map].filter(([other]) => other !== key)) : map;
}

function addUsage(total: Usage, more: Usage | undefined): Usage {
  if (!more) return total;
  return {
    inputTokens: total.inputTokens + more.inputTokens,
    outputTokens: total.outputTokens + more.outputTokens,
    cachedTokens: total.cachedTokens + more.cachedTokens,
    costUsd: more.costUsd === undefined ? total.costUsd : (total.costUsd ?? 0) + more.costUsd,
  };
}

/** The events that still count, which leaves out those that a rewind skipped. `events` is a whole log. */
export function effectiveEvents(events: readonly SessionEvent[]): SessionEvent[] {
  const kept: SessionEvent[] = [];
  let latest = Infinity;
  for (let index = events.length - 1; index >= 0; index--) {
    const event = events[index];
    if (!event || (event.seq > latest && !outlastsRewind(event))) continue;
    kept.push(event);
    if (event.kind === 'rewound') latest = event.to;
  }
  return kept.reverse();
}
