import type { Call, Message, Reasoning } from '../models/types';
import { abridge, isFields, paragraphs } from '../text';
import type { Image } from '../types';

/** What a message costs beside its text, and what an image costs, as bytes of prompt. */
const MESSAGE_BYTES = 40;
export const IMAGE_BYTES = 5000;

export interface Result {
  ok: boolean;
  text: string;
  exitCode?: number | null;
  image?: Image;
  /** It holds a person's answer, so it is never shortened or dropped. */
  byPerson?: boolean;
}

/** Words for the model. A person's are never dropped. */
export interface Said {
  text: string;
  byPerson: boolean;
  /** It outlasts a summary too, but may be shortened: instructions, or a file that the user gave. */
  lasts?: boolean;
  images?: Image[];
}

/** A reply, the results of its calls, and what was said before the next. It stays or goes whole. */
export interface Turn {
  /** The number of its reply's event. */
  seq?: number;
  /** Absent in the opening turn. */
  reply?: { text: string; calls: Call[]; plain?: boolean; reasoning?: Reasoning };
  results: Map<string, Result>;
  said: Said[];
  /** Once shrunk, how many characters are kept of each long text. */
  keep?: number;
}

/** What the model at hand can take. */
export interface Style {
  tools: boolean;
  images: boolean;
}

const NO_RESULT = 'This call has no result: it was not run, or was interrupted.';

export function messagesOf({ reply, results, said, keep = Infinity }: Turn, style: Style): Message[] {
  const words = said.map(({ text, byPerson, lasts }) =>
    byPerson || lasts ? text : abridge(text, Math.max(keep, 1000)),
  );
  const attached = said.flatMap(({ images = [] }) => images);
  if (!style.images && attached.length > 0) words.push('[Sandporch] You cannot see pictures. Say so if you need one.');
  const returned = [...results.values()].flatMap(({ image }) => image ?? []);
  const shown =
    style.images && returned.length + attached.length > 0 ? { images: [...returned, ...attached] } : undefined;
  if (!reply) return [{ role: 'user', text: paragraphs(...words) || 'Go on.', ...shown }];

  const calls = reply.calls.map(({ id, verb, args }) => ({ id, verb: safeName(verb), args: shrunk(args, keep) }));
  const outputs = calls.map(({ id, verb, args }) => {
    const { text = NO_RESULT, byPerson } = results.get(id) ?? {};
    const kept = byPerson ? text : verb === 'read_file' ? startOfPage(text, keep, args.offset) : abridge(text, keep);
    return { role: 'tool' as const, id, verb, text: kept || '(no output)' };
  });
  const text = abridge(reply.text, keep * 2) || (calls.length > 0 ? '' : '(no reply)');
  // It stays whole in a shrunk turn too: a signature covers all of it, and servers refuse a call that comes without.
  const { reasoning } = reply;

  if (!style.tools) {
    const written = reply.plain ? [] : calls.map(({ verb, args }) => JSON.stringify({ name: verb, arguments: args }));
    const told = paragraphs(...outputs.map((output) => `Result of ${output.verb}:\n${output.text}`), ...words);
    return [
      { role: 'assistant', text: paragraphs(text, ...written), calls: [], reasoning },
      { role: 'user', text: told || 'Go on.', ...shown },
    ];
  }
  const told =
    paragraphs(shown && returned.length > 0 && 'The image from that result:', ...words) ||
    (calls.length === 0 && 'Go on.');
  const closing: Message[] = told ? [{ role: 'user', text: told, ...shown }] : [];
  return [{ role: 'assistant', text, calls, reasoning }, ...outputs, ...closing];
}

export function bytesOf(messages: Message[]): number {
  let bytes = 0;
  for (const message of messages) {
    bytes += MESSAGE_BYTES + Buffer.byteLength(message.text);
    if (message.role === 'user') bytes += (message.images?.length ?? 0) * IMAGE_BYTES;
    if (message.role === 'assistant')
      bytes += Buffer.byteLength(JSON.stringify([message.calls, message.reasoning?.data]));
  }
  return bytes;
}

/** A page is cut at its end. From a gap in the middle, a model could not tell where to read on. */
function startOfPage(page: string, characters: number, offset: unknown): string {
  if (page.length <= characters + 80) return page;
  const lineEnd = page.lastIndexOf('\n', characters) + 1;
  const start = page.slice(0, lineEnd > characters / 2 ? lineEnd : characters).replace(/[\uD800-\uDBFF]$/, '');
  const lastLine = Number(offset) ? undefined : /^\d+\|/.test(page) && start.match(/^\d+(?=\|)/gm)?.at(-1);
  if (lastLine) {
    const line = Number(lastLine) + Number(start.endsWith('\n'));
    return `${start}\n[The rest is left out to save room. Read on with start_line ${line}.]`;
  }
  const next = (Number(offset) || 0) + Buffer.byteLength(start);
  return `${start}\n[The rest is left out to save room. Read on with offset ${next}.]`;
}

/** Providers refuse a history that holds a name which they would not take for a tool. */
function safeName(verb: string): string {
  return verb.replace(/[^\w-]/g, '_').slice(0, 64) || 'unnamed';
}

/** Always an object: servers refuse a history with broken arguments, and the call's result says what was wrong. */
function shrunk(args: unknown, keep: number): Record<string, unknown> {
  if (!isFields(args)) return {};
  if (keep === Infinity) return args;
  const shorten = (value: unknown): unknown => {
    const text = typeof value === 'string' ? value : JSON.stringify(value);
    return text.length > keep ? abridge(text, keep) : value;
  };
  return Object.fromEntries(Object.entries(args).map(([name, value]) => [name, shorten(value)]));
}
