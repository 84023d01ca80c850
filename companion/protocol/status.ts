import type { SessionStatus, Phase } from './methods/session';
import type { Outcome, Report } from './report';
import { listSome } from './list-some';
import type { Review } from './review';
import { OWNER } from './room-state';
import { installedAgentOf } from './agent-choice';
import { capabilitiesOf, isHostMode } from './sandboxes';
import type { Verdict } from './proof-state';
import type { SessionState } from './state';

/** The name of the pane that the agent's commands and people share. */
export const MAIN_TERMINAL = 'main';

export function phaseOf(state: SessionState): Phase {
  if (state.ended) return 'ended';
  if (state.questions.length > 0 || state.prompts.has(MAIN_TERMINAL)) return 'waiting';
  if (state.heldBy) return 'held';
  if (state.verifying) return 'verifying';
  if (!state.ready) return 'starting';
  return state.agent === 'off' ? 'ready' : state.agent;
}

/** The installed agent, or else the built-in one's model. */
export function workerOf({ options }: SessionState): string | undefined {
  return installedAgentOf(options)?.name ?? options.model?.id;
}

/** A verdict speaks for the files and the checks that it saw, and for no others. */
export function holds(verdict: Verdict, state: SessionState): boolean {
  return hasSameFiles(verdict, state) && hasSameChecks(verdict, state);
}

function hasSameFiles({ tree, commit }: Verdict, state: SessionState): boolean {
  // Logs of version 0.1.0 name only the commit.
  return tree === undefined ? commit === (state.commits.at(-1) ?? state.startCommit) : tree === state.tree;
}

export function hasSameChecks({ checks }: Verdict, { options }: SessionState): boolean {
  return (options.checks ?? []).every((wanted) => checks.some(({ command }) => command === wanted));
}

/** The judge decides a verdict. This only says whether there is one for the session as it is now. */
function outcomeOf(state: SessionState): Outcome {
  const { verification, agentStop, ended } = state;
  if (!verification?.accepted && (agentStop?.reason === 'cancelled' || ended?.reason === 'cancelled'))
    return 'cancelled';
  if (!verification) return 'stopped';
  return verification.outcome === 'verified' && !holds(verification, state) ? 'unchecked' : verification.outcome;
}

/** Like a verdict, a review speaks only for the files that it saw. */
function currentReview({ review, tree, snapshot }: SessionState): Review | undefined {
  return review && (review.tree ? review.tree === tree : review.snapshot === snapshot) ? review.review : undefined;
}

export function reportOf(state: SessionState): Report {
  const { verification } = state;
  const warnings = [...(verification?.warnings ?? [])];
  const isCurrent = verification !== undefined && holds(verification, state);
  if (verification && !isCurrent) {
    const message = hasSameFiles(verification, state)
      ? 'The checks were changed after they ran. The new ones have not been run.'
      : `Files changed after the checks ran on ${verification.commit.slice(0, 10)}. The later changes are unchecked.`;
    warnings.push({ code: 'changed-after-checks', message });
  }
  for (const { text } of state.unusableChecks)
    if (!verification) warnings.push({ code: 'check-unusable', message: text });
  if (state.ended?.unsaved) {
    const way = `${state.lastError ?? 'The disk may be full.'} Once that is mended, run \`sandporch stop ${state.name}\` again.`;
    warnings.push({ code: 'not-saved', message: `The latest files are kept, but are not on the branch yet. ${way}` });
  }
  if (state.conflicts.length > 0 && !warnings.some(({ code }) => code === 'conflict-markers')) {
    const message = `Merge conflicts are not resolved in: ${listSome(state.conflicts)}.`;
    warnings.push({ code: 'conflict-markers', message, files: state.conflicts });
  }
  const unmerged = state.children.filter(({ branch, merged }) => branch && (!merged || merged.isUndone));
  if (unmerged.length > 0) {
    const names = listSome(unmerged.map(({ name, branch }) => `${name} (on ${branch})`));
    warnings.push({ code: 'children-unmerged', message: `The work of these children was not merged: ${names}.` });
  }
  if (state.branchGone) {
    const { foundOn } = state.branchGone;
    const where = foundOn ? `Its commits are on ${foundOn}.` : 'The session still has its work.';
    const message = `The branch ${state.branch} has been deleted. ${where} \`sandporch resume ${state.name}\` brings it back.`;
    warnings.push({ code: 'branch-deleted', message });
  }
  if (state.importedAt !== undefined && !verification) {
    warnings.push({ code: 'imported', message: 'This work was imported. No check has been run on it here.' });
  }
  for (const { image, reason } of state.imageRequests) {
    const message = `The agent asks for a change to the image: ${reason} To make it: sandporch image edit ${image}`;
    warnings.push({ code: 'image-change-requested', message });
  }
  if (capabilitiesOf(state.sandbox).networkBarrier === 'policy' && state.options.acceptOpenNetwork) {
    warnings.push({ code: 'open-network', message: 'This session ran in a pod whose network may have been open.' });
  }
  if (isHostMode(state.sandbox)) {
    warnings.push({ code: 'no-isolation', message: 'This session ran in host mode, with no sandbox around it.' });
  }
  return {
    session: state.session,
    name: state.name,
    task: state.task,
    sandbox: state.sandbox,
    model: state.task === undefined ? undefined : workerOf(state),
    outcome: outcomeOf(state),
    reason: verification?.accepted ? undefined : (state.ended?.error?.message ?? state.agentStop?.text),
    branch: state.branch,
    commits: state.commits,
    files: state.files.map(({ path }) => path),
    heldBack: state.heldBack.map(({ path }) => path),
    heldBackReasons: state.heldBack.map(({ reason }) => reason),
    checks: verification?.checks ?? [],
    proof: isCurrent ? verification.proof : undefined,
    setupSteps: state.setupSteps.map(({ command }) => command),
    warnings,
    summary: verification?.summary ?? '',
    // They are kept until a later task names others.
    review: currentReview(state),
    artifacts: state.verdicts.findLast(({ artifacts }) => artifacts.length > 0)?.artifacts ?? [],
    pagesRead: state.pagesRead,
    published: state.published,
    followEnd: state.followEnd,
    steps: state.steps,
    usage: state.usage,
  };
}

export function statusOf(state: SessionState): SessionStatus {
  const { session, name, root, dir, branch, sandbox, task, tasks, questions, createdAt, lastSeq } = state;
  // A crash or a shutdown ends a task with no `agent.stopped`, and reopening the session does not undo that.
  const hasResult = state.agentStop || state.verification?.accepted || (state.wasResumed && task !== undefined);
  const settled = state.ended || (state.agent === 'off' && hasResult);
  return {
    ...{ session, name, state: phaseOf(state), sandbox, root, dir, branch, task, tasks, questions, createdAt, lastSeq },
    parent: state.parent,
    following: state.following && true,
    costGroup: state.costGroup,
    group: state.group,
    room: state.members && { you: OWNER, role: 'owner', connected: !state.isRelayLost },
    desktop: (state.ready && state.hasDesktop) || undefined,
    setupFailure: state.ready ? state.setupFailure : undefined,
    model: workerOf(state),
    outcome: settled ? outcomeOf(state) : undefined,
    ports: [...state.ports].map(([port, hostPort]) => ({ port, hostPort })),
    usage: state.usage,
  };
}
