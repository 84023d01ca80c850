// V8 counts ranges of text, with the comments and types in them. This finds the lines that hold code.
import type { ParserPlugin } from '@babel/parser';

interface SyntaxNode {
  type: string;
  loc: { start: { line: number } };
  declare?: boolean;
  [field: string]: unknown;
}

const RUNS = /(Statement|Expression|Literal)$|^(Variable|Function|Class)Declaration$|^(JSXElement|ObjectProperty)$/;
const ONLY_BRACKETS = /^(BlockStatement|EmptyStatement|ObjectExpression|ArrayExpression)$/;
/** Imports, and TypeScript's nodes other than those that hold code. */
const NEVER_RUNS = /^ImportDeclaration|^TS(?!(As|Satisfies|NonNull)Expression|TypeAssertion|Module(Block|Declaration))/;

export function isJavaScript(file: string): boolean {
  return /\.[cm]?[jt]sx?$/.test(file);
}

/** The lines on which a statement or an expression begins. Undefined if the file cannot be parsed. */
export async function executableLines(file: string, source: string): Promise<Set<number> | undefined> {
  if (/\.d\.[cm]?ts$/.test(file)) return new Set();
  const { parse } = await import('@babel/parser');
  const plugins: ParserPlugin[] = ['decorators-legacy'];
  if (/tsx?$/.test(file)) plugins.push('typescript');
  if (!file.endsWith('ts')) plugins.push('jsx');
  let pending: unknown[];
  try {
    pending = [
      parse(source, { sourceType: 'unambiguous', errorRecovery: true, attachComment: false, plugins }).program,
    ];
  } catch {
    return undefined;
  }
  const lines = new Set<number>();
  while (pending.length > 0) {
    const node = pending.pop() as SyntaxNode | null | undefined;
    if (typeof node?.type !== 'string' || node.declare || NEVER_RUNS.test(node.type)) continue;
    if (RUNS.test(node.type) && !ONLY_BRACKETS.test(node.type)) lines.add(node.loc.start.line);
    for (const child of Object.values(node).flat()) pending.push(child);
  }
  return lines;
}
