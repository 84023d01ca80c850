// Wraps `go test`, and runs it with -json.
import { dirname, join, resolve } from 'path';
import { guarded, settings } from '../log';
import { programArguments, run } from '../program';
import { type GoArguments, parseArguments } from './arguments';
import { packagesToMeasure, reportCoverage } from './coverage';
import { EventReader, type GoEvent } from './events';
import { Printer } from './output';
import { type GoPackage, listPackages } from './packages';

const RUNS_NO_TESTS = ['c', 'h', 'help', 'list', 'n', 'fuzz'];

async function main(): Promise<number> {
  const words = [...programArguments];
  const at = words.indexOf('-C');
  const folder = at === 0 || at === 1 ? words.splice(at, 2)[1] : undefined;
  const given = parseArguments(words.slice(1), process.env.GOFLAGS);
  if (words[0] !== 'test' || RUNS_NO_TESTS.some((name) => given.flags.has(name))) return run(programArguments);
  if (folder) process.chdir(folder);

  const listed = listPackages(given.packages, given);
  const { packages, flags } = narrow(listed, given);
  if (packages.length === 0 && listed.length > 0) return 0;
  const reader = new EventReader(listed);
  const printer = new Printer(given, packages.map(pathOf));
  const test = (some: GoPackage[], more: string[] = []): Promise<number> => {
    const patterns = some.length < listed.length ? some.map(pathOf) : given.packages;
    return runTests([...flags, ...more, ...given.leading, ...patterns, ...given.trailing], reader, printer);
  };

  const measured = guarded(() => packagesToMeasure(given)) ?? [];
  const tested = packages.filter(({ hasTests }) => hasTests);
  const untested = packages.filter(({ hasTests }) => !hasTests);
  let exitCode: number;
  let profile: string | undefined;
  if (measured.length === 0 || tested.length === 0 || given.hasOwnCoverage) {
    exitCode = await test(packages);
    profile = ownProfile(given, tested, measured);
  } else {
    // Coverage of a package with no tests needs a tool that a downloaded toolchain may lack.
    const untestedCode = untested.length > 0 ? await test(untested) : 0;
    profile = join(__dirname, `profile-${process.pid}`);
    exitCode = (await test(tested, [`-coverprofile=${profile}`, `-coverpkg=${measured.map(pathOf)}`])) || untestedCode;
  }
  printer.end(exitCode);
  if (tested.length > 0) guarded(() => reportCoverage(measured, reader.isIncomplete ? undefined : profile));
  return exitCode;
}

const pathOf = ({ importPath }: GoPackage): string => importPath;

/** Reuses the project's coverage profile, unless it misses the code that one package's tests run in another. */
function ownProfile({ flags }: GoArguments, tested: GoPackage[], measured: GoPackage[]): string | undefined {
  const isOnePackage = new Set([...tested, ...measured].map(pathOf)).size === 1;
  const profile = flags.get('coverprofile');
  const isWhole = flags.has('coverpkg') ? flags.get('coverpkg') === './...' : isOnePackage;
  return profile && isWhole ? resolve(profile) : undefined;
}

/** The project's own -run comes later on the line, and wins. */
function narrow(listed: GoPackage[], given: GoArguments): { packages: GoPackage[]; flags: string[] } {
  const { only } = settings;
  if (!only || listed.some(({ isBroken }) => isBroken) || given.packages.some((word) => word.endsWith('.go'))) {
    return { packages: listed, flags: [] };
  }
  const packages = listed.filter(({ folder }) => only.some((file) => file === folder || dirname(file) === folder));
  const names = packages.map(({ tests }) =>
    [...tests.keys()].filter((name) => only.includes(tests.get(name)?.file ?? '')),
  );
  // A file of helpers, or a whole package, stands for all of that package's tests.
  const isByName = names.every((some) => some.length > 0);
  return { packages, flags: isByName ? [`-run=^(${names.flat().join('|')})$`] : [] };
}

function runTests(args: string[], reader: EventReader, printer: Printer): Promise<number> {
  let building = '';
  return run(['test', '-json', '-count=1', ...args], {
    stdout(line) {
      const event = guarded(() => JSON.parse(line) as GoEvent);
      if (typeof event?.Action === 'string') return printer.event(line, event, reader.read(event));
      // Before Go 1.24, a failed build has no event.
      const unbuilt = /^FAIL\t(\S+) \[\w+ failed\]/.exec(line)?.[1];
      if (unbuilt) reader.endPackage(unbuilt);
      printer.print(unbuilt, `${line}\n`, true);
    },
    stderr(line) {
      building = /^# (.+)/.exec(line)?.[1] ?? building;
      if (building) reader.noteBuildOutput(building, `${line}\n`);
      printer.error(line);
    },
  });
}

void main().then((exitCode) => (process.exitCode = exitCode));
