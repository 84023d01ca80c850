import { isFields, parseJson } from '../../../text';
import { replyTooLong } from '../../errors';
import { addReasoning, type Fields } from './reasoning';

/** Far more than a reply may hold, since some servers make each fragment look like a call. */
const MOST_BEGINNINGS = 10_000;

export interface WholeCall {
  id?: string;
  name: string;
  args: string;
  /** What the server attached to the call and wants back, such as a signature. */
  fields: Fields;
}

interface Fragment {
  index?: number;
  id?: string;
  name: string;
  args: string;
}

/** A call's arguments as far as they have come. */
class Arguments {
  text = '';
  readonly pieces: string[] = [];
  private hasBegun = false;
  private depth = 0;
  private isInString = false;
  private isEscaped = false;

  /** Every brace and string is closed. The JSON need not be valid: a small model's slips are mended later. */
  get isClosed(): boolean {
    return this.hasBegun && this.depth <= 0 && !this.isInString;
  }

  append(piece: string): void {
    if (!piece) return;
    this.text += piece;
    this.hasBegun ||= /[{"]/.test(piece);
    this.pieces.push(piece);
    for (const character of piece) {
      if (this.isEscaped) this.isEscaped = false;
      else if (character === '"') this.isInString = !this.isInString;
      else if (this.isInString) this.isEscaped = character === '\\';
      else this.depth += character === '{' ? 1 : character === '}' ? -1 : 0;
    }
  }

  /** A few servers send all that they have so far in each fragment. */
  whole(): string {
    const { pieces, text } = this;
    const isCumulative = pieces.every((piece, at) => piece.startsWith(pieces[at - 1] ?? ''));
    return isCumulative && parseJson(text) === undefined ? (pieces.at(-1) ?? '') : text;
  }
}

interface PartialCall {
  index?: number;
  ids: Set<string>;
  name: string;
  args: Arguments;
  fields: Fields;
  /** It may be only the call before it, named once more. */
  mayRepeat: boolean;
}

/**
 * Puts calls together from the fragments of a stream. Servers leave out, repeat and renumber `index`, `id` and `name`,
 * so none of them alone tells where a call begins. Whether the arguments so far are closed does.
 */
export class CallAssembler {
  private readonly calls: PartialCall[] = [];

  constructor(private readonly toolNames: string[]) {}

  add(delta: Fields): void {
    const fragment = fragmentOf(delta);
    const { id, name, args } = fragment;
    const latest = this.latestFor(fragment);
    const call = latest && !this.beginsAfter(latest, fragment) ? latest : this.begin(fragment, latest);
    if (id) call.ids.add(id);
    if (name) call.name = name.startsWith(call.name) ? name : call.name + name;
    // Some servers open a call with empty arguments, or end it with all of them again.
    if (opensArguments(args) && call.args.isClosed) call.args = new Arguments();
    call.args.append(args);
    addReasoning(call.fields, delta, { areWhole: true });
  }

  whole(): WholeCall[] {
    const isNumbered = this.calls.every(({ index }) => index !== undefined);
    const ordered = isNumbered
      ? this.calls.toSorted((one, other) => Number(one.index) - Number(other.index))
      : this.calls;
    const joined: PartialCall[] = [];
    for (const call of ordered) {
      const before = joined.at(-1);
      if (before && continues(before, call)) {
        before.name ||= call.name;
        call.ids.forEach((id) => before.ids.add(id));
        before.args.append(call.args.text);
        addReasoning(before.fields, call.fields, { areWhole: true });
      } else if (call.name || !isEmpty(call.args.text)) joined.push(call);
    }
    return joined.map(({ ids: [id], name, args, fields }) => ({ id, name, args: args.whole(), fields }));
  }

  private latestFor({ index, id }: Fragment): PartialCall | undefined {
    const fits = (call: PartialCall): boolean => index === undefined || (call.index ?? index) === index;
    const byId = id === undefined ? undefined : this.calls.findLast((call) => fits(call) && call.ids.has(id));
    return byId ?? this.calls.findLast(fits);
  }

  private beginsAfter(call: PartialCall, { id, name, args }: Fragment): boolean {
    const isNewId = id !== undefined && call.ids.size > 0 && !call.ids.has(id);
    if (name && call.name && name !== call.name) return isNewId || !this.isRestOfName(call, name);
    if (args && !opensArguments(args)) return false;
    // A new id means nothing from a server that has given one call several.
    if (isNewId) return call.ids.size === 1 || call.args.isClosed;
    if (!call.args.isClosed) return false;
    if (!args) return Boolean(name && call.name);
    const isSameCall = id !== undefined || !name;
    if (isEmpty(call.args.text)) return !isSameCall && call.name !== '';
    return !isSameValue(call.args.text, args) || !(isSameCall || call.args.pieces.length > 1);
  }

  private isRestOfName({ name: start, args }: PartialCall, more: string): boolean {
    const name = more.startsWith(start) ? more : start + more;
    return !args.text && this.toolNames.some((tool) => tool.startsWith(name));
  }

  private begin({ index, id }: Fragment, latest: PartialCall | undefined): PartialCall {
    const mayRepeat = latest !== undefined && (id === undefined || latest.ids.has(id));
    const call = { index, ids: new Set<string>(), name: '', args: new Arguments(), fields: {}, mayRepeat };
    if (this.calls.push(call) > MOST_BEGINNINGS) throw replyTooLong();
    return call;
  }
}

function fragmentOf(delta: Fields): Fragment {
  const { name, arguments: args } = isFields(delta.function) ? delta.function : delta;
  return {
    index: typeof delta.index === 'number' ? delta.index : undefined,
    id: String(delta.id ?? '').trim() || undefined,
    name: typeof name === 'string' ? name.trim() : '',
    args: typeof args === 'string' ? args : args == null ? '' : JSON.stringify(args),
  };
}

/** Whether what was taken for a new call is the rest of the one before, as when each fragment has a new index or id. */
function continues(before: PartialCall, call: PartialCall): boolean {
  if (call.name && before.name && call.name !== before.name) return false;
  const [earlier, { text, isClosed }] = [before.args, call.args];
  if (!text) return call.mayRepeat || !call.name || !before.name || (earlier.text !== '' && !earlier.isClosed);
  if (earlier.isClosed) return false;
  if (!call.name || !opensArguments(text)) return true;
  // Arguments that are whole on their own are a call's, and the one before was cut off, unless it awaits a value.
  const isWhole = isClosed && /^\s*\{\s*(\}\s*$|"\w+"\s*:)/.test(text);
  if (earlier.text) return !isWhole || /[:,[]\s*$/.test(earlier.pieces.at(-1) ?? '');
  const [[id], [ownId]] = [before.ids, call.ids];
  return before.index === call.index || !id || !ownId || id === ownId;
}

function isEmpty(args: string): boolean {
  return /^\s*(\{\s*\}\s*)?$/.test(args);
}

function opensArguments(text: string): boolean {
  return /^\s*\{/.test(text);
}

function isSameValue(one: string, other: string): boolean {
  const [first, second] = [one, other].map((text) => JSON.stringify(parseJson(text) ?? text));
  return first === second;
}
