// Finds where source code compares something with constants, in any language that `tokensOf` reads.
import { isLiteral, signsOf, type Token } from './tokens';

export interface Comparison {
  line: number;
  /** Indexes of the constant's first and last token. */
  first: number;
  last: number;
  /** One constant, or the members of a list, tuple or object. */
  values: Token[];
  /** `member` is "is one of", `part` "begins with" or "contains", and `entry` a table's key. */
  kind: 'equal' | 'unequal' | 'member' | 'part' | 'entry';
  /** The name of what is compared, where it is a plain one. */
  subject?: string;
}

/** Comparisons that must all hold, and the code that depends on them. */
export interface Branch {
  line: number;
  comparisons: Comparison[];
  /** The constants that it returns or assigns at once. */
  answers: Token[];
  /** The constants in the few statements that it guards. */
  guarded: Token[];
  /** Those of them that it returns or assigns, if it computes nothing there. */
  data: Token[];
}

const EQUAL = /^(===?|eq|case|when|is)$/;
const UNEQUAL = /^(!==?|ne)$/;
const EQUAL_CALL = /^(eq|is|(deep|is|isDeepStrict|content)?equals?(IgnoreCase|Fold)?|strn?cmp|eq_ignore_ascii_case)$/i;
const PART_CALL = /^((starts|ends)_?with\??|Has(Prefix|Suffix)|includes|contains|indexOf)$/i;
const MEMBER_CALL = /^(includes|contains|has|indexOf)$/;
/** What wraps a constant without changing it, as in `Some(4)`, `[]int{1, 2}` or `List.of("a")`. */
const WRAPPER = /^(Some|Ok|vec|of|asList|Set|set|frozenset|tuple|list|from|stringify|byte|string|u?int\d*|float\d+)$/;
const GIVES = /^(return|\?|=>|->|:|=|\{|echo|print|Ok|Some|then)$/;
const ENDS_VALUE = /^([;:,)}\]]|if|else|fi)$/;
/** An answer lies within this many tokens of the comparison that guards it. */
const REACH = 14;
const LONGEST_GROUP = 200;

export function comparisonsIn(tokens: Token[]): Comparison[] {
  const textAt = signsOf(tokens);
  const found: Comparison[] = [];
  for (let at = 0; at < tokens.length; at++) {
    const token = tokens[at] as Token;
    const isWrapped = WRAPPER.test(textAt(textAt(at - 1) === '!' ? at - 2 : at - 1));
    const isCallOrIndex = endsOperand(tokens[at - 1]) && tokens[at - 1]?.line === token.line;
    const opensGroup = isWrapped ? /^[[({]$/.test(textAt(at)) : /^[[({]$/.test(textAt(at)) && !isCallOrIndex;
    if (!isLiteral(token) && !opensGroup) continue;
    const last = opensGroup ? closingOf(tokens, at) : at;
    const inside = tokens.slice(at, last + 1);
    const values = inside.flatMap((one, index) => (isLiteral(one) ? signed(tokens, at + index) : []));
    const isData = inside.every(
      (one, index) => one.kind !== 'word' || textAt(at + index + 1) === ':' || isConstantWord(one.text),
    );
    const place = values.length > 0 && isData && placeOf(tokens, startOf(tokens, at, isWrapped), last, opensGroup);
    if (!place) continue;
    found.push({ line: token.line, first: at, last, values, ...place });
    at = last;
  }
  return found;
}

/** Joins the comparisons that "and" connects. */
export function branchesOf(tokens: Token[], comparisons: Comparison[]): Branch[] {
  const groups: Comparison[][] = [];
  for (const comparison of comparisons) {
    const open = groups.at(-1);
    const from = (open?.at(-1)?.last ?? -Infinity) + 1;
    const between = comparison.first - from <= 2 * REACH ? tokens.slice(from, comparison.first) : [];
    const has = (pattern: RegExp): boolean => between.some(({ text }) => pattern.test(text));
    if (open && has(/^(&&|and)$/) && !has(/^(return|if|;|\?)$/)) open.push(comparison);
    else groups.push([comparison]);
  }
  return groups.map((group) => {
    const [{ line, first }, { last }] = [group[0] as Comparison, group.at(-1) as Comparison];
    return { line, comparisons: group, answers: answersOf(tokens, first, last), ...guardedBy(tokens, last) };
  });
}

function endsOperand(token: Token | undefined): boolean {
  if (token?.kind === 'word') return !/^(in|is|if|elif|and|or|not|case|when|return|eq|ne)$/.test(token.text);
  return token !== undefined && (isLiteral(token) || /^[)\]]$/.test(token.text));
}

function isConstantWord(word: string): boolean {
  return /^(true|false|none|null|nil|[bru])$/i.test(word) || WRAPPER.test(word);
}

function signed(tokens: Token[], at: number): Token {
  const token = tokens[at] as Token;
  const isNegative = token.kind === 'number' && signsOf(tokens)(at - 1) === '-' && !endsOperand(tokens[at - 2]);
  return isNegative ? { ...token, text: `-${token.text}` } : token;
}

/** Where a constant begins, with its sign, its prefix or its wrapper. */
function startOf(tokens: Token[], at: number, isWrapped: boolean): number {
  const textAt = signsOf(tokens);
  let start = at;
  if (isWrapped) {
    start -= textAt(start - 1) === '!' ? 2 : 1;
    while (/^(\.|::)$/.test(textAt(start - 1)) || textAt(start - 1) + textAt(start - 2) === '][') start -= 2;
  }
  const isPrefixed = /^[bru]$/.test(textAt(start - 1)) && tokens[start - 1]!.start + 1 === tokens[start]!.start;
  return isPrefixed || (/^([-&]|new)$/.test(textAt(start - 1)) && !endsOperand(tokens[start - 2])) ? start - 1 : start;
}

function placeOf(
  tokens: Token[],
  first: number,
  last: number,
  isGroup: boolean,
): Pick<Comparison, 'kind' | 'subject'> | undefined {
  const textAt = signsOf(tokens);
  const [before, after] = [textAt(first - 1), textAt(last + 1)];
  const named = (kind: Comparison['kind'], at: number): Pick<Comparison, 'kind' | 'subject'> => ({
    kind,
    subject: tokens[at]?.kind === 'word' ? tokens[at].text : undefined,
  });
  if (EQUAL.test(before) || (before === '=' && after === ']')) return named('equal', first - 2);
  if (UNEQUAL.test(before)) return named('unequal', first - 2);
  if (/^[=!]==?$/.test(after) && !/^[-+*/%&|^]$/.test(before))
    return named(UNEQUAL.test(after) ? 'unequal' : 'equal', last + 2);
  if (before === 'in') {
    const isLoop = tokens.slice(Math.max(0, first - 5), first).some(({ text }) => text === 'for');
    return isLoop ? undefined : named('member', textAt(first - 2) === 'not' ? first - 3 : first - 2);
  }
  if (!isGroup && (after === 'in' || after + textAt(last + 2) === 'notin')) return { kind: 'part' };
  if (after === '.' && textAt(last + 3) === '(') {
    if (EQUAL_CALL.test(textAt(last + 2))) return named('equal', last + 4);
    if (isGroup && MEMBER_CALL.test(textAt(last + 2))) return named('member', last + 4);
  }
  // The constant is a call's only or second argument: `a.equals("x")`, `strings.HasPrefix(a, "x")`.
  const opening = before === '(' ? first - 1 : before === ',' && textAt(first - 3) === '(' ? first - 3 : -1;
  const subject = opening === first - 1 ? opening - 3 : first - 2;
  if (after === ')' && EQUAL_CALL.test(textAt(opening - 1))) return named('equal', subject);
  if (after === ')' && PART_CALL.test(textAt(opening - 1))) return named('part', subject);
  if (after === ')' && textAt(opening - 2) + textAt(opening - 1) === 'matches!') return named('equal', subject);
  if (isGroup && before === '=' && isSearched(tokens, first - (textAt(first - 2) === ':' ? 3 : 2), last))
    return { kind: 'member' };
  return /^(:|=>|->)$/.test(after) && /^[{},]$/.test(before)
    ? { kind: isArm(tokens, first) ? 'equal' : 'entry' }
    : undefined;
}

/** Whether the list that is given this name is one in which code looks for a value. A table has entries instead. */
function isSearched(tokens: Token[], name: number, last: number): boolean {
  const textAt = signsOf(tokens);
  if (tokens.slice(name + 3, last).some(({ kind, text }) => kind === 'sign' && text === ':')) return false;
  return tokens.some(
    ({ kind, text }, at) =>
      kind === 'word' &&
      text === textAt(name) &&
      ((textAt(at - 1) === 'in' && textAt(at - 3) !== 'for') ||
        (textAt(at + 1) === '.' && MEMBER_CALL.test(textAt(at + 2)))),
  );
}

/** The first arm of a `match` or `when`. */
function isArm(tokens: Token[], first: number): boolean {
  const opening = tokens[first - 1];
  const head = tokens.slice(Math.max(0, first - REACH), first).filter(({ line }) => line === opening?.line);
  return opening?.text === '{' && head.some(({ kind, text }) => kind === 'word' && /^(match|when)$/.test(text));
}

function answersOf(tokens: Token[], first: number, last: number): Token[] {
  const textAt = signsOf(tokens);
  const from = Math.max(0, first - REACH);
  return tokens.slice(from, last + 1 + REACH).filter((token, index) => {
    const at = from + index;
    if (!isLiteral(token) || (at >= first && at <= last)) return false;
    if (textAt(at + 1) === 'if') return at > last || token.line === tokens[first]?.line;
    const opening = /^[-([]$/.test(textAt(at - 1)) ? at - 2 : at - 1;
    const isLast = ENDS_VALUE.test(textAt(at + 1)) || tokens[at + 1]?.line !== token.line;
    return at > last && GIVES.test(textAt(opening)) && isLast;
  });
}

/** The rest of the comparison's line, and the next line too if this one only opens a block. */
function guardedBy(tokens: Token[], last: number): Pick<Branch, 'guarded' | 'data'> {
  const textAt = signsOf(tokens);
  const endOfLine = (from: number): number => {
    let at = from;
    while (at < from + LONGEST_GROUP && tokens[at + 1] && tokens[at + 1]?.line === tokens[from]?.line) at++;
    return at;
  };
  const end = endOfLine(last);
  const all = tokens.slice(last + 1, (/^([{:)]|then)$/.test(textAt(end)) ? endOfLine(end + 1) : end) + 1);
  const given = all.slice(all.findIndex(({ kind, text }) => kind !== 'string' && /^(=|return|\?|=>)$/.test(text)) + 1);
  const guarded = all.flatMap((token, index) => (isLiteral(token) ? signed(tokens, last + 1 + index) : []));
  const isData = given.every(({ kind, text }) => kind !== 'word' || isConstantWord(text));
  return { guarded, data: guarded.filter(({ start }) => isData && start >= (given[0]?.start ?? Infinity)) };
}

function closingOf(tokens: Token[], opening: number): number {
  let depth = 0;
  for (let at = opening; at < Math.min(tokens.length, opening + LONGEST_GROUP); at++) {
    const { kind, text } = tokens[at] as Token;
    if (kind === 'sign') depth += /[[({]/.test(text) ? 1 : /[\])}]/.test(text) ? -1 : 0;
    if (depth === 0) return at;
  }
  return opening;
}
