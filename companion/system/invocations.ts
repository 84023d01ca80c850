import { posix } from 'node:path';
import { runInNewContext } from 'node:vm';
import { parse } from 'unbash';

/** A program, by its bare name, and its arguments. */
export interface Invocation {
  program: string;
  /** The program as it was written. */
  path: string;
  args: string[];
  /** Its here-document or here-string. */
  input?: string;
}

interface SyntaxNode {
  type?: string;
  name?: SyntaxNode;
  value?: string;
  text?: string;
  prefix?: SyntaxNode[];
  suffix?: SyntaxNode[];
  body?: SyntaxNode;
  target?: SyntaxNode;
}

const DEEPEST_SCRIPT = 5;
const ALWAYS_QUICK_CHARS = 2000;
const LONGEST_PARSE_MS = 500;
const SHELLS = new Set(['sh', 'bash', 'dash', 'zsh', 'ksh', 'ash', 'su']);

/** Programs that run another, each with its options that take a value. */
const WRAPPERS = new Map<string, string[]>([
  ['sudo', ['-u', '-g', '-C', '-D', '-h', '-p', '-R', '-T', '--user', '--group']],
  ['doas', ['-u', '-C']],
  ['env', ['-u', '-C', '--unset', '--chdir']],
  ['nice', ['-n', '--adjustment']],
  ['ionice', ['-c', '-n']],
  ['timeout', ['-s', '-k', '--signal', '--kill-after']],
  ['xargs', ['-a', '-d', '-E', '-I', '-L', '-n', '-P', '-s']],
  ['stdbuf', ['-i', '-o', '-e']],
  ['exec', ['-a']],
  ['time', ['-f', '-o']],
  ...['command', 'builtin', 'nohup', 'setsid', 'busybox'].map((name): [string, string[]] => [name, []]),
]);

/**
 * Every program that a script names in command position, also behind wrappers, `-c` and `eval`. Undefined if it takes
 * so long to parse that it would hold up the companion, as thousands of nested substitutions do.
 */
export function invocationsIn(script: string): Invocation[] | undefined {
  if (script.length < ALWAYS_QUICK_CHARS) return walk(script, 0);
  try {
    return runInNewContext('parse()', { parse: () => walk(script, 0) }, { timeout: LONGEST_PARSE_MS }) as Invocation[];
  } catch {
    return undefined;
  }
}

function walk(script: string, depth: number): Invocation[] {
  if (depth > DEEPEST_SCRIPT) return [];
  const found: Invocation[] = [];
  try {
    // The tree's inner parts are parsed on demand, and serialising it is what visits all of them.
    JSON.stringify(parse(script), (_key, node: SyntaxNode | undefined) => {
      if (node?.type === 'Command' && node.name) found.push(...fromCommand(node, depth));
      return node;
    });
  } catch {
    // Nesting too deep for the parser. A guard is a signpost, so it may miss such a script.
  }
  return found;
}

function fromCommand({ name, prefix = [], suffix = [] }: SyntaxNode, depth: number): Invocation[] {
  const words = [name, ...suffix].flatMap((node) => {
    if (node?.type === 'Word') return [node.value ?? ''];
    return node?.type === 'Assignment' ? [node.text ?? ''] : [];
  });
  const input = [...prefix, ...suffix].map(
    (node) => node.body?.text ?? (node.type === 'HereString' && node.target?.value),
  );
  return fromWords(
    words,
    depth,
    input.find((text) => typeof text === 'string'),
  );
}

function fromWords([first, ...args]: string[], depth: number, input?: string): Invocation[] {
  if (first === undefined) return [];
  const program = posix.basename(first);
  const takesValue = WRAPPERS.get(program);
  if (takesValue) {
    if (program === 'command' && /^-[vV]$/.test(args[0] ?? '')) return [];
    const rest = skipOptions(args, takesValue);
    const start = rest.findIndex((word, at) => !/^\w+=/.test(word) && !(program === 'timeout' && at === 0));
    return start < 0 ? [] : fromWords(rest.slice(start), depth, input);
  }
  if (program === 'eval') return walk(args.join(' '), depth + 1);
  if (SHELLS.has(program)) {
    const flag = args.findIndex((arg) => /^-[a-z]*c[a-z]*$/.test(arg));
    const script = flag >= 0 ? skipOptions(args.slice(flag + 1), ['-o'])[0] : input;
    if (script !== undefined) return walk(script, depth + 1);
  }
  const exec = program === 'find' ? args.findIndex((arg) => arg === '-exec' || arg === '-execdir') : -1;
  return [{ program, path: first, args, input }, ...(exec >= 0 ? fromWords(args.slice(exec + 1), depth) : [])];
}

/** The words from the first that is no option. */
export function skipOptions(words: string[], takesValue: string[]): string[] {
  let at = 0;
  for (let word = words[0]; word?.startsWith('-'); word = words[at]) {
    at += takesValue.includes(word) ? 2 : 1;
    if (word === '--') break;
  }
  return words.slice(at);
}

/** Git's subcommand and its arguments, or undefined for another program. */
export function gitCall({ program, args }: Invocation): { action: string; args: string[] } | undefined {
  if (program !== 'git') return undefined;
  const [action = '', ...rest] = skipOptions(args, ['-C', '-c', '--git-dir', '--work-tree', '--namespace']);
  return { action, args: rest };
}
