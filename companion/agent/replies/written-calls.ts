import { TOOL_SEPARATOR } from '../../protocol/capabilities';
import { isFields } from '../text';
import { parseLenient } from './lenient-json';

export interface WrittenCall {
  verb: string;
  args: unknown;
}

interface Found {
  end: number;
  calls: WrittenCall[];
}

/** Stands for arguments that could not be read. The verb table refuses them and says how to call. */
const BROKEN = 'cut off or malformed';

/** Each try may read the text to its end, and a model in a loop writes the same start thousands of times. */
const MOST_TRIES = 300;

const START = /<function[= ]|<invoke |\[TOOL_CALLS\]\w|<tool_call>\s*[\w-]+\s*<arg_key>|\{\s*["']/g;
const NAMED_OBJECT = /^\{\s*["'](?:name|tool|function)["']\s*:\s*["']([\w.-]+)["']\s*,\s*["'](?:arg|param|input)/;
const WRAPPING =
  /<\/?(?:\w+:)?(?:tool_calls?|function_calls?|tools?)>|\[TOOL_CALLS\]|<\|(?:python_tag|eom_id|eot_id)\|>|```\w*[\s[\],]*\0[\s\0[\],]*```|\[[\s,]*\0[\s\0,]*\]|\0/g;

/**
 * Finds the calls that a model wrote into its text, in the forms that small models are trained on.
 * A call that is cut off or malformed comes back with unreadable arguments, and ends the search.
 */
export function findWrittenCalls(text: string, verbs: ReadonlySet<string>): { calls: WrittenCall[]; rest: string } {
  const calls: WrittenCall[] = [];
  let rest = '';
  let from = 0;
  let scanned = 0;
  let tries = 0;
  for (const { index, 0: start } of text.matchAll(START)) {
    if (index < scanned) continue;
    if (++tries > MOST_TRIES) break;
    const read = start.startsWith('{') ? readObject : start.startsWith('[') ? readPrefixed : readTagged;
    const found = read(
      text.slice(index),
      verbs,
      /(<tool_call>|\[TOOL_CALLS\])[\s[]*$/.test(text.slice(Math.max(0, index - 40), index)),
    );
    scanned = index + found.end;
    // In a sentence, code between single backticks is a mention.
    const isQuoted = /[^`\n]`$/.test(text.slice(Math.max(0, index - 2), index)) && text[scanned] === '`';
    if (found.calls.length === 0 || isQuoted) continue;
    calls.push(...found.calls);
    rest += `${text.slice(from, index)}\0`;
    from = scanned;
  }
  return { calls, rest: calls.length === 0 ? text : (rest + text.slice(from)).replace(WRAPPING, '').trim() };
}

/** `{"name": …, "arguments": …}`. Outside call tags, only a known verb makes it a call and not data. */
function readObject(text: string, verbs: ReadonlySet<string>, isTagged: boolean): Found {
  const end = endOfObject(text);
  const value = end === undefined ? undefined : parseLenient(text.slice(0, end));
  const counts = ({ verb }: WrittenCall): boolean => isTagged || verbs.has(verb) || verb.includes(TOOL_SEPARATOR);
  if (end !== undefined && value !== undefined) return { end, calls: callsIn(value).filter(counts) };
  const call = { verb: NAMED_OBJECT.exec(text)?.[1] ?? '', args: BROKEN };
  if (counts(call)) return { end: text.length, calls: [call] };
  // A brace in prose or code. Nothing inside it is a call, but one may follow where a line plainly starts it.
  const nextStart = text.search(/\n(<tool_call>|<function=|```)/);
  return { end: Math.min(end ?? text.length, nextStart < 0 ? text.length : nextStart), calls: [] };
}

function callsIn(value: unknown): WrittenCall[] {
  if (!isFields(value)) return [];
  if (Array.isArray(value.tool_calls)) return value.tool_calls.flatMap(callsIn);
  const call = [value.function, value.function_call, value.tool_call].find(isFields) ?? value;
  const verb = call.name ?? call.tool ?? call.tool_name ?? call.function;
  const args = call.arguments ?? call.parameters ?? call.args ?? call.input;
  // With a description, it is a tool's definition that the model has repeated.
  if (typeof verb !== 'string' || 'description' in call) return [];
  return args !== undefined || Object.keys(call).length === 1 ? [{ verb, args }] : [];
}

/** Mistral's `[TOOL_CALLS]name[ARGS]{…}`. */
function readPrefixed(text: string): Found {
  const [head = '', verb = ''] = /^\[TOOL_CALLS\]([\w-]+)(?:\[ARGS\])?\s*/.exec(text) ?? [];
  const length = endOfObject(text.slice(head.length));
  const end = length === undefined ? text.length : head.length + length;
  return { end, calls: [{ verb, args: parseLenient(text.slice(head.length, end)) ?? BROKEN }] };
}

const TAGGED_FORMS = [
  {
    head: /^<(?:function|invoke)(?:=| name=)"?([\w.-]+)"?>/,
    field: /\s*<parameter(?:=| name=)"?([\w-]+)"?>([^]*?)<\/parameter>/y,
    tail: /\s*<\/(?:function|invoke)>/y,
  },
  {
    head: /^<tool_call>\s*([\w-]+)/,
    field: /\s*<arg_key>([\w-]+)<\/arg_key>\s*<arg_value>([^]*?)<\/arg_value>/y,
    tail: /\s*<\/tool_call>/y,
  },
];

/** `<function=name>` with a tag for each argument, or with one JSON object. */
function readTagged(text: string): Found {
  const form = TAGGED_FORMS.find(({ head }) => head.test(text));
  const [head = '', verb = ''] = form?.head.exec(text) ?? [];
  if (!form) return { end: 1, calls: [] };
  let end = head.length;
  const take = (pattern: RegExp): RegExpExecArray | null => {
    pattern.lastIndex = end;
    const match = pattern.exec(text);
    end += match?.[0].length ?? 0;
    return match;
  };
  const fields: [string, string][] = [];
  for (let field = take(form.field); field; field = take(form.field)) {
    fields.push([field[1] ?? '', (field[2] ?? '').replace(/^\r?\n|\r?\n$/g, '')]);
  }
  let args: unknown = Object.fromEntries(fields);
  if (fields.length === 0 && take(/\s*(?=\{)/y)) {
    const json = text.slice(end, end + (endOfObject(text.slice(end)) ?? 0));
    args = parseLenient(json) ?? BROKEN;
    end += json.length;
  }
  // An argument whose closing tag is missing has swallowed the next one.
  const isWhole = take(form.tail) && !fields.some(([, value]) => /^<parameter[= ]/m.test(value));
  return isWhole ? { end, calls: [{ verb, args }] } : { end: text.length, calls: [{ verb, args: BROKEN }] };
}

/** The length of the JSON object that starts the text, if it ends. */
function endOfObject(text: string): number | undefined {
  let depth = 0;
  let isInString = false;
  for (let index = 0; index < text.length; index++) {
    const character = text[index];
    if (character === '"') isInString = !isInString;
    else if (isInString) index += character === '\\' ? 1 : 0;
    else if (character === '{') depth++;
    else if (character === '}' && --depth === 0) return index + 1;
  }
  return undefined;
}
