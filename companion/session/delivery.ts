import { SandporchError } from '../protocol/errors';
import type { SessionEvent } from '../protocol/events';
import type { PublishTarget } from '../protocol/options';
import type { Outcome, Published } from '../protocol/report';
import { headingOf, reportAsMarkdown } from '../protocol/report-text';
import type { Environment, Warning } from '../protocol/shapes';
import type { SessionState } from '../protocol/state';
import { statusOf } from '../protocol/status';
import { reportOf } from '../protocol/status';
import type { PublishRequest } from '../publish/types';
import { isScratch } from '../workspace';
import type { Applied, ApplyRequest, UndoRequest, Workspace } from '../workspace/types';
import { type Convention, conventionOf, subjectFor, withoutForgeCommands } from './commit-message';
import { isNamedProject } from './projects';
import type { SessionRecord } from './record';
import { headline, listSome } from './text';

const STATUSES: Partial<Record<Outcome, 'success' | 'failure'>> = { verified: 'success', unverified: 'failure' };

/** Brings the branch's changes into the user's tree. */
export async function applyWork(
  { journal }: SessionRecord,
  workspace: Workspace,
  request: ApplyRequest,
): Promise<Applied & { seq?: number }> {
  const commit = journal.state.commits.at(-1) ?? workspace.startCommit;
  if (!request.markers) refuseUnresolved(journal.state);
  const applied = await workspace.apply(request);
  if (!request.markers) refuseIncomplete(applied);
  const warnings = [...applied.warnings, ...caveatsOf(journal.state)];
  if (request.dryRun) return { ...applied, warnings };
  const whole = !request.files && !warnings.some(({ code }) => code === 'conflict-not-marked');
  const { seq } = journal.emit({ kind: 'applied', commit, whole, files: applied.files });
  return { ...applied, warnings, seq: applied.files.length > 0 ? seq : undefined };
}

function refuseUnresolved({ conflicts, name }: SessionState): void {
  if (conflicts.length === 0) return;
  const way = `Resolve them first: \`sandporch update ${name}\`.`;
  throw new SandporchError('conflict', `The work has merge conflicts in ${listSome(conflicts)}. ${way}`);
}

/** An apply that wrote nothing must not pass for one that left the work in the user's files. */
function refuseIncomplete({ files, conflicts, warnings }: Applied): void {
  if (conflicts.length > 0) {
    const causes = warnings.filter(({ code }) => code === 'conflict-cause');
    const explained = new Set(causes.flatMap((cause) => cause.files ?? []));
    const edited = conflicts.filter((path) => !explained.has(path));
    const because =
      edited.length > 0 ? `, because your own edits conflict with the work in: ${listSome(edited, 50)}` : '';
    const way = 'Pass --markers to write conflict markers, or name the other files to apply only those.';
    const sentences = [`Nothing was changed${because}.`, ...causes.map(({ message }) => message), way];
    throw new SandporchError('conflict', sentences.join(' '));
  }
  const takenOut = warnings.find(({ code }) => code === 'taken-out');
  if (!takenOut || files.length > 0) return;
  throw new SandporchError(
    'conflict',
    `There is nothing new to apply. ${takenOut.message} Pass --again to get it back.`,
  );
}

/** Puts back what the last apply replaced. With `seq`, only if that apply is the event of this number. */
export async function undoWork(
  { journal }: SessionRecord,
  workspace: Workspace,
  { seq, ...request }: UndoRequest & { seq?: number },
): Promise<Applied> {
  if (seq !== undefined && seq !== standingApplies(journal.events).at(-1))
    throw new SandporchError('refused', 'That apply has been undone already, or a later one has to be undone first.');
  const undone = await workspace.undoApply(request);
  if (undone.conflicts.length > 0 && !request.markers) {
    throw new SandporchError(
      'conflict',
      `Nothing was changed, because undoing would overwrite what you have edited since in: ${listSome(undone.conflicts, 50)}. ` +
        'Pass --markers to undo the rest, and to get conflict markers in those.',
    );
  }
  if (!request.dryRun) journal.emit({ kind: 'apply.undone', files: undone.files });
  return undone;
}

/** The numbers of the applies that changed something and have not been undone. */
function standingApplies(events: readonly SessionEvent[]): number[] {
  const standing: number[] = [];
  for (const event of events) {
    if (event.kind === 'applied' && event.files.length > 0) standing.push(event.seq);
    if (event.kind === 'apply.undone') standing.pop();
  }
  return standing;
}

/** Whether the user has undone an apply, and the work has been neither added to nor applied whole since. */
function isUndone({ journal }: SessionRecord): boolean {
  const last = journal.events.findLast(
    (event) => event.kind === 'committed' || event.kind === 'apply.undone' || (event.kind === 'applied' && event.whole),
  );
  return last?.kind === 'apply.undone';
}

/** How what is applied differs from what the user may take it for. */
function caveatsOf(state: SessionState): Warning[] {
  const caveats = reportOf(state).warnings.filter(({ code }) => ['changed-after-checks', 'not-saved'].includes(code));
  const files = heldBackWork(state);
  if (files.length === 0) return caveats;
  const message = `These were held back from the branch, and are not applied: ${listSome(files)}.`;
  return [...caveats, { code: 'held-back', message, files }];
}

export function heldBackWork({ heldBack }: SessionState): string[] {
  return heldBack.map(({ path }) => path).filter((path) => !isScratch(path));
}

export async function publishWork(
  session: SessionRecord,
  workspace: Workspace,
  request: { target: PublishTarget; env: Environment; signal: AbortSignal },
): Promise<Published> {
  session.requireBranch();
  refuseUnresolved(session.journal.state);
  const { journal } = session;
  const { state } = journal;
  const { gitDir, isOwnStorage, baseBranch, startCommit, uncommittedCommit, artifactsDir } = workspace;
  const { remote } = request.target;
  const link = remote === undefined || remote === state.pullRequest?.remote ? state.pullRequest : undefined;
  const commit = await workspace.keepHead();
  const { publish } = await import('../publish');
  const published = await publish({
    ...{ gitDir, isOwnStorage, baseBranch, startCommit, uncommittedCommit, artifactsDir, commit, link },
    ...request,
    ...describeWork(state, conventionOf(await workspace.revisions.recentMessages())),
    target: { ...state.options.publish, ...request.target },
    branch: state.branch,
    sessionId: state.session,
    root: state.root,
    issue: state.issue,
    onLinked(pullRequest) {
      if (JSON.stringify(pullRequest) !== JSON.stringify(link)) journal.emit({ kind: 'forge.linked', pullRequest });
    },
  });
  const isInPullRequest = published.branchUrl && (link ?? published.pullRequestUrl);
  journal.emit({ kind: 'published', published, commit: isInPullRequest ? commit : undefined });
  return published;
}

function describeWork(
  state: SessionState,
  convention: Convention,
): Pick<PublishRequest, 'title' | 'body' | 'proof' | 'artifacts'> {
  const report = reportOf(state);
  const isUnderWay = statusOf(state).outcome === undefined;
  const { label, text } = headingOf(report, isUnderWay);
  // The rest of such a task repeats the forge, and may come from a private repository.
  const task = (state.options.issue ?? state.options.pr) ? report.task && headline(report.task) : report.task;
  const subject = subjectFor(state.task ?? `Work from session ${state.name}`, convention, report.files);
  return {
    title: withoutForgeCommands(subject, state.issue?.number),
    body: reportAsMarkdown({ ...report, task, published: { errors: [] } }, isUnderWay),
    proof: { state: STATUSES[report.outcome] ?? 'neutral', description: `${label}: ${text}` },
    artifacts: report.artifacts,
  };
}

/** Whether the branch has commits that no event of this kind has followed. */
export function hasWorkSince({ journal }: SessionRecord, kind: 'applied' | 'published'): boolean {
  const last = journal.events.findLast(
    (event) =>
      event.kind === 'committed' ||
      (kind === 'applied' && event.kind === 'applied' && event.whole) ||
      (kind === 'published' && event.kind === 'published' && event.published.errors.length === 0),
  );
  return last?.kind === 'committed' && last.commits.length > 0;
}

/** What happens by itself to saved work. A named project has no other owner, so it takes the work at once. */
export async function deliver(session: SessionRecord, workspace: Workspace): Promise<void> {
  const { options, hadDrivers, group, following, verification } = session.journal.state;
  const { env } = session;
  if (takesWorkAtOnce(session) && hasWorkSince(session, 'applied')) {
    await applyWork(session, workspace, { markers: false, dryRun: false, env });
  }
  // A group publishes its winner itself, and following pushes only what has passed.
  const isHeld = following && (following.round !== undefined || verification?.outcome === 'unverified');
  if (options.publish && group === undefined && !isHeld && hasWorkSince(session, 'published')) {
    if (hadDrivers)
      return session.journal.notice('info', 'Others have worked here, so publishing is left to the owner.');
    await publishWork(session, workspace, { target: {}, env, signal: session.removed });
  }
}

/** Whether all of the branch's work has been applied, or will be as the session closes. */
export function isInUsersFolder(session: SessionRecord): boolean {
  const isDelivered = !session.journal.state.ended && takesWorkAtOnce(session);
  return !isUndone(session) && (isDelivered || !hasWorkSince(session, 'applied'));
}

/** Attempts are rivals, so none of them is taken unasked. */
function takesWorkAtOnce({ shared, journal: { state } }: SessionRecord): boolean {
  return isNamedProject(shared, state.root) && !state.hadDrivers && state.group === undefined;
}
