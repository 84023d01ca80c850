import { posix } from 'node:path';

/** A piece of source text. One scanner serves every language, so it is right for ordinary code and no more. */
export interface Token {
  kind: 'word' | 'number' | 'string' | 'sign';
  /** A string's text is without its quotes, and a number's is in one spelling. */
  text: string;
  /** From 1. */
  line: number;
  start: number;
}

const SLASH_COMMENTS =
  /\.([cm]?[jt]sx?|go|rs|java|kts?|scala|groovy|swift|dart|cs|php|[ch](pp|xx|c|h)?|mm?|zig|sol|vue|svelte)$/;
const HASH_COMMENTS =
  /\.(pyi?|rb|p[lm]|t|(ba|z)?sh|bats|r|exs?|jl|tcl|nim|cr|ps1|awk|ya?ml|toml|mk)$|^(GNU)?[Mm]akefile$/;
const DASH_COMMENTS = /\.(lua|hs|elm|sql)$/;
const COMMENTS = { '--': '--.*', '//': String.raw`\/\/.*|\/\*[^]*?(?:\*\/|$(?![^]))`, '#': String.raw`(?<![$\w{])#.*` };
const LONG_STRINGS = String.raw`"""[^]*?"""|'''[^]*?'''|\x60(?:\\[^]|[^\x60\\])*\x60`;
const STRINGS = String.raw`"(?:\\[^]|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'`;
/** Rust's strings span lines, and its lone quote marks a lifetime. */
const RUST_STRINGS = String.raw`r#+"[^]*?"#+|r"[^"]*"|"(?:\\[^]|[^"\\])*"|'(?:\\.[^']{0,8}|[^'\\])'`;
const REST = String.raw`(0[xX][\da-fA-F_]+|0[bo][\d_]+|\d[\d_]*(?:\.\d+)?(?:[eE][-+]?\d+)?)\w*|([\p{L}_$][\p{L}\d_$]*)|[=!]==?|[<>]=|=>|->|&&|\|\||::|\S`;

/** What begins a line comment in this file. Undefined if it is in no language that is known here. */
export function commentMarkOf(path: string, text: string): keyof typeof COMMENTS | undefined {
  const name = posix.basename(path);
  if (SLASH_COMMENTS.test(name) || /^#!.*\b(node|deno|bun)\b/.test(text)) return '//';
  if (DASH_COMMENTS.test(name)) return '--';
  return HASH_COMMENTS.test(name) || text.startsWith('#!') ? '#' : undefined;
}

/** Comments and white space are left out. */
export function tokensOf(path: string, text: string): Token[] {
  const mark = commentMarkOf(path, text);
  const strings = path.endsWith('.rs') ? RUST_STRINGS : `${LONG_STRINGS}|${STRINGS}`;
  const pattern = new RegExp(`(${mark ? COMMENTS[mark] : '(?!)'})|(${strings})|${REST}`, 'gu');
  const tokens: Token[] = [];
  let line = 1;
  let lineEnd = text.indexOf('\n');
  for (const { 0: all, 1: comment, 2: string, 3: number, 4: word, index: start } of text.matchAll(pattern)) {
    for (; lineEnd >= 0 && lineEnd < start; line++) lineEnd = text.indexOf('\n', lineEnd + 1);
    if (comment !== undefined) continue;
    if (string) tokens.push({ kind: 'string', text: string.replace(/^(r#*)?["'`]+|["'`]+#*$/g, ''), line, start });
    else if (number) tokens.push({ kind: 'number', text: spellingOf(number.replaceAll('_', '')), line, start });
    else tokens.push({ kind: word ? 'word' : 'sign', text: all, line, start });
  }
  return tokens;
}

function spellingOf(number: string): string {
  return /^0[xbo]/i.test(number)
    ? `0x${BigInt(/^0(x[\da-f]+|b[01]+|o[0-7]+)/i.exec(number)?.[0] ?? 0).toString(16)}`
    : String(Number(number));
}

/** The text of a token that is no string, so that the string "in" is not taken for the keyword. */
export function signsOf(tokens: Token[]): (at: number) => string {
  return (at) => (tokens[at]?.kind === 'string' ? '' : (tokens[at]?.text ?? ''));
}

export function isLiteral({ kind }: Token): boolean {
  return kind === 'number' || kind === 'string';
}

/** Whether two texts differ in nothing but comments, quotes, layout and the punctuation that formatters move. */
export function hasSameTokens(path: string, one: string, other: string): boolean {
  const essence = (text: string): string =>
    tokensOf(path, text)
      .flatMap(({ kind, text }) => (kind === 'sign' && /[,;(){}]/.test(text) ? [] : text))
      .join('\0');
  return one === other || essence(one) === essence(other);
}
