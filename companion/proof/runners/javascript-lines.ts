// V8 counts ranges of text, with the comments and types in them. This finds the lines that hold code.
import { childrenOf, parseJavaScript } from '../javascript-syntax';

const RUNS = /(Statement|Expression|Literal)$|^(Variable|Function|Class)Declaration$|^(JSXElement|ObjectProperty)$/;
const ONLY_BRACKETS = /^(BlockStatement|EmptyStatement|ObjectExpression|ArrayExpression)$/;

/** The lines on which a statement or an expression begins. Undefined if the file cannot be parsed. */
export async function executableLines(file: string, source: string): Promise<Set<number> | undefined> {
  const program = await parseJavaScript(file, source);
  if (!program) return undefined;
  const lines = new Set<number>();
  const pending = [program];
  for (let node; (node = pending.pop());) {
    if (RUNS.test(node.type) && !ONLY_BRACKETS.test(node.type)) lines.add(node.loc.start.line);
    for (const child of childrenOf(node)) pending.push(child);
  }
  return lines;
}
