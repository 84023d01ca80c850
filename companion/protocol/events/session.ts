import { z } from 'zod';
import { Attachment, GivenFile } from '../attachments';
import { Options } from '../options';
import { Proof } from '../proof';
import { CheckResult, Published } from '../report';
import { Actor, FailureShape, FileChange, HeldBack, Question, SandboxKind, Seq, Task, Warning } from '../shapes';
import { event } from './kind';

/** What the interface shows of a verb's result, beside the text that a model reads. */
export const VerbDetail = z.object({
  exitCode: z.int().nullable().optional(),
  timedOut: z.boolean().optional(),
  /** Relative to the repository's root. */
  path: z.string().optional(),
  /** The hunks of a unified diff. */
  diff: z.string().optional(),
  /** `session.picture` gives it, for as long as it is among the latest. */
  picture: z.boolean().optional(),
  /** It was not run, since a person changed files or sent a message after the agent chose it. */
  dropped: z.boolean().optional(),
});
export type VerbDetail = z.infer<typeof VerbDetail>;

export const EndReason = z.enum(['finished', 'stopped', 'cancelled', 'failed', 'crashed']);
export type EndReason = z.infer<typeof EndReason>;

/** A command that is replayed in each fresh sandbox, before the project's own setup. */
export const SetupStep = z.object({ command: z.string(), root: z.boolean() });
export type SetupStep = z.infer<typeof SetupStep>;

/** The git tree that a commit would hold: a snapshot less what is held back. It is logged once there is a verdict. */
const Tree = z.string().optional();
const Verdict = z.enum(['verified', 'unchecked', 'unverified']);

export const sessionEvents = [
  event('session.created', {
    version: z.int(),
    session: z.string(),
    name: z.string(),
    /** The root of the user's repository or folder. */
    root: z.string(),
    /** Where commands start: `root`, or a folder in it. */
    dir: z.string(),
    branch: z.string(),
    sandbox: SandboxKind,
    options: Options,
    /** Its sandboxes run Windows, so its commands are PowerShell. */
    windows: z.boolean().optional(),
    /** The group of attempts that it is one of. */
    group: z.string().optional(),
    /** The session that spawned this one, and how many stand above it. */
    parent: z.string().optional(),
    depth: z.int().optional(),
    /** The check that the parent's agent set for it. */
    parentCheck: z.string().optional(),
    /** Sessions of one group share one cost limit. */
    costGroup: z.string().optional(),
  }),
  /** A slow part of starting, such as an image's build. */
  event('session.progress', { text: z.string() }),
  /** `machine` is there for a virtual machine. `failure` says that the setup or a service failed. */
  event('session.ready', {
    startCommit: z.string(),
    failure: z.string().optional(),
    machine: z.object({ desktop: z.boolean() }).optional(),
  }),
  event('session.resumed', {}),
  /** The whole options, after new limits or a change in the settings. */
  event('options.changed', { options: Options }),
  /** The project's folder is now at `root`. */
  event('session.moved', { root: z.string() }),
  /** With `unsaved`, the working copy may hold more than the branch, until `session.saved` follows. */
  event('session.ended', { reason: EndReason, error: FailureShape.optional(), unsaved: z.boolean().optional() }),
  event('session.saved', {}),
  event('notice', { level: z.enum(['info', 'warning', 'error']), text: z.string() }),
  /** A person's words. A `task` starts work, a `note` steers work under way, a `question` only gets an answer. */
  event('message', {
    by: Actor,
    text: z.string(),
    intent: z.enum(['task', 'note', 'question']),
    /** The earlier `message`, logged as a question, that the model took as this request for work. */
    restates: Seq.optional(),
    attachments: z.array(Attachment).optional(),
  }),
  /** What the agent was given of a message's attachments, and of the files that it names. */
  event('message.files', { message: Seq, files: z.array(GivenFile) }),
  event('tasks.changed', { tasks: z.array(Task) }),
  event('verb.started', {
    by: Actor,
    verb: z.string(),
    /** Long strings are shortened. */
    args: z.unknown(),
  }),
  event('verb.finished', {
    /** The number of its `verb.started`. */
    call: Seq,
    by: Actor,
    verb: z.string(),
    ok: z.boolean(),
    /** The result or the error, as a model reads it. */
    text: z.string(),
    detail: VerbDetail.optional(),
    durationMs: z.number(),
    /** The model's own id for the call. */
    toolCallId: z.string().optional(),
  }),
  event('question.asked', { question: Question }),
  /** With no `answer`, the question was withdrawn or nobody was there. */
  event('question.answered', { id: z.string(), by: Actor, answer: z.string().optional() }),
  /** `command` is the agent's, and has the terminal's keyboard until `control.freed` follows. */
  event('control.taken', { by: Actor, command: z.string().optional() }),
  event('control.freed', {}),
  /** With `overlaps`, the agent's command ran meanwhile, and may be behind some of `files`. */
  event('person.edited', {
    by: Actor,
    commands: z.array(z.string()),
    files: z.array(FileChange),
    inTakeover: z.boolean().optional(),
    overlaps: z.boolean().optional(),
  }),
  event('control.returned', { by: Actor, commands: z.array(z.string()), files: z.array(FileChange) }),
  /** A checkpoint's number is that of its event. `changed` is since the one before, and cut at 200. */
  event('checkpoint', { snapshot: z.string(), changed: z.array(FileChange), tree: Tree }),
  /** Whatever happened between event `to` and this one no longer counts. */
  event('rewound', {
    by: Actor,
    to: Seq,
    snapshot: z.string(),
    tasks: z.array(Task),
    setupSteps: z.array(SetupStep),
    tree: Tree,
    /** The `verification.finished` that holds again. */
    verdict: Seq.optional(),
  }),
  /** The lists describe the whole branch, not this commit alone. */
  event('committed', {
    message: z.string(),
    commits: z.array(z.string()),
    files: z.array(FileChange),
    heldBack: z.array(HeldBack),
    /** Files that were committed with the conflict markers of an update. */
    unresolved: z.array(z.string()).optional(),
  }),
  /** The base branch was merged into the session's files, of which it changed `files`. */
  event('base.merged', {
    name: z.string(),
    commit: z.string(),
    files: z.array(FileChange),
    conflicts: z.array(z.string()),
  }),
  event('image.requested', { image: z.string(), reason: z.string() }),
  event('setup.proposed', SetupStep.shape),
  event('checks.changed', { by: Actor, checks: z.array(z.string()), allowFailing: z.boolean() }),
  /** One of the user's checks names a program that the sandbox lacks. */
  event('check.unusable', { command: z.string(), text: z.string() }),
  /** The user's checks that do not pass on the old code. */
  event('baseline.failed', { checks: z.array(z.object({ command: z.string(), failure: z.string() })) }),
  event('verification.started', { commit: z.string(), tree: Tree }),
  event('verification.cancelled', {}),
  /** With `accepted` false, the result went back to the agent. */
  event('verification.finished', {
    accepted: z.boolean(),
    commit: z.string(),
    tree: Tree,
    /** The tip of the user's branch, if the work was merged into that to be proven. */
    onto: z.string().optional(),
    outcome: Verdict,
    /** For the level `changed`: the outcome once a person has accepted the tests. */
    outcomeIfAccepted: Verdict.optional(),
    proof: Proof.optional(),
    checks: z.array(CheckResult),
    warnings: z.array(Warning),
    summary: z.string(),
    artifacts: z.array(z.string()),
  }),
  event('tests.accepted', { by: Actor, verdict: Seq }),
  /** `whole` is false if the user chose only some files, or a conflict kept some out. */
  event('applied', { commit: z.string(), whole: z.boolean(), files: z.array(z.string()) }),
  event('apply.undone', { files: z.array(z.string()) }),
  event('downloaded', { to: z.string() }),
  /** The user has deleted or renamed the branch, or it is back. `foundOn` is another ref that holds its commits. */
  event('branch.checked', { isGone: z.boolean(), foundOn: z.string().optional() }),
  /** `commit` is what was pushed to the pull request. */
  event('published', { published: Published, commit: z.string().optional() }),
] as const;
