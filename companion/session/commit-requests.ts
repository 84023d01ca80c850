import { installedAgentOf } from '../protocol/agent-choice';
import { effectiveEvents } from '../protocol/effective-events';
import type { SessionState } from '../protocol/state';
import { workerOf } from '../protocol/status';
import type { CommitOptions, Workspace } from '../workspace/types';
import { conventionOf, formatMessage, messageFromSummary } from './commit-message';
import type { Journal } from './log/journal';
import { headline } from './text';
import { refusedAttempts } from './verification/history';

/** Why a commit is made: to keep the files safe, because it was asked for by `git_commit`, or to be proven. */
export type CommitReason = { kind: 'save' } | { kind: 'named'; message: string } | { kind: 'finish'; summary: string };

/** An agent's unfinished work and its tries at `finish` are drafts, so that the branch ends with one commit for them. */
export async function commitRequestFor(
  journal: Journal,
  workspace: Workspace,
  reason: CommitReason,
): Promise<CommitOptions & { message: string }> {
  const { state } = journal;
  const task = unfinishedTask(journal);
  const hasAgent = state.task !== undefined && !state.verification?.accepted;

  async function format(text: string, agent: string | undefined): Promise<string> {
    const { revisions } = workspace;
    const convention = conventionOf(await revisions.recentMessages());
    const changes = convention.isTyped ? await workspace.changes(workspace.base, workspace.snapshot) : [];
    const files = changes.map(({ path }) => path);
    return formatMessage(text, { convention, files, agent, author: revisions.author, issue: state.issue?.number });
  }

  const agent = hasAgent ? agentName(state) : undefined;
  switch (reason.kind) {
    case 'finish': {
      const message = await format(messageFromSummary(reason.summary, task), agent ?? 'Sandporch agent');
      return { message, isDraft: true, rewords: true };
    }
    case 'named': {
      const message = hasAgent ? await format(reason.message, agent) : reason.message;
      return { message, isDraft: refusedAttempts(journal).length > 0, rewords: true };
    }
    case 'save':
      if (task === undefined) return { message: `Save the work of session ${state.name}` };
      return { message: await format(headline(`Work in progress: ${task}`), agent), isDraft: true };
  }
}

/** The first task since work last passed. Those after it, such as "go on", say less of what the commit is for. */
function unfinishedTask({ events, state }: Journal): string | undefined {
  let task = state.task;
  let isOpen = false;
  for (const event of effectiveEvents(events)) {
    if (event.kind === 'published' || (event.kind === 'verification.finished' && event.outcome !== 'unverified'))
      isOpen = false;
    if (event.kind !== 'message' || event.intent !== 'task' || isOpen) continue;
    task = event.text;
    isOpen = true;
  }
  return task;
}

function agentName(state: SessionState): string {
  // An installed agent may be a whole command line, and a script's name is a path on the host.
  const worker = workerOf(state) ?? 'An agent';
  const name = installedAgentOf(state.options) ? worker.split(/\s+/).find((word) => !word.includes('=')) : worker;
  return `${(name ?? 'An agent').replace(/^(scripted\/|[./~]).*\//, '')} via Sandporch`;
}
