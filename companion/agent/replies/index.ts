import { LIMITS } from '../../protocol/limits';
import { VERB_TABLE } from '../../verbs';
import type { Call, RawReply } from '../models/types';
import { isFields } from '../text';
import { isPortableId, newCallId } from './call-ids';
import { parseLenient } from './lenient-json';
import { readPlain } from './plain';
import { withoutThoughts } from './thoughts';
import { findWrittenCalls } from './written-calls';

export interface Reading {
  text: string;
  calls: Call[];
  /** The calls come from blocks that are still in the text. */
  plain?: boolean;
  /** What to tell the model about the part of its reply that was not acted on. */
  problem?: string;
}

export interface ReplyContext {
  actsByBlocks: boolean;
  hasPlan: boolean;
  isWindows?: boolean;
  isIdTaken(id: string): boolean;
}

/** What a reply asks for. Only what has one possible meaning is recovered. */
export function readReply(reply: RawReply, { actsByBlocks, hasPlan, isWindows, isIdTaken }: ReplyContext): Reading {
  let text = withoutThoughts(reply.text);
  let found = reply.calls;
  let problem: string | undefined;
  let plain: boolean | undefined;
  if (found.length === 0 && actsByBlocks) {
    ({ calls: found, problem } = readPlain(text, hasPlan, isWindows));
    plain = found.length > 0 || problem !== undefined || undefined;
  }
  if (found.length === 0 && !plain) ({ calls: found, rest: text } = findWrittenCalls(text, new Set(VERB_TABLE.keys())));

  if (reply.cutOff) problem ??= 'Your reply was cut off at the length limit. Say less, and write a long file in parts.';
  if (found.length > LIMITS.callsPerReply) {
    return { text, calls: [], problem: `Nothing was run: a reply may hold at most ${LIMITS.callsPerReply} calls.` };
  }
  const used = new Set<string>();
  const calls = found.map(({ id: given = '', verb, args }) => {
    const isUsable = isPortableId(given) && !used.has(given) && !isIdTaken(given);
    const id = isUsable ? given : newCallId();
    used.add(id);
    return { id, verb: verb.trim().replace(/^(functions?|tools?)\./, ''), args: decodeArguments(args, reply.cutOff) };
  });
  return { text, calls, plain, problem };
}

/** An object, or else the text that could not be read as one. */
function decodeArguments(args: unknown, wasCutOff: boolean): unknown {
  if (args == null || (typeof args === 'string' && !args.trim())) return wasCutOff ? '' : {};
  let value: unknown = args;
  // Some models encode their arguments twice.
  for (let round = 0; round < 3 && typeof value === 'string'; round++) value = parseLenient(value);
  if (isFields(value) && isShallow(value, LIMITS.argumentDepth)) return value;
  return typeof args === 'string' ? args : 'not an object';
}

function isShallow(value: unknown, depth: number): boolean {
  if (typeof value !== 'object' || value === null) return true;
  return depth > 0 && Object.values(value).every((inner) => isShallow(inner, depth - 1));
}
