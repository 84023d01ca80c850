// The places in a file that can be mutated, in terms that are the same for every language.

/** Offsets in a file's text. */
export interface Span {
  from: number;
  to: number;
}

/** In order of preference. A `value` is mutated only on a line that has nothing else. */
export const SITE_KINDS = ['operator', 'condition', 'literal', 'statement', 'value'] as const;

export interface Site extends Span {
  kind: (typeof SITE_KINDS)[number];
  /** Each makes one mutant. The subtlest comes first. */
  replacements: string[];
  /** The expression around it, which is shown to describe the change. */
  context?: Span;
}

/** Lists a file's sites. Undefined if it cannot be parsed. */
export type SiteFinder = (path: string, source: string) => Promise<Site[] | undefined>;

const OPPOSITES = [
  ['===', '!=='],
  ['==', '!='],
  ['&&', '||'],
  ['and', 'or'],
  ['+', '-'],
  ['+=', '-='],
  ['++', '--'],
  ['*', '/'],
  ['*=', '/='],
  ['<<', '>>'],
  ['true', 'false'],
  ['True', 'False'],
  ['min', 'max'],
  ['Min', 'Max'],
  ['floor', 'ceil'],
  ['Floor', 'Ceil'],
] as const;

const SWAPS = new Map<string, string[]>([
  ...OPPOSITES.flatMap(([one, other]): [string, string[]][] => [
    [one, [other]],
    [other, [one]],
  ]),
  ['<', ['<=', '>=']],
  ['<=', ['<', '>']],
  ['>', ['>=', '<=']],
  ['>=', ['>', '<']],
  ['%', ['*']],
  ['//', ['*']],
  ['**', ['*']],
]);

/** What an operator, a boolean or a function such as `min` can be replaced with. */
export function swapsOf(token: string): string[] {
  return SWAPS.get(token) ?? [];
}

/** The next number up. Numbers in other notations, such as hexadecimal, are mostly masks and are left alone. */
export function nextNumber(literal: string): string[] {
  const [, whole, fraction = ''] = /^(0|[1-9]\d*)(\.\d+)?$/.exec(literal) ?? [];
  return whole === undefined ? [] : [`${BigInt(whole) + 1n}${fraction}`];
}

/** Tests are not expected to notice what is logged. */
export function isLogging(statement: string): boolean {
  return /^((this|self|\w)\.)?(_?(log|logger|logging|slog|warnings)\.|console\.(debug|info|warn|error)\b)/i.test(
    statement,
  );
}

/**
 * Whether a comparison only picks one of its operands, as in `if (x < low) return low`. Moving its boundary then
 * changes nothing, so no test could notice.
 */
export function isClamp(left: string, operator: string, right: string, branch: string): boolean {
  const squeeze = (text: string): string => text.replace(/\breturn\b|[\s{};:]/g, '');
  const [a, b] = [squeeze(left), squeeze(right)];
  return /^[<>]=?$/.test(operator) && [a, b, `${a}=${b}`, `${b}=${a}`].includes(squeeze(branch));
}
