// Python and Go, whose Lezer grammars differ mostly in their nodes' names.
import type { Parser, SyntaxNode } from '@lezer/common';
import { isClamp, isLogging, nextNumber, type Site, type SiteFinder, swapsOf } from './sites';

interface Grammar {
  parser(): Promise<Parser>;
  binary: string;
  unary: string;
  /** Nodes that hold types or imports. */
  skipped: RegExp;
  negate(condition: string): string;
  /** What replaces a statement to remove it. Undefined if it is to stay. */
  remove(node: SyntaxNode, text: string): string | undefined;
  /** What replaces a value that is returned. */
  blank(node: SyntaxNode): string | undefined;
}

export const pythonSites = siteFinder({
  parser: async () => (await import('@lezer/python')).parser,
  binary: 'BinaryExpression',
  unary: 'UnaryExpression',
  skipped: /^(TypeDef|ImportStatement|AssertStatement)$/,
  negate: (condition) => `not (${condition})`,
  remove({ name, firstChild }) {
    const isCall = name === 'ExpressionStatement' && /^(Call|Await)Expression$/.test(firstChild?.name ?? '');
    const setsField = name === 'AssignStatement' && firstChild?.name === 'MemberExpression';
    return isCall || setsField || name === 'RaiseStatement' ? 'pass' : undefined;
  },
  blank: ({ name }) => (name === 'None' ? undefined : 'None'),
});

export const goSites = siteFinder({
  parser: async () => (await import('@lezer/go')).parser,
  binary: 'BinaryExp',
  unary: 'UnaryExp',
  skipped: /^(ArrayType|TypeDecl|ImportDecl)$/,
  negate: (condition) => `!(${condition})`,
  // Go refuses to compile with an unused variable or import, so the statement stays in a branch that never runs.
  remove: ({ name, parent }, text) =>
    /^(ExprStatement|Assignment)$/.test(name) && parent?.name.endsWith('Block') ? `if false { ${text} }` : undefined,
  blank: ({ name }) => (name === 'String' ? '""' : undefined),
});

function siteFinder(grammar: Grammar): SiteFinder {
  return async (_path, source) => {
    const sites: Site[] = [];
    const errors: number[] = [];
    const clamps = new Set<number>();
    const textOf = (node: SyntaxNode | null): string => (node ? source.slice(node.from, node.to) : '');
    const add = (kind: Site['kind'], node: SyntaxNode, replacements: string[], context?: SyntaxNode | null): void => {
      const { from, to } = node;
      sites.push({
        kind,
        from,
        to,
        replacements,
        context: context ? { from: context.from, to: context.to } : undefined,
      });
    };

    const addOperator = (node: SyntaxNode, parent: SyntaxNode): void => {
      const text = textOf(node);
      if (parent.name === grammar.unary) return add('operator', node, /^(not|!|-)$/.test(text) ? [''] : [], parent);
      if (node.name === 'not') return add('operator', node, [''], parent);
      if (node.name === 'is' || node.name === 'in') {
        const isNegated = [node.prevSibling?.name, node.nextSibling?.name].includes('not');
        if (parent.name === grammar.binary && !isNegated)
          add('operator', node, [node.name === 'is' ? 'is not' : 'not in'], parent);
      } else if (!(/^[+%*]=?$/.test(text) && joinsStrings(parent, grammar))) {
        add('operator', node, swapsOf(text), parent);
      }
    };

    /** `keyword` is an `if` or `elif`. In Go, a statement may stand between it and the condition. */
    const addCondition = (keyword: SyntaxNode, parent: SyntaxNode): void => {
      const isStatement = parent.name === 'IfStatement';
      const test = isStatement ? (parent.getChild('Block')?.prevSibling ?? keyword.nextSibling) : keyword.nextSibling;
      if (!test) return;
      const operator = test.name === grammar.binary ? textOf(test.firstChild?.nextSibling ?? null) : '';
      const branch = textOf(isStatement ? test.nextSibling : keyword.prevSibling);
      if (isClamp(textOf(test.firstChild), operator, textOf(test.lastChild), branch)) clamps.add(test.from);
      else if (test.name === grammar.binary || test.name === grammar.unary) return;
      add('condition', test, [grammar.negate(textOf(test))]);
    };

    (await grammar.parser()).parse(source).iterate({
      enter({ node, name, type }) {
        if (type.isError) errors.push(node.from);
        const { parent } = node;
        if (!parent) return true;
        if (grammar.skipped.test(name) || (name === grammar.binary && clamps.has(node.from))) return false;
        if (name.endsWith('Statement') || name === 'Assignment') {
          if (isLogging(textOf(node))) return false;
          const removal = grammar.remove(node, textOf(node));
          if (removal) add('statement', node, [removal]);
        }
        if (/^((Arith|Compare|Logic|Update|IncDec|Bit)Op|and|or|not|is|in)$/.test(name)) addOperator(node, parent);
        else if (name === 'if' || name === 'elif') addCondition(node, parent);
        else if (name === 'Number') add('literal', node, nextNumber(textOf(node)), withCallee(parent));
        else if (/^Bool(ean)?$/.test(name)) add('literal', node, swapsOf(textOf(node)), withCallee(parent));
        else if (/^(Variable|Property|Field)Name$/.test(name) && source[node.to] === '(') {
          const isBuiltIn = /^Call/.test(parent.name) || /^math\./.test(textOf(parent));
          if (isBuiltIn) add('operator', node, swapsOf(textOf(node)));
        }
        const blank = node.prevSibling?.name === 'return' && grammar.blank(node);
        if (blank && blank !== textOf(node)) add('value', node, [blank], parent);
        return true;
      },
    });

    // The parser recovers from syntax that it does not know, but its tree for that line is a guess.
    const lineStart = (offset: number): number => source.lastIndexOf('\n', offset - 1);
    const misread = new Set(errors.map(lineStart));
    return misread.size === 0 ? sites : sites.filter(({ from }) => !misread.has(lineStart(from)));
  };
}

/** Arguments or an index mean little without the name before them. */
function withCallee(node: SyntaxNode): SyntaxNode {
  return (/^(ArgList|Arguments|Subscript)$/.test(node.name) && node.parent) || node;
}

/** Whether an operator concatenates, repeats or formats strings. */
function joinsStrings(expression: SyntaxNode, { binary }: Grammar): boolean {
  for (let node: SyntaxNode | null = expression; node; node = node.firstChild?.name === binary ? node.firstChild : null)
    if ([node.firstChild, node.lastChild].some((operand) => operand?.name.endsWith('String'))) return true;
  return false;
}
