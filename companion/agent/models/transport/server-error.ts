import { isFields, parseJson } from '../../text';

/** What a server said of a failure, taken out of whatever it was wrapped in. */
export interface ServerError {
  /** From the outermost to the innermost, which is usually the cause. */
  messages: string[];
  /** Every field of the error and of those inside it, by its name in lower case without `_` and `-`. */
  fields: Map<string, unknown[]>;
}

const DEEPEST = 12;
const LONGEST_TEXT = 200_000;
/** The fields that hold an error's words, or another error. A router puts its upstream's in `metadata.raw`. */
const MESSAGE_FIELD = /(errors?|message|msg|details?|description|cause|body)$|^(raw|title)$/;

/** Whether an event of a stream, or a whole body under status 200, reports a failure. */
export function isError(event: Record<string, unknown>): boolean {
  const { error, errors, type, object, choices, response, base_resp: base } = event;
  if (String(type).endsWith('error') || type === 'response.failed' || object === 'error') return true;
  const nested = [Array.isArray(choices) ? choices[0] : undefined, response].map(
    (part) => isFields(part) && part.error,
  );
  if ([error, errors, ...nested].some(hasContent) || (isFields(base) && base.status_code)) return true;
  if (choices || event.candidates || event.data || type || event.code === 0 || event.code === 200) return false;
  return Object.entries(event).some(
    ([name, value]) => /^(error_?)?(message|msg|detail)$/i.test(name) && isWords(value),
  );
}

export function readServerError(body: unknown): ServerError {
  const found: ServerError = { messages: [], fields: new Map() };
  const visit = (value: unknown, isTelling: boolean, depth: number): void => {
    if (depth > DEEPEST) return;
    if (Array.isArray(value)) return value.slice(0, 20).forEach((inner) => visit(inner, isTelling, depth + 1));
    if (isFields(value)) {
      for (const [name, inner] of Object.entries(value).slice(0, 100)) {
        const plain = name.toLowerCase().replace(/[_-]/g, '');
        found.fields.set(plain, [...(found.fields.get(plain) ?? []), inner]);
        // A failed response and a validator both repeat the request, whose tools have descriptions of their own.
        if (plain === 'input') continue;
        if (plain === 'response' && isFields(inner)) visit(inner.error, true, depth + 1);
        else visit(inner, MESSAGE_FIELD.test(plain) || (plain === 'reason' && String(inner).includes(' ')), depth + 1);
      }
    } else if (isTelling && typeof value === 'string' && value.trim()) {
      const [lead, inner] = splitAtJson(value.slice(0, LONGEST_TEXT));
      const words = isMarkup(lead) ? textOfPage(lead) : lead;
      if (words.trim() && !found.messages.includes(words)) found.messages.push(words);
      const before = found.messages.length;
      visit(inner, true, depth + 1);
      if (inner !== undefined && found.messages.length === before) found.messages.push(JSON.stringify(inner));
    }
  };
  visit(body, true, 0);
  if (found.messages.length === 0 && found.fields.size > 0) found.messages.push(JSON.stringify(body));
  return found;
}

export function isMarkup(text: string): boolean {
  return /^\s*<[!?a-z]/i.test(text);
}

/** Gateways pass an upstream's body on as text, often after some words of their own. */
function splitAtJson(text: string): [lead: string, value: unknown] {
  const start = text.search(/\[\s*[{"]|\{\s*"/);
  const value = start < 0 ? undefined : parseJson(text.slice(start));
  return value === undefined
    ? [text, undefined]
    : [text.slice(0, start).replace(/^(event:.*\s+)?data:\s*$/, ''), value];
}

function textOfPage(page: string): string {
  return page.replace(/<(script|style)\b[^]*?(<\/\1>|$)|<[^<>]*>/gi, ' ');
}

function isWords(value: unknown): boolean {
  return (typeof value === 'string' || Array.isArray(value)) && value.length > 0;
}

/** Some servers put an empty `error` in every event. */
function hasContent(value: unknown): boolean {
  return typeof value === 'object' && value !== null ? Object.values(value).some(Boolean) : Boolean(value);
}
