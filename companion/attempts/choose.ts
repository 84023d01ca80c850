import { reportOf } from '../protocol/status';
import type { Session } from '../session/session';
import { type Candidate, crossTest, splitAgainst, type Testbed } from './cross-tests';
import type { Group } from './group';
import { type Contender, exclusionOf, explainNoWinner, rank } from './ranking';
import { sizeOf } from './size';

export function exclusionFor(session: Session | undefined): string | undefined {
  return exclusionOf(session && reportOf(session.journal.state));
}

/** Undefined if the attempt can neither win nor vote. */
export function candidateAt(group: Group, at: number): Candidate | undefined {
  const session = group.sessionAt(at);
  const { verification, setupSteps = [] } = session?.journal.state ?? {};
  if (exclusionFor(session) || !verification?.proof) return undefined;
  const checks = verification.checks.map(({ source, command, expected }) => ({ source, command, expected }));
  return { at, commit: verification.commit, proof: verification.proof, checks, setupSteps };
}

/** Runs the attempts' tests on each other, and records the grid, the scores and the winner. */
export async function choose(group: Group, testbed: Testbed): Promise<void> {
  const { record } = group;
  const candidates = record.attempts.flatMap((_, at) => candidateAt(group, at) ?? []);
  const rows = await crossTest(testbed, candidates, record.attempts.length, record.request.task);
  const contenders = await Promise.all(
    candidates.map(async (candidate): Promise<Contender> => {
      const { at, proof } = candidate;
      const unexercised = proof.unexercised.reduce((sum, { lines }) => sum + lines.length, 0);
      const level = proof.accepted ? 'proven' : (proof.level as Contender['level']);
      const { changes, texts } = await splitAgainst(testbed, testbed.base, candidate);
      return { at, name: record.attempts[at]!.name, level, unexercised, ...sizeOf(changes, texts) };
    }),
  );
  const { grid, ranked, why } = rank(contenders, rows);
  record.attempts.forEach((attempt, at) => (attempt.score = ranked.find((one) => one.at === at)?.score));
  record.grid = grid;
  record.chosen = ranked[0]?.at;
  record.why = why || explainNoWinner(record.attempts.flatMap((_, at) => exclusionFor(group.sessionAt(at)) ?? []));
}
