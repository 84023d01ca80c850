import { posix } from 'node:path';

const TEST_FOLDER =
  /(^|\/)(tests?|testdata|cypress|__(tests|snapshots|mocks|fixtures)__|[\w.]+\.Tests?|\w+[_-]tests?|test[_-]?(data|fixtures))\//;
/** Code lives in folders of these names too. */
const DOUBTFUL_FOLDER = /^(.*\/)?(specs?|e2e|t|fixtures|snapshots)\//;
const TEST_NAME =
  /^(tests?|specs?)(\.\w+)?$|^tests?[_-]|[._-](tests?|specs?|cy|e2e)(-d)?\.\w+$|[a-z0-9](Tests?|Spec|IT)\.\w+$|\.(snap|snapshot|bats|feature|golden)$/;
const NEVER_A_TEST = /(^|\/)(readme[^/]*|\.gitkeep)$|(^|\/)(src\/main|\.github)\/|(^|\/)(specs?|tests?)\.md$/i;

/** Files that runners load without being told to, and installed code that would stand in for theirs. */
const RUN_CONFIGURATION = new RegExp(
  [
    /(^|\/)(conftest|sitecustomize|usercustomize|noxfile)\.py$|(^|\/)(\.?pytest\.(ini|toml)|tox\.ini|\.coveragerc)$/,
    /(^|\/)(jest|vitest|playwright|cypress|karma|ava|wdio|jasmine)[.-](config|conf|setup|workspace)[\w.]*$/,
    /(^|\/)(\.mocharc[\w.]*|mocha\.opts|\.taprc|setupTests\.\w+|\.env\.test[\w.]*|\.rspec|phpunit[\w.]*\.xml(\.dist)?)$/,
    /(^|\/)(\.npmrc|\.yarnrc(\.yml)?|\.pnpmfile\.cjs|bunfig\.toml|nextest\.toml|\.cargo\/config(\.toml)?|\.mvn\/\w+\.config)$/,
    /(^|\/)(node_modules|\.venv|site-packages|__mocks__)(\/|$)/,
  ]
    .map(({ source }) => source)
    .join('|'),
);

/**
 * Whether a file belongs to the tests by its name. Runners name the files that hold tests, but not their helpers and
 * fixtures. `reported` are the files that they did name, and `dir` is where the checks start.
 */
export function isNamedAsTest(path: string, dir: string, reported: readonly string[]): boolean {
  // A project that lies in a folder called "test" is not all tests.
  const within = path.startsWith(`${dir}/`) && !TEST_FOLDER.test(`${posix.basename(dir)}/`);
  const own = within ? path.slice(dir.length + 1) : path;
  if (NEVER_A_TEST.test(own)) return false;
  if (TEST_FOLDER.test(own) || TEST_NAME.test(posix.basename(own))) return true;
  const folder = DOUBTFUL_FOLDER.exec(path)?.[0];
  if (folder === undefined || /\.(md|rst|adoc)$/.test(path)) return false;
  return (
    reported.length === 0 || /fixtures\/$|snapshots\/$/.test(folder) || reported.some((file) => file.startsWith(folder))
  );
}

export function isRunConfiguration(path: string): boolean {
  return RUN_CONFIGURATION.test(path);
}

/** A new file with such a name shadows the makefile or test runner that ran before. */
export function shadowsRunner(path: string): boolean {
  return /(^|\/)((GNU)?makefile|(pytest|unittest|doctest|nose2?)(\.py|\/__\w+__\.py))$/.test(path);
}
