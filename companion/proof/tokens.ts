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

const SLASH_COMMENTS = /\.([cm]?[jt]sx?|go|rs|java|kts?|scala|groovy|swift|dart|cs|php|[ch](pp|c|h)?|zig)$/;
const HASH_COMMENTS = /\.(pyi?|rb|p[lm]|t|(ba|z)?sh|bats|r|exs?|jl|tcl|ya?ml|toml|mk)$|^(GNU)?[Mm]akefile$/;
const COMMENTS = { '//': String.raw`\/\/.*|\/\*[^]*?(?:\*\/|$(?![^]))`, '#': String.raw`(?<![$\w{])#.*` };
const LONG_STRINGS = String.raw`"""[^]*?"""|'''[^]*?'''|\x60(?:\\[^]|[^\x60\\])*\x60`;
const STRINGS = String.raw`"(?:\\[^]|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'`;
/** Rust's strings span lines, and its lone quote marks a lifetime. */
const RUST_STRINGS = String.raw`r#+"[^]*?"#+|r"[^"]*"|"(?:\\[^]|[^"\\])*"|'(?:\\.[^']{0,8}|[^'\\])'`;
const REST = String.raw`(\d[\d_]*(?:\.\d+)?)\w*|([\p{L}_$][\p{L}\d_$]*)|[=!]==?|[<>]=|=>|->|&&|\|\||::|\S`;

/** What begins a line comment in this file. Undefined if it is in no language that is known here. */
export function commentMarkOf(path: string, text: string): '//' | '#' | undefined {
  const name = posix.basename(path);
  if (SLASH_COMMENTS.test(name) || /^#!.*\b(node|deno|bun)\b/.test(text)) return '//';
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
    else if (number) tokens.push({ kind: 'number', text: String(Number(number.replaceAll('_', ''))), line, start });
    else tokens.push({ kind: word ? 'word' : 'sign', text: all, line, start });
  }
  return tokens;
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
