import type { EventOf, SessionEvent } from '../../companion/protocol/events';
import type { NoteRow } from '../../companion/protocol/panel';
import { OUTCOME_LOOKS } from '../../companion/protocol/phase-text';
import { describeProof, TEST_LISTS } from '../../companion/protocol/proof-text';
import { countOf, describeCheck, SUMMARY_LABEL } from '../../companion/protocol/report-text';
import type { Verdict } from '../../companion/protocol/proof-state';
import { excerpt, someOf } from '../text';

const note = (icon: string, text: string, more: Partial<NoteRow> = {}): NoteRow => ({
  kind: 'note',
  tone: 'plain',
  icon,
  text,
  ...more,
});

/** The timeline's line for an event, if it has one. */
export function noteOf(event: SessionEvent, you: string): NoteRow | undefined {
  switch (event.kind) {
    case 'notice':
      return note(event.level, event.text, { tone: event.level === 'info' ? 'plain' : event.level });
    case 'agent.retrying':
      return note('sync', event.text, { tone: 'warning' });
    case 'agent.told':
      return note('megaphone', 'Sandporch told the agent', { detail: event.text });
    case 'agent.stopped':
      if (event.reason === 'finished') return undefined;
      return note('debug-stop', event.text ?? 'The agent stopped.', { tone: event.error ? 'error' : 'plain' });
    case 'model.changed':
      return note('sparkle', `${event.role === 'task' ? 'Tasks' : 'Questions'} now go to ${event.model.id}`);
    case 'control.taken':
      return note('person', `${nameOf(event.by, you)} took over`);
    case 'control.returned': {
      const lines = [...event.commands.map((line) => `$ ${line}`), ...event.files.map((f) => `${f.status} ${f.path}`)];
      return note('reply', `${nameOf(event.by, you)} handed back`, { detail: someOf(lines, 50) || undefined });
    }
    case 'person.edited': {
      if (event.inTakeover || event.overlaps) return undefined;
      const detail = someOf(
        event.files.map(({ status, path }) => `${status} ${path}`),
        50,
      );
      return note('edit', `${nameOf(event.by, you)} changed files`, { detail });
    }
    case 'rewound':
      return note('history', `${nameOf(event.by, you)} rewound the session`, { undoTo: event.seq - 1 });
    case 'setup.proposed':
      return note('tools', 'The agent proposed a setup step', { detail: event.command });
    case 'verification.finished':
      return event.accepted ? resultNote(event) : refusalNote(event);
    case 'verification.cancelled':
      return note('circle-slash', 'The checks were cancelled');
    case 'baseline.failed':
      return note(
        'beaker',
        `${excerpt(event.checks.map(({ command }) => command).join(', '), 80)} failed before the work began`,
        {
          detail: event.checks.map(({ command, failure }) => `$ ${command}\n${failure}`).join('\n'),
        },
      );
    case 'check.unusable':
      return note('warning', `The check ${excerpt(event.command, 80)} cannot run`, {
        tone: 'warning',
        detail: event.text,
      });
    case 'checks.changed': {
      const leave = event.allowFailing ? ['Tests that were red before may stay red.'] : [];
      const detail = [...event.checks.map((command) => `$ ${command}`), ...leave].join('\n');
      return note('beaker', `${nameOf(event.by, you)} changed the checks`, { detail: detail || 'There is none now.' });
    }
    case 'tests.accepted':
      return note('check', `${nameOf(event.by, you)} accepted the changed tests`);
    case 'base.merged': {
      const { name, conflicts, files } = event;
      if (conflicts.length === 0)
        return note('git-merge', `Merged ${name}`, {
          detail:
            someOf(
              files.map(({ path }) => path),
              50,
            ) || undefined,
        });
      const text = `Merging ${name} left conflicts in ${countOf(conflicts.length, 'file')}`;
      return note('git-merge', text, { tone: 'warning', detail: someOf(conflicts, 50) });
    }
    case 'review.started':
      return note('eye', `${event.model} was asked for a review`);
    case 'applied':
      return note('check-all', `Applied ${countOf(event.files.length, 'file')}`, { detail: someOf(event.files, 50) });
    case 'apply.undone':
      return note('discard', `Undid the apply of ${countOf(event.files.length, 'file')}`, {
        detail: someOf(event.files, 50),
      });
    case 'image.requested':
      return note('vm', `The agent asks for a change to the image ${event.image}`, {
        tone: 'warning',
        detail: event.reason,
      });
    case 'child.spawned':
      return note('type-hierarchy', `Started the child session ${event.name}`, { detail: event.objective });
    case 'room.opened':
      return note('live-share', 'The session was shared');
    case 'room.closed':
      return note('live-share', 'The room was closed');
    case 'member.joined':
      return note(
        event.agent ? 'hubot' : 'person-add',
        `${nameOf(event.member, you)} joined${event.broughtBy ? `, brought by ${nameOf(event.broughtBy, you)}` : ''}`,
      );
    case 'member.left':
      return note('sign-out', `${event.member} ${event.by === event.member ? 'left' : 'was removed'}`);
    case 'member.granted':
      return note('key', `${nameOf(event.member, you)} became a ${event.role}${event.root ? ', with root' : ''}`);
    case 'member.acted':
      return note(
        'record-keys',
        `${nameOf(event.by, you)} ${event.action === 'typed' ? 'typed in the terminal' : 'stopped the agent'}`,
      );
    case 'session.resumed':
      return note('debug-continue', 'The session was resumed');
    case 'session.ended':
      return endNote(event);
    default:
      return undefined;
  }
}

export function answerNote(
  asked: EventOf<'question.asked'>,
  { by, answer }: EventOf<'question.answered'>,
  you: string,
): NoteRow {
  const { text, subject, choices } = asked.question;
  const detail = [text, subject].filter(Boolean).join('\n');
  if (answer === undefined) return note('comment', `Not answered: ${excerpt(text, 120)}`, { detail });
  const words = choices?.find(({ id }) => id === answer)?.label ?? answer;
  return note('comment', `${nameOf(by, you)} answered: ${words}`, { detail });
}

function resultNote({ checks, outcome, proof, summary }: Verdict): NoteRow {
  const { icon, label, tone } = OUTCOME_LOOKS[outcome];
  const evidence = checks.map((check) => `${check.command}: ${describeCheck(check)}\n`).join('');
  const sentence = proof && checks.length > 0 ? `. ${describeProof(proof)}` : '';
  return note(icon, `Result: ${label.toLowerCase()}${sentence}`, {
    tone: tone === 'busy' ? 'plain' : tone,
    detail: `${evidence}\n${SUMMARY_LABEL}:\n${summary}`.trim(),
    isResult: true,
  });
}

function refusalNote({ checks, proof, warnings }: Verdict): NoteRow {
  if (proof?.survivors?.length) {
    const detail = someOf(proof.survivors.map(({ path, line, change }) => `${path}:${line}  ${change}`));
    const text = `No test noticed ${countOf(proof.survivors.length, 'mutant')}, so the agent may add tests`;
    return note('beaker', text, { tone: 'warning', detail });
  }
  const failed = checks.filter(({ passed }) => !passed);
  const faults = TEST_LISTS.filter(({ tone }) => tone === 'bad' || tone === 'warning');
  const reasons = [
    ...(proof ? [describeProof(proof)] : []),
    ...warnings.map(({ message }) => message),
    someOf(faults.flatMap(({ key, label }) => proof?.tests[key].map(({ name }) => `${label}: ${name}`) ?? [])),
    ...failed.map(({ command, output, couldNotStart }) => `$ ${command}\n${couldNotStart ?? output ?? ''}`),
  ];
  const why =
    proof?.level === 'suspect'
      ? 'The pass looked gamed'
      : failed.length > 0
        ? `${countOf(failed.length, 'check')} failed`
        : 'The proof failed';
  const detail = reasons.filter(Boolean).join('\n');
  return note('beaker', `${why}, so the work went back to the agent`, { tone: 'error', detail });
}

function endNote({ reason, error }: EventOf<'session.ended'>): NoteRow {
  if (reason === 'crashed') return note('warning', 'The session was cut off by a crash', { tone: 'warning' });
  if (error) return note('error', error.message, { tone: 'error' });
  return note('circle-slash', 'The session was closed');
}

function nameOf(actor: string, you: string): string {
  return actor === you ? 'You' : actor === 'owner' ? 'The owner' : actor;
}
