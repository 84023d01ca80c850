// Guards and the prover ask which programs a command runs. For PowerShell, they read a rough POSIX equivalent.
import { posix } from 'node:path';
import { shellWord } from '../protocol/shell';

const DEEPEST = 20;

/** The POSIX program that does the same, and the cmdlets, aliases and commands of cmd.exe that it stands for. */
const EQUIVALENTS: Record<string, string> = {
  rm: 'remove-item ri del erase rd rmdir',
  cd: 'set-location sl chdir push-location pushd',
  mkfs: 'format format-volume clear-disk remove-partition diskpart',
  cat: 'get-content gc type more convertfrom-json import-csv out-string out-null out-host',
  grep: 'select-string sls findstr find where-object where ?',
  ls: 'get-childitem gci dir get-item gi resolve-path get-location',
  test: 'test-path',
  echo: 'write-output write-host write-error write',
  diff: 'compare-object compare fc',
  cut: 'select-object select sort-object measure-object measure split-path join-path get-filehash',
  cp: 'copy-item copy cpi xcopy',
  mv: 'move-item move mi rename-item ren',
  touch: 'new-item ni md set-content add-content out-file',
  sleep: 'start-sleep',
  exit: 'throw',
  env: 'start-process start saps call',
};
const EQUIVALENT_OF = new Map(
  Object.entries(EQUIVALENTS).flatMap(([program, names]) => names.split(' ').map((name) => [name, program] as const)),
);
const KEYWORDS =
  /^(if|else|elseif|for|foreach|foreach-object|%|while|do|until|switch|try|catch|finally|function|param|break|continue)$/i;
const PATH_PARAMETER = /^-(path|literalpath|lp|filepath|argumentlist|args)$/i;

const TOKEN = new RegExp(
  [
    String.raw`(?<skipped>[^\S\n]+|\x60\r?\n|#.*|<#[^]*?(?:#>|$)|[\d*]?>>?(?:&\d|\s*[^\s;|&(){}]*))`,
    String.raw`(?<separator>&&|\|\||[|;\n&])`,
    String.raw`(?<opening>[$@]?[({])`,
    String.raw`(?<closing>[)}])`,
    String.raw`@(?<hereQuote>['"])\r?\n(?<here>[^]*?)(?:\n\k<hereQuote>@|$)`,
    String.raw`'(?<single>[^']*(?:''[^']*)*)'?`,
    String.raw`"(?<double>(?:[^"\x60]|\x60[^]?|"")*)"?`,
    String.raw`(?<bare>(?:\$\{[^}\n]*\}|[^\s'"|;&(){},>])+)`,
    '[^]',
  ].join('|'),
  'g',
);

/** The command as the guards and the prover read it. */
export function readableCommand(command: string, isWindows: boolean | undefined): string {
  return isWindows ? posixEquivalent(command) : command;
}

/** It is only for reading, and must never be run. */
export function posixEquivalent(script: string, depth = 0): string {
  if (depth > DEEPEST) return '';
  // Each open bracket has a level of its own, since the command around it goes on afterwards.
  const levels = [newLevel(false)];
  const close = (): void => {
    const { text, isValue } = endCommand(levels.pop()!, depth);
    if (text) levels.at(-1)!.inner += isValue ? `\n: $(${text}\n)` : text;
  };
  let wordEnd = -1;
  for (const { groups = {}, index, 0: token } of script.matchAll(TOKEN)) {
    const level = levels.at(-1)!;
    const { separator, opening, closing, here, single, double, bare } = groups;
    const piece = here ?? single?.replaceAll("''", "'") ?? double?.replace(/`(.)|"(")/g, '$1$2') ?? bare;
    if (piece !== undefined) {
      level.startsWithText ||= level.words.length === 0 && bare === undefined && !level.isCalled;
      level.words.push(index === wordEnd ? (level.words.pop() ?? '') + piece : piece);
      wordEnd = index + token.length;
      for (const [, inner] of double?.matchAll(/\$\(([^()]*)\)/g) ?? [])
        level.inner += posixEquivalent(inner!, depth + 1);
    } else if (separator) {
      const isCall = separator === '&' && (level.words.length === 0 || level.words.at(-1) === '=');
      Object.assign(endCommand(level, depth), { isCalled: isCall, isPiped: separator === '|' });
    } else if (opening && levels.length <= DEEPEST) levels.push(newLevel(opening.endsWith('(')));
    else if (closing && levels.length > 1) close();
  }
  while (levels.length > 1) close();
  return endCommand(levels[0]!, depth).text;
}

interface Level {
  text: string;
  /** The present command so far, and the commands inside its brackets. */
  words: string[];
  inner: string;
  /** A quoted first word is only text, unless `&` stands before it. */
  startsWithText: boolean;
  isCalled: boolean;
  isPiped: boolean;
  isValue: boolean;
}

function newLevel(isValue: boolean): Level {
  return { text: '', words: [], inner: '', startsWithText: false, isCalled: false, isPiped: false, isValue };
}

function endCommand(level: Level, depth: number): Level {
  const words = level.startsWithText ? ['echo', ...level.words] : level.words;
  const command = commandFor(words, depth);
  const joined = command && (level.isPiped && level.text ? ' | ' : '\n') + command;
  return Object.assign(level, newLevel(level.isValue), { text: level.text + joined + level.inner });
}

function commandFor(words: string[], depth: number): string {
  if (depth > DEEPEST) return '';
  const [first = '', ...args] = words;
  const assigned = /^(?:\$|\[)[^=]*=(.*)/s.exec(first)?.[1];
  if (assigned !== undefined) return commandFor(assigned ? [assigned, ...args] : args, depth + 1);
  if (/^[$[]/.test(first) && /^[+-]?=$|^in$/.test(args[0] ?? '')) return commandFor(args.slice(1), depth + 1);
  if (first === '.' || /^return$/i.test(first)) return commandFor(args, depth + 1);
  if (!/^(\.{1,2}[\\/]|[a-z_?\\]|\d+[a-z])/i.test(first) || KEYWORDS.test(first)) return '';

  const path = pathOf(first);
  const name = posix.basename(path.toLowerCase()).replace(/\.(exe|com|cmd)$/, '');
  const nested = nestedScript(name, args);
  if (nested !== undefined) return posixEquivalent(nested, depth + 1).trim();
  const isMirror = name === 'robocopy' && args.some((arg) => /^\/(mir|purge)$/i.test(arg));
  if (isMirror) return `rm -r ${shellWord(pathOf(args[1] ?? '.'))}`;
  const program = EQUIVALENT_OF.get(name) ?? name;
  const rest = args.filter((arg) => !PATH_PARAMETER.test(arg));
  if (program === 'env')
    return commandFor(
      rest.filter((arg) => !arg.startsWith('-')).flatMap((arg) => arg.split(' ')),
      depth + 1,
    );
  const translated = program === 'rm' ? removal(rest) : [program, ...(program === name ? args : rest).map(pathOf)];
  // A script of the project's keeps its path, by which it is found.
  if (path.includes('/') && !path.startsWith('/')) translated[0] = path;
  return translated.map(shellWord).join(' ');
}

function nestedScript(name: string, args: string[]): string | undefined {
  const after = (flag: RegExp): string[] | undefined => {
    const at = args.findIndex((arg) => flag.test(arg));
    return at < 0 ? undefined : args.slice(at + 1);
  };
  if (name === 'iex' || name === 'invoke-expression') return args.join(' ');
  if (name === 'cmd') return after(/^\/[ck]$/i)?.join(' ');
  if (name !== 'powershell' && name !== 'pwsh') return undefined;
  const [encoded] = after(/^-(e|ec|enc\w*)$/i) ?? [];
  if (encoded) return Buffer.from(encoded, 'base64').toString('utf16le');
  const [file] = after(/^-f(ile)?$/i) ?? [];
  return file ? `& './${file.replaceAll("'", "''")}'` : (after(/^-c(om\w*)?$/i) ?? args).join(' ');
}

function removal(args: string[]): string[] {
  if (args.some((arg) => /^-whatif$/i.test(arg))) return ['echo'];
  const takesValue = (arg = ''): boolean => /^-(erroraction|ea|exclude|include|filter)$/i.test(arg);
  const targets = args.filter((arg, at) => !/^(-|\/[a-z]$)/i.test(arg) && !takesValue(args[at - 1]));
  // A parameter may be shortened to any unambiguous start.
  const isRecursive = args.some((arg) => /^(-r\w*(:\$true)?|\/s)$/i.test(arg));
  return ['rm', ...(isRecursive ? ['-r'] : []), ...targets.map(pathOf)];
}

function pathOf(word: string): string {
  return word
    .replaceAll('\\', '/')
    .replace(/^(\$env:te?mp|%te?mp%)(?=\/|$)/i, '/tmp')
    .replace(/^[a-z]:(?=\/)/i, '');
}
