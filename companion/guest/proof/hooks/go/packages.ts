import { join } from 'path';
import { guarded, inProject, readFileSync } from '../log';
import { ask } from '../program';
import type { GoArguments } from './arguments';

export interface GoPackage {
  importPath: string;
  folder?: string;
  name: string;
  isBroken: boolean;
  hasTests: boolean;
  /** Where each test function is. */
  tests: Map<string, { file?: string; line: number }>;
}

const FIELDS = '{{.ImportPath}}\t{{.Dir}}\t{{.Name}}\t{{if .Error}}broken{{end}}';
const TEST_FILES = '{{range .TestGoFiles}}\t{{.}}{{end}}{{range .XTestGoFiles}}\t{{.}}{{end}}';
/** These decide which files and modules a package has. */
const SELECTING_FLAGS = ['tags', 'mod', 'modfile', 'race'];

export function listPackages(patterns: string[], { flags }: GoArguments): GoPackage[] {
  const selecting = SELECTING_FLAGS.filter((name) => flags.has(name)).map((name) => `-${name}=${flags.get(name)}`);
  const listed = ask(['list', '-e', '-find', ...selecting, '-f', FIELDS + TEST_FILES, ...patterns]);
  return (listed.match(/.+/g) ?? []).map((row) => {
    const [importPath = '', dir = '', name = '', error, ...testFiles] = row.split('\t');
    const tests: GoPackage['tests'] = new Map();
    for (const path of testFiles.map((file) => join(dir, file))) {
      guarded(() => readFileSync(path, 'utf8').split('\n'))?.forEach((text, index) => {
        const test = /^func\s+((?:Test|Example|Fuzz)[^\s(]*)\s*\(/.exec(text)?.[1];
        if (test) tests.set(test, { file: inProject(path), line: index + 1 });
      });
    }
    return { importPath, folder: inProject(dir), name, isBroken: !!error, hasTests: testFiles.length > 0, tests };
  });
}
