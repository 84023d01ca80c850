import { posix } from 'node:path';
import type { Readable } from 'node:stream';
import { reviewWork } from '../../agent';
import type { Call } from '../../agent/models/types';
import { messageOf, SandporchError } from '../../protocol/errors';
import type { GuestLink } from '../../protocol/guest';
import { LIMITS } from '../../protocol/limits';
import { reportAsMarkdown } from '../../protocol/report-text';
import type { Review } from '../../protocol/review';
import type { ModelChoice } from '../../protocol/shapes';
import type { SessionState } from '../../protocol/state';
import { reportOf } from '../../protocol/status';
import { VERB_TABLE } from '../../verbs';
import { parseArguments } from '../../verbs/arguments';
import type { VerbContext } from '../../verbs/verb';
import { agentContextOf } from '../conversation/agent-runner';
import type { Runtime } from '../lifecycle/runtime';
import type { SessionRecord } from '../record';
import type { SessionSandbox } from '../sandboxes/launcher';
import { cutMiddle } from '../text';
import { tasksGiven } from './history';

const READING_VERBS = ['read_file', 'list_dir', 'search_files'];

/** Has a second model review the work as it is now, and logs the result. A failure is a review with an `error`. */
export async function reviewSession(
  session: SessionRecord,
  runtime: Runtime,
  choice: ModelChoice,
  signal: AbortSignal,
): Promise<Review> {
  const { shared, journal } = session;
  const { root, snapshot, tree, files } = journal.state;
  journal.emit({ kind: 'review.started', model: choice.id });
  let box: Promise<SessionSandbox> | undefined;
  const ask = async (): Promise<Omit<Review, 'model'>> => {
    const { workspace } = await runtime.ready(signal);
    const revision = await workspace.committableTree();
    // A clean checkout has none of the agent's processes or held-back files. Many reviews never need it.
    const guest = async (): Promise<GuestLink> =>
      (await (box ??= runtime.launcher.launchClean(workspace, { revision }, signal))).guest;
    const subject = {
      root,
      files: files.map(({ path }) => path),
      task: tasksGiven(journal).join('\n\nThen:\n') || 'None was given.',
      proof: describeEvidence(journal.state),
      diff: await readUpTo(await workspace.diff(), LIMITS.reviewedDiffBytes),
      verbs: READING_VERBS.map((name) => VERB_TABLE.get(name)!.info),
      call: (call: Call) => read(call, journal.state, guest, signal),
    };
    return reviewWork(agentContextOf({ shared, journal, env: () => session.env }), choice, subject, signal);
  };
  const opinion = await ask().catch((error: unknown) => ({
    ...{ summary: '', findings: [] },
    error: signal.aborted ? 'It was cancelled.' : messageOf(error),
  }));
  await box?.then((sandbox) => sandbox.stop()).catch(() => undefined);
  const review = { model: choice.id, ...opinion };
  journal.emit({ kind: 'review.finished', review, snapshot, tree });
  return review;
}

function describeEvidence(state: SessionState): string {
  if (!state.verification) return 'No check has been run.';
  return reportAsMarkdown({ ...reportOf(state), task: undefined, summary: '', review: undefined });
}

async function read(
  { verb, args }: Call,
  state: SessionState,
  guest: () => Promise<GuestLink>,
  signal: AbortSignal,
): Promise<string> {
  const entry = READING_VERBS.includes(verb) && VERB_TABLE.get(verb);
  if (!entry)
    throw new SandporchError('refused', `A reviewer can only read. Use ${READING_VERBS.join(', ')} or submit_review.`);
  const parsed = parseArguments(entry, args);
  // The diff names files from the repository's top, and the sandbox may start in a folder below that.
  const path = posix.resolve(state.root, typeof parsed.path === 'string' ? parsed.path : '.');
  const ignore = (): void => undefined;
  const context: VerbContext<'guest'> = {
    ...{ by: 'reviewer', isAgent: true, signal, state: () => state, emit: ignore, showOutput: ignore },
    guest: await guest(),
  };
  const { text } = await entry.verb.handler({ ...parsed, path }, context as Parameters<typeof entry.verb.handler>[1]);
  return cutMiddle(text, LIMITS.resultTextBytes);
}

async function readUpTo(stream: Readable, mostBytes: number): Promise<string> {
  const chunks: Buffer[] = [];
  let bytes = 0;
  for await (const chunk of stream as AsyncIterable<Buffer>) {
    chunks.push(chunk);
    if ((bytes += chunk.length) > mostBytes) break;
  }
  return Buffer.concat(chunks).toString();
}
