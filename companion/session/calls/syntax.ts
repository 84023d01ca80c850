import { posix } from 'node:path';
import type { ParserPlugin } from '@babel/parser';
import { parse as parseJsonc, type ParseError, printParseErrorCode } from 'jsonc-parser';
import type { GuestLink } from '../../protocol/guest';

/** Gives the first syntax error of a file's text, with its line. */
type Checker = (source: string, path: string, guest: GuestLink) => Promise<string | undefined> | string | undefined;

const PROGRAM_MS = 5000;
const MESSAGE_CHARS = 500;
const NOT_INSTALLED = [126, 127];

const PYTHON = `python3 -I -S -c 'import ast, sys
try: ast.parse(sys.stdin.buffer.read())
except SyntaxError as e: sys.exit("line %s: %s" % (e.lineno, e.msg))'`;

const PARSERS: [RegExp, Checker][] = [
  [/\.[cm]?[jt]sx?$/, checkJavaScript],
  [/\.jsonc?$/, checkJson],
  [/\.ya?ml$/, checkYaml],
  [/\.toml$/, checkToml],
];

/** These are run by a Unix shell. */
const PROGRAMS: [RegExp, Checker][] = [
  [/\.pyi?$/, program(PYTHON)],
  [/\.(ba)?sh$/, program('bash -n')],
  [/\.go$/, program('gofmt -e')],
  [/\.rb$/, program('ruby -c')],
  [/\.php$/, program('php -d display_errors=stderr -d log_errors=0 -l')],
];

/** Undefined for a language that has none. */
export function syntaxCheckerFor(path: string, isWindows = false): Checker | undefined {
  return [...PARSERS, ...(isWindows ? [] : PROGRAMS)].find(([name]) =>
    name.test(posix.basename(path).toLowerCase()),
  )?.[1];
}

async function checkJavaScript(source: string, path: string): Promise<string | undefined> {
  const { parse } = await import('@babel/parser');
  const plugins: ParserPlugin[] = ['decorators-legacy', 'decoratorAutoAccessors'];
  if (/tsx?$/.test(path)) plugins.push(['typescript', { dts: /\.d\.[cm]?ts$/.test(path) }]);
  else if (source.slice(0, 2000).includes('@flow')) plugins.push('flow');
  if (!path.endsWith('ts')) plugins.push('jsx');
  try {
    parse(source, {
      ...{ sourceType: 'unambiguous', attachComment: false, plugins },
      ...{ allowReturnOutsideFunction: true, allowUndeclaredExports: true },
    });
    return undefined;
  } catch (error) {
    const { loc, message } = error as { loc?: { line: number }; message: string };
    return loc && `line ${loc.line}: ${message.replace(/ \(\d+:\d+\)$/, '')}`;
  }
}

/** Many tools read comments and trailing commas from a `.json` file, so those count only where none is known to. */
function checkJson(source: string, path: string): string | undefined {
  const isStrict = /(^|\/)(package|composer)(-lock)?\.json$/.test(path);
  const errors: ParseError[] = [];
  parseJsonc(source, errors, { allowTrailingComma: !isStrict, disallowComments: isStrict, allowEmptyContent: true });
  const [first] = errors;
  return first && `line ${source.slice(0, first.offset).split('\n').length}: ${printParseErrorCode(first.error)}`;
}

async function checkYaml(source: string): Promise<string | undefined> {
  // A template is YAML only once it has been filled in.
  if (/^\s*\{[{%]/m.test(source)) return undefined;
  const { parseAllDocuments } = await import('yaml');
  const [first] = parseAllDocuments(source, { uniqueKeys: false }).flatMap(({ errors }) => errors);
  return first && `line ${first.linePos?.[0].line}: ${first.message.replace(/ at line \d+[^]*/, '')}`;
}

async function checkToml(source: string): Promise<string | undefined> {
  const { parse, TomlError } = await import('smol-toml');
  try {
    parse(source, { integersAsBigInt: 'asNeeded' });
    return undefined;
  } catch (error) {
    return error instanceof TomlError ? `line ${error.line}: ${error.message.split('\n')[0]}` : undefined;
  }
}

/** The language's own program, if the sandbox has it. It reads the text from standard input, and runs none of it. */
function program(command: string): Checker {
  return async (source, _path, guest) => {
    const channel = guest.openChannel().end(source).resume();
    const { exitCode, errors } = await guest
      .request(
        'process.pipe',
        { command: `${command} >/dev/null`, channel: channel.id },
        AbortSignal.timeout(PROGRAM_MS),
      )
      .finally(() => channel.destroy());
    // A version manager's shim fails in other ways, and names no line.
    if (exitCode === 0 || NOT_INSTALLED.includes(exitCode) || !/line \d|:\d+:/.test(errors)) return undefined;
    return errors.trim().slice(0, MESSAGE_CHARS);
  };
}
