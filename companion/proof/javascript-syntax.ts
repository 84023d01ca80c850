import type { ParserPlugin } from '@babel/parser';

export interface SyntaxNode {
  type: string;
  start: number;
  end: number;
  loc: { start: { line: number } };
  declare?: boolean;
  [field: string]: unknown;
}

/** Imports, and TypeScript's nodes other than those that hold code. */
const NEVER_RUNS = /^ImportDeclaration|^TS(?!(As|Satisfies|NonNull)Expression|TypeAssertion|Module(Block|Declaration))/;

/** TypeScript and JSX count too. */
export function isJavaScript(file: string): boolean {
  return /\.[cm]?[jt]sx?$/.test(file);
}

/** Undefined if the file cannot be parsed. */
export async function parseJavaScript(file: string, source: string): Promise<SyntaxNode | undefined> {
  const { parse } = await import('@babel/parser');
  const plugins: ParserPlugin[] = ['decorators-legacy'];
  if (/tsx?$/.test(file)) plugins.push('typescript');
  if (!file.endsWith('ts')) plugins.push('jsx');
  // A declaration file holds no code.
  const code = /\.d\.[cm]?ts$/.test(file) ? '' : source;
  try {
    const { program } = parse(code, { sourceType: 'unambiguous', errorRecovery: true, attachComment: false, plugins });
    return program as unknown as SyntaxNode;
  } catch {
    return undefined;
  }
}

/** The children that can run, which leaves out types and imports. */
export function childrenOf(node: SyntaxNode): SyntaxNode[] {
  return (Object.values(node).flat() as (SyntaxNode | null | undefined)[]).filter(
    (child): child is SyntaxNode => typeof child?.type === 'string' && !child.declare && !NEVER_RUNS.test(child.type),
  );
}
