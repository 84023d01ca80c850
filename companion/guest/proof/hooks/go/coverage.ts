import { basename, dirname, join } from 'path';
import { guarded, readFileSync, root, settings, write } from '../log';
import { ask } from '../program';
import type { GoArguments } from './arguments';
import { type GoPackage, listPackages } from './packages';

/** From `line.column` to `line.column`. */
type Block = [number, number, number, number];

const wanted = settings.coverageOf.filter((file) => /(?<!_test)\.go$/.test(file));

/** The packages of the wanted files that this module can build. */
export function packagesToMeasure(given: GoArguments): GoPackage[] {
  const folders = [...new Set(wanted.map((file) => join(root, dirname(file))))];
  return folders.length > 0 ? listPackages(folders, given).filter(({ isBroken }) => !isBroken) : [];
}

/** With no `profile`, the tests ran unmeasured. */
export function reportCoverage(packages: GoPackage[], profile: string | undefined): void {
  const rows = profile === undefined ? undefined : guarded(() => readFileSync(profile, 'utf8').split('\n'));
  for (const file of wanted) {
    const owner = packages.find(({ folder }) => folder === dirname(file));
    if (!owner) continue;
    const prefix = `${owner.importPath}/${basename(file)}:`;
    const counted = (rows ?? [])
      .filter((row) => row.startsWith(prefix))
      .map((row) => numbersIn(row.slice(prefix.length)));
    const ran = counted.filter((numbers) => numbers[5] !== 0);
    // A test may build a command and run it, which is not measured.
    if (!rows || (owner.name === 'main' && ran.length === 0)) {
      write({ type: 'unmeasured', file });
      continue;
    }
    const source = readFileSync(join(root, file), 'latin1').split('\n');
    const all = counted.length > 0 ? counted : blocksOfUnlinked(file);
    write({ type: 'executable', file, lines: linesOf(all as Block[], source) });
    write({ type: 'lines', file, ran: linesOf(ran as Block[], source), missed: [] });
  }
}

const numbersIn = (text: string): number[] => text.split(/[., ]+/).map(Number);

/** A package that no test imports is in no profile. The instrumented text has a table of its blocks. */
function blocksOfUnlinked(file: string): Block[] {
  const table = ask(['tool', 'cover', '-mode=set', join(root, file)]).matchAll(/^\t\t(\d+), (\d+), (0x\w+), \/\/ \[/gm);
  return [...table].map(([, from, to, columns]) => [
    Number(from),
    Number(columns) & 0xffff,
    Number(to),
    Number(columns) >>> 16,
  ]);
}

function linesOf(blocks: Block[], source: string[]): number[] {
  const lines = new Set<number>();
  for (const [fromLine, fromColumn, toLine, toColumn] of blocks) {
    const text = source.slice(fromLine - 1, toLine).map((line, index) => {
      const end = fromLine + index === toLine ? toColumn - 1 : undefined;
      return line.slice(index === 0 ? fromColumn - 1 : 0, end);
    });
    const code = text
      .join('\n')
      .replace(
        /("(?:\\.|[^"\\\n])*")|\/\/.*|\/\*[^]*?\*\//g,
        (found, literal?: string) => literal ?? found.replace(/./g, ''),
      );
    code.split('\n').forEach((line, index) => /[^\s(){},]/.test(line) && lines.add(fromLine + index));
  }
  return [...lines];
}
