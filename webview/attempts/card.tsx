import type { VNode } from 'preact';
import { attemptLook, describeScore, letterOf } from '../../companion/protocol/attempts-text';
import type { GroupStatus } from '../../companion/protocol/methods/attempts';
import { describeCost } from '../../companion/protocol/report-text';
import { Icon } from '../icon';
import { exactly } from '../text';
import { Button } from '../toolkit';
import { post } from './editor';

export function AttemptCard({ group, at }: { group: GroupStatus; at: number }): VNode {
  const attempt = group.attempts[at]!;
  const { session, name, model, state, level, chosen, reason, usage } = attempt;
  const look = attemptLook(attempt);
  const facts = [
    describeScore(attempt, group.grid),
    usage?.costUsd !== undefined && describeCost(usage.costUsd),
    reason,
  ];
  const hasRival = group.attempts.some((other) => other.session && other !== attempt);
  return (
    <section class={`card ${chosen ? 'edge-good' : ''}`} aria-label={name}>
      <h2>
        <span class="letter">{letterOf(at)}</span>
        <button
          type="button"
          class={session && 'link'}
          disabled={!session}
          title={`Show ${name}`}
          onClick={() => session && post({ type: 'show', session })}
        >
          {exactly(model)}
        </button>
        {chosen && <Icon icon="star-full" tone="good" label="Chosen" />}
      </h2>
      <p class="line">
        <Icon icon={look.icon} tone={look.tone} />
        {look.label}
        {level && ` (${level})`}
      </p>
      <p class="caption">{exactly(facts.filter(Boolean).join(' · '))}</p>
      {session && state === 'ended' && hasRival && (
        <div class="actions">
          <Button primary={chosen} onClick={() => post({ type: 'keep', session })}>
            Keep This One
          </Button>
          <Button onClick={() => post({ type: 'compare', session })}>Compare…</Button>
        </div>
      )}
    </section>
  );
}
