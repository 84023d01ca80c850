import { SessionEvent } from '../../protocol/events';
import type { Environment } from '../../protocol/shapes';
import type { SessionState } from '../../protocol/state';
import { hasSecretName, withoutKnownSecrets } from '../../workspace';

const REMOVED = '[removed]';
const SECRET_NAME = /KEY|TOKEN|SECRET|PASS(WORD|WD|PHRASE)?(?![a-z])|CREDENTIAL/i;
const SHORTEST_SECRET = 6;
const ASSIGNMENT =
  /\b((?:[A-Z0-9]+_){0,8}(?:KEY|TOKEN|SECRET|PASSWORD|PASSWD)(?:_[A-Z0-9]+){0,8}\s?=\s?["']?)[^\s"'$]{6,}/g;
const PASSWORD_IN_URL = /(:\/\/[^\s:/@]{1,200}:)[^\s/@]{1,500}@/g;
const PRIVATE_KEY = /-----BEGIN [A-Z0-9 ]{0,20}PRIVATE KEY[^]*?(-----END [A-Z0-9 ]{0,40}-----|$)/g;

/** A log fit to leave the machine: no settings, no known secret's value, and nothing read from a secret file. */
export function redactedLog(
  events: readonly SessionEvent[],
  { options, heldBack }: SessionState,
  env: Environment,
): Buffer {
  const named = new Set(options.secrets?.map(({ name }) => name));
  const values = Object.entries({ ...env, ...options.env })
    .filter(([name, value]) => (named.has(name) || SECRET_NAME.test(name)) && value.length >= SHORTEST_SECRET)
    .map(([, value]) => value)
    .sort((a, b) => b.length - a.length);
  const scrub = (text: string): string =>
    withoutKnownSecrets(
      values.reduce((rest, value) => rest.replaceAll(value, REMOVED), text).replace(PRIVATE_KEY, REMOVED),
      REMOVED,
    )
      .replace(ASSIGNMENT, `$1${REMOVED}`)
      .replace(PASSWORD_IN_URL, `$1${REMOVED}@`);

  const held = new Set(heldBack.map(({ path }) => path));
  const touchesSecretFile = (args: unknown): boolean => {
    const { path, command } = { ...(args as Record<string, unknown>) };
    return `${String(path)} ${String(command)}`
      .split(/[\s'"<>|;&()]+/)
      .some((word) => hasSecretName(word) || held.has(word.replace(/^\.\//, '')));
  };
  const silenced = new Set<number>();
  const withoutPrivateParts = (event: SessionEvent): SessionEvent => {
    switch (event.kind) {
      case 'session.created':
      case 'session.imported':
      case 'options.changed':
        return { ...event, options: {} };
      case 'model.changed':
        return { ...event, model: { id: event.model.id } };
      case 'agent.reply':
        return {
          ...event,
          calls: event.calls.map((call) => (touchesSecretFile(call.args) ? { ...call, args: {} } : call)),
        };
      case 'verb.started':
        return touchesSecretFile(event.args) && silenced.add(event.seq) ? { ...event, args: {} } : event;
      case 'verb.finished':
        return silenced.has(event.call) ? { ...event, text: REMOVED, detail: undefined } : event;
      default:
        return event;
    }
  };
  const lines = events.map(withoutPrivateParts).map((event) => {
    const text = JSON.stringify(event, (key, value: unknown) =>
      typeof value === 'string' && key !== 'kind' ? scrub(value) : value,
    );
    return text.includes(REMOVED) ? restoreSchemaWords(text, event) : text;
  });
  return Buffer.from(`${lines.join('\n')}\n`);
}

/** A weak password can be a word of the log's own, such as "pending". Without that word, the event cannot be read. */
function restoreSchemaWords(text: string, original: SessionEvent): string {
  const event: unknown = JSON.parse(text);
  const at = (root: unknown, path: PropertyKey[]): Record<PropertyKey, unknown> =>
    path.reduce((inner, key) => inner[key] as typeof inner, root as Record<PropertyKey, unknown>);
  for (const { code, path } of SessionEvent.safeParse(event).error?.issues ?? []) {
    const [above, key] = [path.slice(0, -1), path.at(-1)];
    if (code === 'invalid_value' && key !== undefined) at(event, above)[key] = at(original, above)[key];
  }
  return JSON.stringify(event);
}
