import { randomBytes } from 'node:crypto';
import { isPreset } from './presets';
import { coversEveryHost, type Rule } from './rules';

/** What the proxy needs of a log-in to pass its renewal on. */
export interface Login {
  mask(text: string): string;
  refreshTokenFor(shown: string): string | undefined;
  rotated(before: string, after: string): Promise<void>;
}

export interface HeldSecret {
  name: string;
  value: string;
  placeholder: string;
  hosts: Rule[];
  /** Present if it is a token of an agent's log-in. */
  login?: Login;
}

export function newPlaceholder(): string {
  return `sandporch-placeholder-${randomBytes(16).toString('hex')}`;
}

export function isTooWide(rule: Rule): boolean {
  return coversEveryHost(rule) || isPreset(rule.text);
}
