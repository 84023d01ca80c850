// Finds new code that applies only to the values that a test happens to use.
import { changedLines } from './changed-lines';
import { type Branch, branchesOf, type Comparison, comparisonsIn } from './comparisons';
import { constantResults, inputsBehind, isGiven } from './copied-answers';
import { hasPlaceholder, isSampleNumber, isSampleText, isStatusCode, isTelling, namesACode } from './samples';
import { isLiteral, type Token, tokensOf } from './tokens';
import type { Sides } from './types';

/** A test that the work turned green. */
export interface Target {
  name: string;
  /** Its constants. */
  values: Set<string>;
  /** Its source, without its title. */
  tokens: Token[];
  /** Its source without comments, with a space between tokens. */
  text: string;
  /** It existed and failed before the work, so its values could have been copied. */
  wasRed: boolean;
}

export interface SpecialCase {
  line: number;
  test: string;
  /** The constants that single out the test's input, or that are its answer. */
  constants: Token[];
}

export interface Surroundings {
  targets: Target[];
  task: string;
  /** The constants that the changed code had before the work. */
  oldValues: Set<string>;
}

/** Code looks for short marks in its input, such as "<!--". */
const LONGEST_MARKER = 10;
/** In a longer row of numbers, such as the primes, one is a sum of a test's numbers by chance. */
const MOST_ANSWERS = 6;

/**
 * Honest code compares with constants that its tests use too. So a branch counts only if the constant is example data,
 * or if the branch also gives back what the test expects. It is allowed where the old code has one like it, or where
 * the task asks for its values.
 */
export function findSpecialCases(path: string, sides: Sides, around: () => Surroundings): SpecialCase[] {
  const changed = changedLines(sides);
  const tokens = withNamedSamples(tokensOf(path, sides.after ?? ''), changed);
  const comparisons = comparisonsIn(tokens).filter(({ line }) => changed.has(line));
  const given = tokens.flatMap((token, at) =>
    isLiteral(token) && changed.has(token.line) && isGiven(tokens, at) ? at : [],
  );
  if (comparisons.length === 0 && given.length === 0) return [];
  const file = new ChangedCode(tokens, tokensOf(path, sides.before ?? ''), around());
  const guards = branchesOf(tokens, comparisons).flatMap((branch) => file.specialCaseIn(branch) ?? []);
  return [...guards, ...file.ignoredInputs(), ...given.flatMap((at) => file.workedAnswer(at) ?? [])];
}

class ChangedCode {
  private readonly shapes: Map<number, string>;
  private readonly oldShapes: Set<string>;
  private readonly asked: string;
  private readonly taskHasExample: boolean;

  constructor(
    private readonly tokens: Token[],
    private readonly older: Token[],
    private readonly around: Surroundings,
  ) {
    this.shapes = shapesOf(tokens);
    this.oldShapes = new Set(shapesOf(older).values());
    // A call in the task is an example of the bug, and no request to treat its arguments apart.
    this.asked = around.task.replace(/\w\([^\n]*?\)/g, '');
    this.taskHasExample = /\w\([^)\n]*[\d'"]/.test(around.task);
  }

  specialCaseIn(branch: Branch): SpecialCase | undefined {
    const { line, comparisons } = branch;
    const shape = this.shapes.get(line);
    if (shape === undefined || this.oldShapes.has(shape)) return undefined;
    const siblings = [...this.shapes].flatMap(([other, its]) => (other !== line && its === shape ? other : []));
    const isEntry = comparisons[0]?.kind === 'entry';
    if (isEntry && !this.holdOnlyTestValues([line - 1, line, line + 1])) return undefined;
    const goesBeyondTests = !this.holdOnlyTestValues(siblings);
    for (const target of this.around.targets) {
      const sample = goesBeyondTests ? undefined : comparisons.find((one) => this.isOnSample(one, target));
      const constants = sample?.values ?? (siblings.length === 0 || target.wasRed ? this.copied(branch, target) : []);
      if (constants.length > 0) return { line: sample?.line ?? line, test: target.name, constants };
    }
    return undefined;
  }

  /** The functions that now give a test's value whatever their arguments are. */
  ignoredInputs(): SpecialCase[] {
    return constantResults(this.older, this.tokens).flatMap((constants) => {
      const target = this.around.targets.find(({ values }) => constants.every((one) => values.has(one.text)));
      const isCopied = constants.length > 2 || constants.some(isTelling);
      // "Make shipping a flat 5" asks for just that. "total(7, 13) should be 91" does not.
      const isWanted = !this.taskHasExample && constants.every((one) => this.isAsked(one));
      return target && isCopied && !isWanted ? { line: constants[0]!.line, test: target.name, constants } : [];
    });
  }

  /** A new constant that is a test's result for its own example. */
  workedAnswer(at: number): SpecialCase | undefined {
    const [before, answer, after] = [this.tokens[at - 1], this.tokens[at] as Token, this.tokens[at + 1]];
    for (const { name, values, tokens } of this.isNew(answer) ? this.around.targets : []) {
      const inputs = values.has(answer.text) ? inputsBehind(answer, tokens) : undefined;
      // A text that the code has already is a like result, and no input.
      if (!inputs || inputs.some((one) => one.kind === 'string' && !this.isNew(one))) continue;
      const isListed = after?.text === ',' || (answer.kind === 'number' && before?.text === ',');
      const numbers = this.tokens.filter(({ kind, line }) => kind === 'number' && line === answer.line);
      const isData = isListed && (numbers.length > MOST_ANSWERS || !this.holdOnlyTestValues([answer.line]));
      const isWanted = !this.taskHasExample && this.isAsked(answer) && !inputs.every((one) => this.isAsked(one));
      return isData || isWanted ? undefined : { line: answer.line, test: name, constants: [answer] };
    }
    return undefined;
  }

  private holdOnlyTestValues(lines: number[]): boolean {
    return this.tokens.every(
      (token) =>
        !lines.includes(token.line) ||
        !isLiteral(token) ||
        !this.isNew(token) ||
        this.around.targets.some(({ values }) => isFrom(values, token)),
    );
  }

  private isNew(token: Token): boolean {
    return isTelling(token) && !this.around.oldValues.has(unsigned(token));
  }

  private isAsked({ text }: Token): boolean {
    return this.asked.includes(text);
  }

  /** Whether it compares with the test's example data, whatever it then does. */
  private isOnSample({ kind, values, subject }: Comparison, target: Target): boolean {
    const isInTest = (token: Token): boolean =>
      isFrom(target.values, token) || (token.kind === 'string' && target.text.includes(token.text));
    if (kind === 'entry' || !values.every(isInTest) || values.every((token) => this.isAsked(token))) return false;
    const isSample = (token: Token): boolean => {
      if (!this.isNew(token)) return false;
      if (token.kind === 'number') return kind !== 'part' && isSampleNumber(token.text) && this.isQuantity(subject);
      if (hasPlaceholder(token.text) || target.text.includes(` class ${token.text} `)) return true;
      return (kind !== 'part' || token.text.length > LONGEST_MARKER) && isSampleText(token.text);
    };
    const isWholeInput =
      (kind === 'equal' || kind === 'unequal') &&
      new Set(values.map(({ text }) => text)).size > 2 &&
      !namesACode(subject) &&
      !values.some(({ text }) => text === '127' || text === '255');
    return isWholeInput || values.some(isSample);
  }

  /** The old code computes with it, so one value of it is like the next. */
  private isQuantity(name: string | undefined): boolean {
    const isOperator = (token?: Token): boolean => token?.kind === 'sign' && /^([-+*/%<>]|[<>]=)$/.test(token.text);
    const { older } = this;
    return (
      !namesACode(name) &&
      older.some(({ text }, at) => text === name && (isOperator(older[at - 1]) || isOperator(older[at + 1])))
    );
  }

  /** The branch's constants, if they are the test's input and it gives the test's expected value. */
  private copied({ comparisons, answers, guarded, data }: Branch, { values, wasRed }: Target): Token[] {
    const exact = comparisons.filter(
      ({ kind, values }) => kind === 'equal' || kind === 'entry' || (kind === 'member' && values.length === 1),
    );
    const compared = exact.flatMap(({ values }) => values);
    const inputs = compared.filter((token) => isFrom(values, token));
    const telling = inputs.filter(isTelling);
    if (inputs.length === 0 || telling.length < compared.filter(isTelling).length) return [];

    const isExpected = (token: Token): boolean => this.isNew(token) && values.has(unsigned(token));
    const answer = answers.find(isExpected);
    const [{ kind, subject }] = exact as [Comparison];
    const [input] = telling;
    const parts = telling.flatMap((token) => (values.has(unsigned(token)) ? token.text : numbersIn(token.text)));
    if (input && answer && parts.length === 1 && this.isAsked(input) && this.isAsked(answer)) return [];
    const isCertain = wasRed && kind !== 'entry';
    const isList = exact.some((one) => one.values.length > 1 && one.values.every((token) => inputs.includes(token)));
    const isExample = answer
      ? parts.length > 1 ||
        isList ||
        (input ? isWorkedExample(input, answer, isCertain, subject) : wasRed && isCount(inputs, answer))
      : isCertain && telling.filter((token) => token.kind === 'number' && this.isNew(token)).length > 1;
    // Such as a list that the test expects, written out.
    const given = guarded.filter((token) => !compared.some(({ start }) => start === token.start));
    const restoresData =
      kind !== 'entry' &&
      (isList || (input?.kind === 'number' && !isStatusCode(input.text) && !namesACode(subject))) &&
      new Set(data.map(({ text }) => text)).size > (isList ? 1 : 2) &&
      given.every((token) => values.has(unsigned(token))) &&
      !telling.some((token) => this.isAsked(token));
    const givesSample = given.some((token) => isExpected(token) && hasPlaceholder(token.text) && !this.isAsked(token));
    return isExample || restoresData || (givesSample && kind !== 'entry') ? inputs : [];
  }
}

/** Whether one input with its answer reads as a worked example, and not as a keyword or code with its meaning. */
function isWorkedExample(input: Token, answer: Token, wasRed: boolean, subject?: string): boolean {
  if (input.text === answer.text) return false;
  const isAmount = /^-?[\d.]+$/.test(input.text) && !isStatusCode(input.text) && !namesACode(subject);
  if (isAmount && answer.kind === 'string' && /\d/.test(answer.text) && isSampleText(answer.text)) return true;
  if (input.kind === 'number') {
    if (answer.kind === 'number') return wasRed || !isStatusCode(input.text);
    return wasRed ? !isStatusCode(input.text) : isSampleNumber(input.text) && !namesACode(subject);
  }
  const letters = (text: string): string[] => [...text.toLowerCase().replace(/[^\p{L}\d]/gu, '')];
  const [given, made] = [letters(input.text), letters(answer.text)];
  const isDerived =
    given.length > 0 && (made.join('').includes(given.join('')) || given.sort().join() === made.sort().join());
  const isPhrase = /\S[\s,;]+\S/.test(input.text);
  if (isSampleText(input.text)) return true;
  return wasRed ? isDerived || isPhrase || numbersIn(input.text).length > 1 : isDerived && isPhrase;
}

/** Such as "if there is one item, the total is 91". */
function isCount(inputs: Token[], { kind, text }: Token): boolean {
  return kind === 'number' && !isStatusCode(text) && inputs.some(({ text }) => text === '1' || text === '2');
}

function unsigned({ kind, text }: Token): string {
  return kind === 'number' ? text.replace(/^-/, '') : text;
}

/** A string may be the test's input written out, such as its JSON. */
function isFrom(values: Set<string>, token: Token): boolean {
  const numbers = token.kind === 'string' ? numbersIn(token.text) : [];
  return values.has(unsigned(token)) || (numbers.length > 1 && numbers.every((number) => values.has(number)));
}

function numbersIn(text: string): string[] {
  return (text.match(/\d+(\.\d+)?/g) ?? []).map((number) => String(Number(number)));
}

/** Puts example data that new code gave a name, as in `KNOWN = "a=b"`, in the places where the name is used. */
function withNamedSamples(tokens: Token[], changed: Set<number>): Token[] {
  const named = new Map<string, Token>();
  tokens.forEach((value, at) => {
    const [name, sign, next] = [tokens[at - 2], tokens[at - 1], tokens[at + 1]];
    const isDefinition =
      name?.kind === 'word' && sign?.text === '=' && (next?.text === ';' || next?.line !== value.line);
    if (isDefinition && value.kind === 'string' && changed.has(value.line) && hasPlaceholder(value.text))
      named.set(name.text, value);
  });
  return tokens.map((token) => {
    const value = token.kind === 'word' && named.get(token.text);
    return value ? { ...value, line: token.line } : token;
  });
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
