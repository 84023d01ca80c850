import type { VNode } from 'preact';
import type { Look } from '../companion/protocol/phase-text';

/** With no `label` it is decoration, which a screen reader skips. */
export function Icon({ icon, tone = 'plain', label }: Pick<Look, 'icon'> & Partial<Look>): VNode {
  const spin = tone === 'busy' ? ' codicon-modifier-spin' : '';
  const meaning = label ? ({ role: 'img', 'aria-label': label } as const) : { 'aria-hidden': true };
  return <span class={`codicon codicon-${icon}${spin} tone-${tone}`} {...meaning} />;
}
