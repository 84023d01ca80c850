import { childrenOf, parseJavaScript, type SyntaxNode } from '../javascript-syntax';
import { isClamp, isLogging, nextNumber, type Site, type SiteFinder, type Span, swapsOf } from './sites';

/** Each of these has a mutation of its own that also inverts a condition. */
const INVERTIBLE = /^(Logical|Unary)Expression$/;

export const javaScriptSites: SiteFinder = async (path, source) => {
  const program = await parseJavaScript(path, source);
  if (!program) return undefined;
  const sites: Site[] = [];
  const spanOf = ({ start, end }: SyntaxNode): Span => ({ from: start, to: end });
  const textOf = ({ start, end }: SyntaxNode): string => source.slice(start, end);
  const add = (kind: Site['kind'], span: Span, replacements: string[], context?: SyntaxNode): void =>
    void sites.push({ kind, ...span, replacements, context: context && spanOf(context) });

  /** The tree has no node for an operator, so it is looked for between the operands, past comments and brackets. */
  const addOperator = (node: SyntaxNode, after: number): void => {
    const operator = node.operator as string;
    const gap = /(?:[\s)]|\/\/.*|\/\*[^]*?\*\/)*/y;
    gap.lastIndex = after;
    const from = after + (gap.exec(source)?.[0].length ?? 0);
    if (source.startsWith(operator, from))
      add('operator', { from, to: from + operator.length }, swapsOf(operator), node);
  };

  /** Adds a node's own sites, and returns the children to look at. */
  const visit = (node: SyntaxNode, parent?: SyntaxNode): SyntaxNode[] => {
    const child = (name: string): SyntaxNode => node[name] as SyntaxNode;
    const addValue = (value: SyntaxNode | null): void => {
      if (value && !/Function|Null/.test(value.type) && textOf(value) !== 'undefined')
        add('value', spanOf(value), ['undefined'], node);
    };
    switch (node.type) {
      case 'BinaryExpression':
      case 'LogicalExpression':
        if (!isConcatenation(node)) addOperator(node, child('left').end);
        break;
      case 'AssignmentExpression':
        if (node.operator === '=') addValue(child('right'));
        else if (!isConcatenation(child('right'))) addOperator(node, child('left').end);
        break;
      case 'UpdateExpression':
        addOperator(node, node.prefix ? node.start : child('argument').end);
        break;
      case 'UnaryExpression':
        if (/^[!-]$/.test(node.operator as string))
          add('operator', { from: node.start, to: node.start + 1 }, [''], node);
        break;
      case 'MemberExpression':
        if (textOf(child('object')) === 'Math')
          add('operator', spanOf(child('property')), swapsOf(textOf(child('property'))), parent);
        break;
      case 'BooleanLiteral':
        add('literal', spanOf(node), swapsOf(textOf(node)), parent);
        break;
      case 'NumericLiteral':
        add('literal', spanOf(node), nextNumber(textOf(node)), parent);
        break;
      case 'IfStatement':
      case 'ConditionalExpression': {
        const test = child('test');
        const isBinary = test.type === 'BinaryExpression';
        const operator = isBinary ? (test.operator as string) : '';
        const operand = (name: string): string => textOf(test[name] as SyntaxNode);
        const clamps = isBinary && isClamp(operand('left'), operator, operand('right'), textOf(child('consequent')));
        if (clamps || !(INVERTIBLE.test(test.type) || /^[<>=!]/.test(operator)))
          add('condition', spanOf(test), [`!(${textOf(test)})`]);
        if (clamps) return childrenOf(node).filter((one) => one !== test);
        break;
      }
      case 'ExpressionStatement':
        if (isLogging(textOf(node))) return [];
        if (isRemovableCall(child('expression'))) add('statement', spanOf(node), [';']);
        break;
      case 'ThrowStatement':
        add('statement', spanOf(node), [';']);
        break;
      case 'ReturnStatement':
        addValue(child('argument'));
        break;
      case 'ArrowFunctionExpression':
        if (child('body').type !== 'BlockStatement') addValue(child('body'));
    }
    return childrenOf(node);
  };

  const pending: [SyntaxNode, SyntaxNode?][] = [[program]];
  for (let next; (next = pending.pop());) for (const child of visit(...next)) pending.push([child, next[0]]);
  return sites;
};

function isConcatenation(expression: SyntaxNode): boolean {
  const isString = ({ type }: SyntaxNode): boolean => type === 'StringLiteral' || type === 'TemplateLiteral';
  let node = expression;
  for (; node.type === 'BinaryExpression' && node.operator === '+'; node = node.left as SyntaxNode)
    if (isString(node.right as SyntaxNode)) return true;
  return isString(node);
}

function isRemovableCall(expression: SyntaxNode): boolean {
  const call = expression.type === 'AwaitExpression' ? (expression.argument as SyntaxNode) : expression;
  return call.type.endsWith('CallExpression') && (call.callee as SyntaxNode).type !== 'Super';
}
