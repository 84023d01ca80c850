import type { Check } from '../../proof';
import type { SessionEvent } from '../../protocol/events';
import type { Proof } from '../../protocol/proof';
import { countTests, describeLines, describeProof, failsOnlyAsBefore, TEST_LISTS } from '../../protocol/proof-text';
import type { CheckResult } from '../../protocol/report';
import type { Warning } from '../../protocol/shapes';
import type { Verdict } from '../../protocol/proof-state';
import type { SessionState } from '../../protocol/state';
import { describeHeldBack } from '../../verbs/results';
import { listSome, tail } from '../text';

const TESTS_TOLD = 10;
const SURVIVORS_TOLD = 20;
const MESSAGE_CHARS = 400;

/** What a reader should know of how the session came to its checks. */
export function sessionWarnings(state: SessionState, checks: Check[], replaced?: Check): Warning[] {
  const warnings: Warning[] = [];
  if (replaced) {
    const message = `The agent's earlier check failed, and it named another in its place. The earlier one was: ${replaced.command}`;
    warnings.push({ code: 'check-replaced', message });
  }
  if (state.setupSteps.length > 0 && checks.length > 0) {
    const steps = state.setupSteps.map(({ command }) => command).join('; ');
    warnings.push({
      code: 'setup-steps',
      message: `The checks ran after setup steps that are not the project's own: ${steps}`,
    });
  }
  const blocked = state.tasks.filter(({ status }) => status === 'blocked').map(({ text }) => text);
  if (blocked.length > 0)
    warnings.push({ code: 'tasks-blocked', message: `The agent could not do: ${listSome(blocked)}` });
  return warnings;
}

/** The result of `finish`, for whoever called it. */
export function describeVerdict(
  state: SessionState,
  { outcome, checks, warnings, proof }: Pick<Verdict, 'outcome' | 'checks' | 'warnings'> & { proof: Proof },
  attemptsLeft: number,
): string {
  const heldBack = describeHeldBack(state.heldBack);
  const markers = warnings.find(({ code }) => code === 'conflict-markers');
  if (markers && attemptsLeft > 0) {
    const way = 'Remove every marker, and delete any FILE.conflict note once its file is right.';
    return `Not finished. ${markers.message} ${way} Then call finish again. Tries left: ${attemptsLeft}.`;
  }
  if (checks.length === 0) return `Finished: ${outcome}. There was no check to run.${heldBack}`;
  const { survivors = [] } = proof;
  const evidence = [
    describeProof(proof),
    ...warnings.map(({ message }) => `! ${message}`),
    ...describeTests(proof),
    ...(proof.level === 'failed' ? checks.filter(({ passed }) => !passed).map(describeFailedCheck) : []),
    ...proof.unexercised.slice(0, TESTS_TOLD).map(({ path, lines }) => `Never ran: ${path}:${describeLines(lines)}`),
    ...survivors
      .slice(0, SURVIVORS_TOLD)
      .map(({ path, line, change }) => `No test noticed: ${path}:${line}  ${change}`),
  ].join('\n');
  if (attemptsLeft === 0) return `Finished: ${outcome}. ${evidence}${heldBack}`;
  if (survivors.length > 0) {
    return [
      'Not finished: the checks pass, but they also pass with each of these mistakes in your code.',
      evidence + heldBack,
      'Add tests that would catch those that matter, and leave any that do not change behaviour. Then call finish again.',
    ].join('\n');
  }
  const advice =
    proof.level === 'suspect'
      ? 'Put the tests back as they were, and change the code so that it meets them for any input.'
      : 'That checkout has no ignored files, none of your running processes, and nothing that you installed. ' +
        'If the check needs an install, name it with propose_setup.';
  return [
    `Not finished: ${proof.level === 'suspect' ? 'the pass looks gamed' : 'a check failed on a clean checkout of your commit'}.`,
    evidence,
    ...(failsOnlyAsBefore(proof) ? ['What fails was red before the work too. Only the user can let it stay red.'] : []),
    advice + heldBack,
    `Mend the cause and call finish again. Tries left: ${attemptsLeft}. If you cannot, or were asked only for an answer, say so in the summary and pass "give_up": true.`,
  ].join('\n');
}

function describeTests(proof: Proof): string[] {
  return TEST_LISTS.flatMap(({ key, label, tone }) => {
    const tests = tone === 'bad' || tone === 'warning' ? proof.tests[key].slice(0, TESTS_TOLD) : [];
    const lines = tests.map(({ name, file, message }) => {
      const why = message?.trim().slice(0, MESSAGE_CHARS).replaceAll('\n', '\n    ');
      return `${label}: ${name}${file && file !== name ? ` (${file})` : ''}${why ? `\n    ${why}` : ''}`;
    });
    const rest = tests.length > 0 ? countTests(proof, key) - tests.length : 0;
    return rest > 0 ? [...lines, `${label}: ${rest} more`] : lines;
  });
}

function describeFailedCheck(check: CheckResult): string {
  const { source, command, expected, exitCode, timedOut, couldNotStart, output, failureBefore } = check;
  let how = `exited with ${exitCode}`;
  if (couldNotStart) how = `could not start: ${couldNotStart}`;
  else if (timedOut) how = 'timed out';
  else if (exitCode === 0) how = `did not print ${JSON.stringify(expected)}`;
  const before = failureBefore ? `\nIt did not pass before the work either:\n${tail(failureBefore, 1000)}` : '';
  return `${source === 'user' ? "The user's" : 'Your'} check \`${command}\` ${how}\n${output ?? ''}`.trimEnd() + before;
}

/** What the agent has yet to hear of the checks on the old code. It rides on a result, and so costs no step. */
export function baselineNews(events: readonly SessionEvent[]): string | undefined {
  const last = events.findLast(
    (event) => event.kind === 'baseline.failed' || (event.kind === 'verb.finished' && event.by === 'agent' && event.ok),
  );
  if (last?.kind !== 'baseline.failed') return undefined;
  const told = last.checks.map(
    ({ command, failure }) => `\`${command}\` fails on the files that you started from:\n${failure}`,
  );
  return `Sandporch ran the user's checks. ${told.join('\n')}\nJudge whether that is the task's bug or an unrelated error.`;
}
