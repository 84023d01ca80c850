import { closestMatch } from 'leven';
import { powerShellWord } from '../protocol/guest/windows';
import { shellWord } from '../protocol/shell';
import type { CommandResult } from '../protocol/shapes';
import { invocationsIn } from '../system/invocations';
import { posixEquivalent } from '../system/powershell';

export interface MissingProgram {
  command: string;
  program: string;
  /** A program that is there and is spelled almost the same. */
  suggestion?: string;
}

/** After one of these, the shell may find programs that it did not find before. */
const CHANGES_THE_PATH = /\bPATH=|\(\)|\b(function|alias)\s/;
const COMMON = 'pytest python python3 npm npx node pnpm yarn go cargo make mvn gradle tox uv bundle rake'.split(' ');

/** The checks whose first program the sandbox lacks. A later one, or one named by a path, may be made on the way. */
export async function findMissingPrograms(
  commands: string[],
  run: (script: string) => Promise<CommandResult>,
  isWindows = false,
): Promise<MissingProgram[]> {
  const named = commands.flatMap((command) => {
    const program = CHANGES_THE_PATH.test(command) ? undefined : firstProgram(command, isWindows);
    return program && /^[\w.+-]+$/.test(program) && !command.includes('||') ? { command, program } : [];
  });
  if (named.length === 0) return [];
  const present = async (programs: string[]): Promise<string[]> => {
    const script = isWindows
      ? `${programs.map(powerShellWord).join(', ')} | Where-Object { Get-Command $_ -ErrorAction Ignore }`
      : `for one in ${programs.map(shellWord).join(' ')}; do command -v -- "$one" >/dev/null && echo "$one"; done`;
    return (await run(script)).output.split('\n');
  };
  const found = await present(named.map(({ program }) => program));
  const missing = named.filter(({ program }) => !found.includes(program));
  const others = missing.length > 0 ? (await present(COMMON)).filter(Boolean) : [];
  return missing.map((one) => {
    const maxDistance = one.program.length > 3 ? 2 : 1;
    const isKnown = COMMON.includes(one.program) && one.program !== 'python';
    return { ...one, suggestion: isKnown ? undefined : closestMatch(one.program, others, { maxDistance }) };
  });
}

function firstProgram(command: string, isWindows: boolean): string | undefined {
  if (!isWindows) return invocationsIn(command)?.find(({ program }) => program !== 'cd')?.path;
  // What its equivalent leaves out, such as a keyword or a variable, is no program.
  const [word = ''] = command.trim().split(/[\s;|]/, 1);
  return /^(exit|throw)$/i.test(word) || !posixEquivalent(word) ? undefined : word;
}

export function describeMissing({ command, program, suggestion }: MissingProgram): string {
  const hint = suggestion ? ` Did you mean ${suggestion}?` : '';
  return `The check \`${command}\` cannot run: the sandbox has no program named ${program}.${hint}`;
}
