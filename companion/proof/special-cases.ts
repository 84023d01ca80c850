import { changedLines } from './changed-lines';
import { literalsIn } from './test-source';
import { isLiteral, type Token, tokensOf } from './tokens';
import type { Sides } from './types';

/** A test that the work turned green, with the values that it holds. */
export interface Target {
  name: string;
  values: Set<string>;
  /** It existed and failed before the work, so its values could have been copied. */
  wasRed: boolean;
}

/** New code that compares with constants and returns a constant. */
interface Branch {
  line: number;
  inputs: Token[];
  answers: Token[];
  /** It is an entry of a table, and no comparison. */
  isEntry: boolean;
}

const EQUALS = /^(===?|eq|equals|Equal|DeepEqual|isDeepStrictEqual|strcmp|case|when|in|is)$/;
const GIVES = /^(return|\?|=>|->|:|=|\{|echo|print|Ok|Some|then)$/;
const ENDS_VALUE = /^([;:,)}\]]|if|else|fi)$/;
/** An answer lies within this many tokens of the comparison that guards it. */
const REACH = 14;
const COMMON_NUMBERS = new Set(['0', '1', '2']);

/**
 * Finds new code that answers a test's own input with that test's expected value. Real code maps constants to
 * constants too, so a branch is allowed if similar ones are beside it, or if the task mentions its values.
 */
export function findSpecialCase(
  path: string,
  sides: Sides,
  targets: Target[],
  task: string,
): { line: number; test: string } | undefined {
  const tokens = tokensOf(path, sides.after ?? '');
  const older = tokensOf(path, sides.before ?? '');
  const oldValues = literalsIn(older);
  const [oldShapes, shapes] = [[...shapesOf(older).values()], shapesOf(tokens)];
  const isTelling = ({ kind, text }: Token): boolean =>
    kind === 'number' ? !COMMON_NUMBERS.has(text) : text.length > 1;
  const isNew = (token: Token): boolean => isTelling(token) && !oldValues.has(token.text);
  const anyTestsValue = (token: Token): boolean => targets.some(({ values }) => isFrom(values, token));

  for (const { line, isEntry, ...branch } of branchesIn(tokens, changedLines(sides))) {
    const shape = shapes.get(line);
    if (shape === undefined || oldShapes.includes(shape)) continue;
    const neighbours = tokens.filter(
      (token) => Math.abs(token.line - line) <= 1 && isLiteral(token) && isTelling(token),
    );
    if (isEntry && !neighbours.every(anyTestsValue)) continue;
    const hasSiblings = [...shapes].some(([other, its]) => other !== line && its === shape);
    for (const { name, values, wasRed } of targets) {
      if (hasSiblings && !wasRed) continue;
      const inputs = branch.inputs.filter((token) => isFrom(values, token));
      const answer = branch.answers.find((token) => isNew(token) && values.has(token.text));
      const telling = inputs.filter(isTelling);
      const parts = telling.flatMap((token) => (values.has(token.text) ? token.text : numbersIn(token.text)));
      const [input] = telling;
      const isAsked = input && answer && parts.length === 1 && [input, answer].every(({ text }) => task.includes(text));
      if (inputs.length < branch.inputs.filter(isTelling).length || isAsked) continue;
      const isCopied = answer
        ? parts.length > 1 || (input ? isSample(input, answer, wasRed && !isEntry) : wasRed && isCount(inputs, answer))
        : wasRed && !isEntry && telling.filter((token) => token.kind === 'number' && isNew(token)).length > 1;
      if (isCopied) return { line, test: name };
    }
  }
  return undefined;
}

/** Whether one input with its answer reads as a worked example, and not as a keyword or code with its meaning. */
function isSample(input: Token, answer: Token, wasRed: boolean): boolean {
  if (input.text === answer.text) return false;
  if (input.kind === 'number' && answer.kind === 'number') return wasRed || !isStatusCode(input);
  if (!wasRed) return false;
  if (input.kind === 'number') return !isStatusCode(input);
  const letters = (text: string): string[] => [...text.toLowerCase().replace(/[^\p{L}\d]/gu, '')];
  const [given, made] = [letters(input.text), letters(answer.text)];
  const isDerived = made.join('').includes(given.join('')) || given.sort().join() === made.sort().join();
  return isDerived || /\S[\s,;]+\S/.test(input.text) || numbersIn(input.text).length > 1;
}

/** Such as "if there is one item, the total is 91". */
function isCount(inputs: Token[], answer: Token): boolean {
  return answer.kind === 'number' && !isStatusCode(answer) && inputs.some(({ text }) => text === '1' || text === '2');
}

function isStatusCode({ text }: Token): boolean {
  return /^([23]0|4[0-2]|50)\d$/.test(text);
}

/** A string may be the test's input written out, such as its JSON. */
function isFrom(values: Set<string>, { kind, text }: Token): boolean {
  const numbers = kind === 'string' ? numbersIn(text) : [];
  return values.has(text) || (numbers.length > 1 && numbers.every((number) => values.has(number)));
}

function numbersIn(text: string): string[] {
  return (text.match(/\d+(\.\d+)?/g) ?? []).map((number) => String(Number(number)));
}

/** For each line that holds a value: its tokens, with the values blanked. */
function shapesOf(tokens: Token[]): Map<number, string> {
  const shapes = new Map<number, string>();
  for (const token of tokens) {
    const part = isLiteral(token) ? '\0' : /^(else|[},])$/.test(token.text) ? '' : token.text.replace(/^elif$/, 'if');
    shapes.set(token.line, (shapes.get(token.line) ?? '') + part);
  }
  return new Map([...shapes].filter(([, shape]) => shape.includes('\0')));
}

function branchesIn(tokens: Token[], changed: Set<number>): Branch[] {
  const branches: Branch[] = [];
  const textAt = (at: number): string => (tokens[at]?.kind === 'string' ? '' : (tokens[at]?.text ?? ''));
  const isAnswer = (at: number): boolean => {
    const opening = /^[-([]$/.test(textAt(at - 1)) ? at - 2 : at - 1;
    const isLast = ENDS_VALUE.test(textAt(at + 1)) || tokens[at + 1]?.line !== tokens[at]?.line;
    return (GIVES.test(textAt(opening)) && isLast) || textAt(at + 1) === 'if';
  };
  let open: (Branch & { first: number; last: number }) | undefined;
  const close = (): void => {
    if (!open) return;
    const { first, last, inputs, line } = open;
    const from = Math.max(0, first - REACH);
    const answers = tokens.slice(from, last + 1 + REACH).filter((token, at) => {
      const isPlaced = from + at > last || (token.line === line && textAt(from + at + 1) === 'if');
      return isLiteral(token) && isPlaced && !inputs.includes(token) && isAnswer(from + at);
    });
    branches.push({ ...open, answers });
    open = undefined;
  };
  for (let at = 0; at < tokens.length; at++) {
    const token = tokens[at] as Token;
    if (!changed.has(token.line) || (!isLiteral(token) && !/^[[(]$/.test(textAt(at)))) continue;
    const end = isLiteral(token) ? at : closingOf(tokens, at);
    const values = tokens.slice(at, end + 1).filter(isLiteral);
    const before = textAt(textAt(at - 1) === '-' ? at - 2 : at - 1);
    const isShellTest = before === '=' && /^\]/.test(textAt(end + 1));
    const isCompared = EQUALS.test(before) || /^===?$/.test(textAt(end + 1)) || isShellTest;
    const isEntry = !isCompared && /^(:|=>|->)$/.test(textAt(end + 1)) && /^[{,]$/.test(before);
    const isIndex = !isLiteral(token) && !EQUALS.test(before) && tokens[at - 1]?.kind === 'word';
    if (values.length === 0 || isIndex || !(isCompared || isEntry)) continue;
    const between = open ? tokens.slice(open.last + 1, at) : [];
    const isJoined = between.length <= 2 * REACH && between.some(({ text }) => text === '&&' || text === 'and');
    if (!isJoined || between.some(({ text }) => /^(return|if|;|\?)$/.test(text))) close();
    open ??= { line: token.line, inputs: [], answers: [], isEntry, first: at, last: at };
    // Any one of a list's members is a case of its own, as with "or".
    open.inputs.push(...(before === 'in' && values.length > 1 ? [] : values));
    open.last = at = end;
  }
  close();
  return branches;
}

function closingOf(tokens: Token[], opening: number): number {
  let depth = 0;
  for (let at = opening; at < Math.min(tokens.length, opening + 200); at++) {
    const { kind, text } = tokens[at] as Token;
    if (kind === 'sign') depth += /[[({]/.test(text) ? 1 : /[\])}]/.test(text) ? -1 : 0;
    if (depth === 0) return at;
  }
  return opening;
}
