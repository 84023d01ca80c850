import { homedir } from 'node:os';
import { SandporchError } from '../../protocol/errors';
import type { Environment } from '../../protocol/shapes';

/** The first of these variables that is set, without the line end that pasting leaves. */
export function settingIn(env: Environment, ...variables: string[]): string | undefined {
  return variables.map((variable) => env[variable]?.trim()).find(Boolean);
}

/** Like `settingIn`, for what goes into a header. */
export function keyIn(env: Environment, ...variables: string[]): string | undefined {
  const variable = variables.find((name) => settingIn(env, name));
  const key = variable && settingIn(env, variable);
  if (key === undefined || /^[ -~]+$/.test(key)) return key;
  throw new SandporchError('setup', `${variable} holds characters that no key has. Copy the key again.`);
}

/** All that may be a provider's key, as one text that changes when any of them does. */
export function keysIn(env: Environment): string {
  return JSON.stringify(
    Object.entries(env)
      .filter(([name]) => /_API_KEY$|^AWS_.*(KEY|TOKEN)/.test(name))
      .sort(),
  );
}

/** A region, project or resource, which becomes part of the address that gets the key. */
export function checkLabel(label: string, variable: string): string {
  if (/^[a-z\d][\w-]*$/i.test(label)) return label;
  throw new SandporchError('setup', `${variable} is ${JSON.stringify(label)}. It may hold only letters, digits and -.`);
}

export function bearer(key: string | undefined): Record<string, string> {
  return key ? { authorization: `Bearer ${key}` } : {};
}

export function notSet(variables: string, otherwise = 'choose another model'): SandporchError {
  return new SandporchError('setup', `${variables} is not set. Set it, or ${otherwise}.`);
}

export function homeIn(env: Environment): string {
  return env.HOME || homedir();
}

export function checkBaseUrl(baseUrl: string): string {
  const url = URL.canParse(baseUrl) ? new URL(baseUrl) : undefined;
  if (url?.username || url?.password) {
    throw new SandporchError(
      'usage',
      "A model's base URL is logged, so it cannot hold a password. Set the provider's key.",
    );
  }
  if (!url || !/^https?:$/.test(url.protocol)) {
    throw new SandporchError('usage', `A model's base URL starts with http:// or https://, and ${baseUrl} does not.`);
  }
  return baseUrl;
}
