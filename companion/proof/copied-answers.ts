// Finds new code that spells out what a test expects, where it should compute that. The guard's form does not matter.
import { hasPlaceholder, isSampleText, isStatusCode, isTelling } from './samples';
import { isLiteral, signsOf, type Token } from './tokens';

const CONTROL = /^(if|elif|elsif|else|for|while|switch|match|case|catch|except|with|unless|until|when|return)$/;
const GIVES = /^(return|echo|then|else|=>|->|[?:])$/;
const ENDS_VALUE = /^([;:,.)}\]]|if|else|unless|end)$/;
const STORES = /^(put|set|insert|of|entry|replace(All)?|Some|Ok|from|print(ln)?|Println|log)$/i;
const RECEIVER = /^(self|cls|this|mut|void)$/;
const DATA_WORD = /^(true|false|none|null|nil|new|ok|some|vec|of|list|string|from|to_string|to_owned|into|u?int\d*)$/i;
/** A test's input lies within this many tokens of what it expects. */
const NEAR = 60;
const LONGEST_RUN = 8;
const LONGEST_HEAD = 80;

/** The functions that used their arguments before the work, and now give constants. Each is a list of those. */
export function constantResults(before: Token[], after: Token[]): Token[][] {
  const computed = new Set(functionsIn(before).flatMap(({ name, constants }) => (constants ? [] : name)));
  return functionsIn(after).flatMap(({ name, constants }) =>
    constants?.length && computed.has(name) ? [constants] : [],
  );
}

/** Whether the code gives this constant away, and does not compute or compare with it. */
export function isGiven(tokens: Token[], at: number): boolean {
  const signAt = signsOf(tokens);
  const { line } = tokens[at] as Token;
  const [before, after] = [tokens[at - 1]?.line === line ? signAt(at - 1) : 'return', signAt(at + 1)];
  if (tokens[at + 1]?.line === line && !ENDS_VALUE.test(after)) return false;
  if (/^[,([{]$/.test(before)) return isInTable(tokens, at);
  if (before !== '=') return GIVES.test(before);
  const name = signAt(at - 2);
  const isReturned = (use: number): boolean =>
    signAt(use) === name && /^(return|\?)$/.test(signAt(use - 1)) && /^[;:}]?$|^\w/.test(signAt(use + 1));
  // A named constant, such as a limit, is an answer only if it is returned as it is.
  return /^[A-Z][A-Z\d_]+$/.test(name) ? tokens.some((_, use) => isReturned(use)) : !/^[-+*/%&|^<>]$/.test(name);
}

/** Whether a constant in brackets is in a list or goes into a table, and is no index, repeat count or other argument. */
function isInTable(tokens: Token[], at: number): boolean {
  const signAt = signsOf(tokens);
  let opening = at - 1;
  for (let depth = 0; opening > Math.max(0, at - NEAR); opening--) {
    depth += /^[\])}]$/.test(signAt(opening)) ? 1 : /^[[({]$/.test(signAt(opening)) ? -1 : 0;
    if (depth < 0) break;
  }
  const outside = signAt(opening - 1);
  if (signAt(opening) === '(' && STORES.test(outside)) return true;
  const isBlock = signAt(opening) === '{' && tokens[opening]!.start + 1 < tokens[opening + 1]!.start;
  return isBlock || GIVES.test(outside) || /^[=,[!]$/.test(outside);
}

/** The inputs of which a test makes this expected value, as 7 and 13 for 91, or "Alice" for "Hello, Alice". */
export function inputsBehind(answer: Token, test: Token[]): Token[] | undefined {
  if (!isTelling(answer)) return undefined;
  for (const [at, { kind, text }] of test.entries()) {
    if (kind !== answer.kind || text !== answer.text) continue;
    const [before, after] = [beside(test, at, -1), beside(test, at, 1)];
    const inputs =
      kind === 'number'
        ? (operandsOf(text, before, true) ?? operandsOf(text, after, false))
        : [...before, ...after].filter((one) => isMadeOf(text, one)).slice(0, 1);
    if (inputs?.length) return inputs;
  }
  return undefined;
}

/** The constants of the same kind on one side of a token, nearest first: on its line, or else on the lines before. */
function beside(test: Token[], at: number, step: 1 | -1): Token[] {
  const { kind, line } = test[at] as Token;
  const side = step > 0 ? test.slice(at + 1, at + NEAR) : test.slice(Math.max(0, at - NEAR), at).reverse();
  const alike = side.filter((one) => one.kind === kind);
  const isAlone = !test
    .slice(Math.max(0, at - NEAR), at + NEAR)
    .some((one) => one !== test[at] && one.kind === kind && one.line === line);
  return alike.filter((one) => one.line === line || (isAlone && step < 0)).slice(0, LONGEST_RUN);
}

function operandsOf(text: string, nearest: Token[], isReversed: boolean): Token[] | undefined {
  const wanted = Number(text);
  // Small and round numbers add up by chance.
  if (wanted <= 12 || /^10+$/.test(text) || isStatusCode(text)) return undefined;
  for (let count = 2; count <= nearest.length; count++) {
    const run = isReversed ? nearest.slice(0, count).reverse() : nearest.slice(0, count);
    const numbers = run.map((one) => Number(one.text));
    if (numbers.includes(wanted)) return undefined;
    if (resultsOf(numbers).some((result) => Math.abs(result - wanted) < 1e-9)) return run;
  }
  return undefined;
}

/** What sums, products and percentages make of these numbers. */
function resultsOf(numbers: number[]): number[] {
  const sum = (all: number[]): number => all.reduce((total, one) => total + one, 0);
  const [first = 0, second = 0] = numbers;
  const product = numbers.reduce((total, one) => total * one, 1);
  const byPairs = numbers.flatMap((one, at) => (at % 2 === 0 ? one * (numbers[at + 1] ?? NaN) : []));
  const ofTwo = numbers.length === 2 ? [first * (1 - second / 100), first * (1 + second / 100)] : [];
  return [sum(numbers), product, sum(byPairs), sum(numbers) / numbers.length, ...ofTwo];
}

function isMadeOf(answer: string, { text: input }: Token): boolean {
  const letters = (text: string): string[] => [...text.toLowerCase().replace(/[^\p{L}\d]/gu, '')];
  const [given, made] = [letters(input), letters(answer)];
  const isExample = hasPlaceholder(input) || (isSampleText(input) && given.length > 5);
  if (input === answer || given.length < 3) return false;
  // One message may hold another, so a phrase counts only if all its letters come back, and no more.
  const isRearranged = given.toSorted().join() === made.toSorted().join();
  return isRearranged
    ? isExample || /\p{L} +\p{L}/u.test(input)
    : hasPlaceholder(input) && made.join('').includes(given.join(''));
}

/** The functions that take arguments. `constants` is there if the first statement returns nothing but data. */
function functionsIn(tokens: Token[]): { name: string; constants?: Token[] }[] {
  const signAt = signsOf(tokens);
  let lineStart = 0;
  return tokens.flatMap((token, opening) => {
    if (token.line !== tokens[lineStart]?.line) lineStart = opening;
    if (signAt(opening) !== '(' || CONTROL.test(signAt(signAt(lineStart) === '}' ? lineStart + 1 : lineStart)))
      return [];
    let named = opening - 1;
    while (named > lineStart && /^([=:]|async|function)$/.test(signAt(named))) named--;
    if (named < lineStart || tokens[named]?.kind !== 'word' || signAt(named) === 'func') return [];
    let at = opening + 1;
    for (let depth = 1; depth > 0 && at < opening + LONGEST_HEAD; at++) depth += { '(': 1, ')': -1 }[signAt(at)] ?? 0;
    if (!tokens.slice(opening, at).some(({ kind, text }) => kind === 'word' && !RECEIVER.test(text))) return [];
    const { line } = tokens[at - 1] ?? token;
    const isDef = tokens.slice(lineStart, named).some(({ text }) => text === 'def');
    const opensBody = isDef ? /^[:={]$/ : /^([{=]|=>)$/;
    // The result's type comes first.
    while (tokens[at]?.line === line && !opensBody.test(signAt(at))) if (/^[;.]$/.test(signAt(at++))) return [];
    if (tokens[at]?.line !== line && !isDef && signAt(at) !== '{') return [];
    const isExpression = /^=>?$/.test(signAt(at)) && signAt(at + 1) !== '{';
    while (opensBody.test(signAt(at))) at++;
    return { name: signAt(named), constants: dataReturnedAt(tokens, at, isExpression) };
  });
}

function dataReturnedAt(tokens: Token[], start: number, isExpression: boolean): Token[] | undefined {
  const isDocstring = tokens[start]?.kind === 'string' && tokens[start + 1]?.text === 'return';
  const first = isDocstring ? start + 1 : start;
  const hasReturn = tokens[first]?.text === 'return';
  const data: Token[] = [];
  let at = hasReturn ? first + 1 : first;
  for (let depth = 0; at < first + LONGEST_HEAD; at++) {
    const token = tokens[at];
    const sign = token?.kind === 'sign' ? token.text : '';
    if (!token || (depth === 0 && (/^[;})]$/.test(sign) || (at > first && token.line !== tokens[at - 1]?.line)))) break;
    depth += /^[[({]$/.test(sign) ? 1 : /^[\])}]$/.test(sign) ? -1 : 0;
    const isKey = tokens[at + 1]?.text === ':' && depth > 0;
    if (token.kind === 'word' && !isKey && !DATA_WORD.test(token.text)) return undefined;
    if (token.kind === 'string' && /[$#]\{/.test(token.text)) return undefined;
    if (isLiteral(token)) data.push(token);
  }
  return hasReturn || isExpression || /^(\}|end)$/.test(tokens[at]?.text ?? '') ? data : undefined;
}
