import { z } from 'zod';
import { Uploads } from '../attachments';
import { SessionEvent } from '../events';
import { Options, RunLimits } from '../options';
import { Outcome, Report } from '../report';
import { Role } from '../room';
import * as shapes from '../shapes';

const { ChannelId, Environment, InSession, Message, Nothing, Seq } = shapes;

/** `waiting` needs a person. `held` has been taken over by one. `paused` waits for its model. */
export const Phase = z.enum(['starting', 'ready', 'working', 'waiting', 'held', 'paused', 'verifying', 'ended']);
export type Phase = z.infer<typeof Phase>;

export const SessionStatus = z.object({
  session: z.string(),
  name: z.string(),
  state: Phase,
  sandbox: shapes.SandboxKind,
  root: z.string(),
  dir: z.string(),
  branch: z.string(),
  /** The id of the session that spawned it. */
  parent: z.string().optional(),
  costGroup: z.string().optional(),
  /** The id of the group of attempts that it is one of. */
  group: z.string().optional(),
  /** Present if it is shared, or is somebody else's that was joined. */
  room: z.object({ you: z.string(), role: Role, connected: z.boolean(), broughtBy: z.string().optional() }).optional(),
  /** Its pull request is being followed. */
  following: z.boolean().optional(),
  /** It has a screen to watch. */
  desktop: z.boolean().optional(),
  /** Commands can run, but the project's setup or a service failed, in this way. */
  setupFailure: z.string().optional(),
  task: z.string().optional(),
  model: z.string().optional(),
  /** Present once there is a result. */
  outcome: Outcome.optional(),
  tasks: z.array(shapes.Task),
  questions: z.array(shapes.Question),
  ports: z.array(z.object({ port: z.int(), hostPort: z.int().optional() })),
  usage: shapes.Usage,
  createdAt: z.string(),
  lastSeq: Seq,
});
export type SessionStatus = z.infer<typeof SessionStatus>;

/** A verb as its callers see it. `parameters` is a JSON Schema. */
export const VerbInfo = z.object({
  name: z.string(),
  description: z.string(),
  parameters: z.record(z.string(), z.unknown()),
  /** It runs and changes nothing. */
  readOnly: z.boolean().optional(),
});
export type VerbInfo = z.infer<typeof VerbInfo>;

const Opened = z.object({ session: z.string(), name: z.string(), branch: z.string() });

export const sessionMethods = {
  /** Returns once the session exists. `session.wait` says when it is ready, or why it never will be. */
  'session.start': {
    params: z.object({
      /** An absolute path. With none, the session works on the named `project` in Sandporch's own storage. */
      dir: z.string().optional(),
      project: z.string().optional(),
      name: z.string().optional(),
      /** Sets the built-in agent to work. */
      task: Message.optional(),
      attachments: Uploads.optional(),
      /** What the caller asks for. It wins over the project's settings and the user's. */
      options: Options.default({}),
      /** Keeps the sandbox when the agent stops, until the session is stopped or long idle. */
      keepOpen: z.boolean().default(false),
      /** Sessions that are given the same value share one `maxCostUsd`. */
      costGroup: z.string().min(1).max(200).optional(),
      env: Environment,
    }),
    result: Opened,
  },
  /** The session takes the present settings and any new `limits`. An open one takes only the limits. */
  'session.resume': { params: InSession.extend({ env: Environment, limits: RunLimits.optional() }), result: Opened },
  /** Says that the project's folder has moved to `dir`, an absolute path. An open session gets a new sandbox. */
  'session.relocate': { params: InSession.extend({ dir: z.string(), env: Environment }), result: SessionStatus },
  /** `settled` is when the agent has stopped and its work is saved. */
  'session.wait': { params: InSession.extend({ until: z.enum(['ready', 'settled', 'ended']) }), result: SessionStatus },
  'session.list': { params: Nothing, result: z.array(SessionStatus) },
  /** Like `session.list`, and `sessions.changed` follows each change. */
  'session.watchList': { params: Nothing, result: z.array(SessionStatus) },
  'session.status': { params: InSession, result: SessionStatus },
  'session.report': { params: InSession, result: Report },
  /** Stops the agent and saves its work, but keeps the session open. */
  'session.cancel': { params: InSession, result: Nothing },
  'session.stop': { params: InSession, result: Report },
  /** Stops the session and deletes its storage. The branch in the user's repository stays. */
  'session.remove': {
    params: InSession.extend({ force: z.boolean().default(false) }),
    result: z.object({ session: z.string() }),
  },
  'session.diskUse': { params: InSession, result: z.object({ bytes: z.number() }) },
  /** The next page of events. With `wait`, an empty page means that the session has ended. */
  'session.events': {
    params: InSession.extend({
      since: Seq.default(0),
      wait: z.boolean().default(false),
      limit: z.int().positive().optional(),
    }),
    result: z.object({ events: z.array(SessionEvent), lastSeq: Seq, ended: z.boolean() }),
  },
  /** Streams `Update`s, one JSON value a line, until the channel is closed: first the log after `since`, then news. */
  'session.follow': {
    params: InSession.extend({ since: Seq.default(0), channel: ChannelId }),
    result: z.object({ session: z.string(), lastSeq: Seq }),
  },
  /**
   * Says that a person is at this client and can answer questions: for one session, or with none named, for the
   * sessions that this connection starts; with `all`, for every session. It lasts as long as the connection.
   */
  'session.attend': { params: InSession.partial().extend({ all: z.boolean().default(false) }), result: Nothing },
};

/** Talking to a session, and acting in it. */
export const conversationMethods = {
  /** With no `intent`, it answers the agent's open question (never an approval), or steers a working agent, or else
   * the model answers it or takes it as a task. In a room it steers or is chat, and `/ai` asks an agent.
   * `auto` is the same, but always
   * for the agent: never an answer, and never chat. The answer to a `question` follows in the log. */
  'session.say': {
    params: InSession.extend({
      text: Message,
      attachments: Uploads.optional(),
      intent: z.enum(['task', 'note', 'question', 'auto']).optional(),
      /** Needed to reopen an ended session for a follow-up. */
      env: Environment.optional(),
    }),
    result: z.object({ seq: Seq, intent: z.enum(['task', 'note', 'question', 'answer', 'chat']) }),
  },
  /** `answer` is a choice's id, or words. With no `id`, it is for the oldest open question. */
  'session.answer': { params: InSession.extend({ id: z.string().optional(), answer: Message }), result: Nothing },
  'session.setModel': {
    params: InSession.extend({ role: z.enum(['task', 'chat']), model: shapes.ModelChoice, env: Environment }),
    result: Nothing,
  },
  /** `command` is the agent's, which is still running and gets what is typed in the terminal. */
  'session.takeover': { params: InSession, result: z.object({ command: z.string().optional() }) },
  'session.handback': { params: InSession, result: Nothing },
  /** With no session, every verb. With one, those that an agent in it can use. */
  'verb.list': { params: InSession.partial(), result: z.array(VerbInfo) },
  /** With `asAgent`, the call has an agent's rights and gates. */
  'verb.call': {
    params: InSession.extend({
      verb: z.string().max(200),
      args: z.unknown().optional(),
      asAgent: z.boolean().default(false),
      /** For `run`: what the caller writes to this channel is the command's standard input. */
      channel: ChannelId.optional(),
    }),
    result: z.object({ result: z.record(z.string(), z.unknown()), text: z.string(), image: shapes.Image.optional() }),
  },
};
