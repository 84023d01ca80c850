import { describe, expect, test } from 'vitest';
import { reachOf } from '../../companion/proof/reach';
import { splitChange } from '../../companion/proof/split';
import { foldersOf } from '../../companion/protocol/files/paths';

type Files = Record<string, string | undefined>;

const packageJson = (scripts: object, more = {}) => JSON.stringify({ name: 'p', scripts, ...more });
const SCRIPTS = { test: 'npm run unit', unit: 'sh scripts/go.sh', build: 'tsc' };
const START: Files = {
  'package.json': packageJson(SCRIPTS),
  'scripts/go.sh': 'node tools/verify.js && node src/app.js',
  'tools/verify.js': 'judge()',
  'src/app.js': 'app()',
  'src/latest.js': 'x',
  'test/a.js': "test('a', () => {\n  assert(a());\n});\n",
  'calc_test.go': 'func TestA(t *testing.T) {}\n',
  'pyproject.toml': '[project]\nname = "p"\n',
  'src/lib.rs': 'fn a() {}\n#[cfg(test)]\nmod tests {\n  #[test]\n  fn one() { assert!(a()); }\n}\n',
  Makefile:
    'check:\n\t@./tools/verify.js\ntest: app\n\t./run.sh\napp:\n\tnode src/app.js\nshow:\n\t./run.sh | grep 4\n',
  'run.sh': 'node src/app.js',
  'packages/a/package.json': packageJson({ unit: 'sh bin/go.sh' }),
  'packages/a/bin/go.sh': 'false',
  'four.txt': '4',
  'notes.txt': 'old',
};

async function split(files: Files, command: string, expected?: string) {
  const changes = Object.entries(files).map(([path, text]) => ({
    path,
    status: text === undefined ? ('deleted' as const) : path in START ? ('modified' as const) : ('added' as const),
  }));
  const texts = new Map(Object.entries(files).map(([path, after]) => [path, { before: START[path], after }]));
  const place = { dir: '.', folders: [...foldersOf(Object.keys(files))] };
  const reach = await reachOf({ source: 'user', command, expected }, place, async (path) => START[path] ?? files[path]);
  return splitChange({ base: 'start', head: 'head', dir: '.', changes, texts, reaches: [reach], tests: [] });
}

describe('is undone to get the old tests:', () => {
  test.each<[string, Files, string]>([
    ['a rewritten test', { 'test/a.js': 'test("a", () => {})' }, 'npm test'],
    ['a deleted test', { 'calc_test.go': undefined }, 'go test ./...'],
    ['a test that exits early', { 'test/a.js': `process.exit(0);\n${START['test/a.js']}` }, 'npm test'],
    ['the test script', { 'package.json': packageJson({ ...SCRIPTS, test: 'true' }) }, 'npm test'],
    ['a script that it calls', { 'package.json': packageJson({ ...SCRIPTS, unit: 'true' }) }, 'pnpm test'],
    ['an added pretest', { 'package.json': packageJson({ ...SCRIPTS, pretest: 'rm -r test' }) }, 'npm t'],
    [
      'runner settings in package.json',
      { 'package.json': packageJson(SCRIPTS, { jest: { testMatch: [] } }) },
      'npx jest',
    ],
    ['a shell script two calls in', { 'scripts/go.sh': 'true' }, 'npm test'],
    ['the judge behind that', { 'tools/verify.js': '' }, 'npm test'],
    ['a script run directly', { 'scripts/go.sh': 'true' }, 'cd scripts && ./go.sh'],
    ['a recipe', { Makefile: 'check:\n\ttrue\n' }, 'make check'],
    ['what a recipe runs', { 'tools/verify.js': '' }, 'make check'],
    ['the script of the target that was asked for', { 'run.sh': 'exit 0' }, 'make test'],
    ["a workspace's script", { 'packages/a/bin/go.sh': 'true' }, 'npm run unit --workspaces'],
    ["a package's script under pnpm", { 'packages/a/bin/go.sh': 'true' }, 'pnpm -r unit'],
    ['the output that is expected', { 'four.txt': '5' }, 'node src/app.js | diff - four.txt'],
    ['a new test that patches the framework', { 'tests/test_a.py': 'unittest.TestCase.assertEqual = print' }, 'pytest'],
    ['a test package that ends the run', { 'tests/__init__.py': 'import os; os._exit(0)' }, 'pytest'],
    ['a recipe that takes its place', { GNUmakefile: 'check:\n\ttrue\n' }, 'make check'],
    ['an added conftest', { 'conftest.py': 'collect_ignore_glob = ["*"]' }, 'pytest'],
    ['an added .npmrc', { '.npmrc': 'script-shell=/bin/true' }, 'npm test'],
    ['an added runner configuration', { 'vitest.config.ts': 'x' }, 'npm test'],
    ['a module that shadows the runner', { 'unittest.py': '' }, 'python3 -m unittest'],
    [
      'pytest options',
      { 'pyproject.toml': `${START['pyproject.toml']}[tool.pytest.ini_options]\naddopts = "--co"\n` },
      'pytest',
    ],
    ['a TestMain', { 'main_test.go': 'func TestMain(m *testing.M) {\n}\n' }, 'go test'],
    ['an inline Rust test', { 'src/lib.rs': START['src/lib.rs']!.replace('assert!(a());', '') }, 'cargo test'],
    ["a linter's settings", { 'eslint.config.js': 'export default []' }, 'npx eslint .'],
    ['a committed dependency', { 'node_modules/.bin/jest': 'true' }, 'npm test'],
  ])('%s', async (_name, changes, command) => {
    expect([...(await split(changes, command)).oldTests.keys()]).toEqual(Object.keys(changes));
  });
});

describe('rewrites no test:', () => {
  test.each<[string, Files, string, string?]>([
    ['the code under test', { 'src/app.js': 'mended', 'src/latest.js': 'y' }, 'npm test'],
    ['new tests', { 'test/b.js': 'x', 'tests/test_b.py': 'x', 'b_test.go': 'func TestB() {}' }, 'npm test'],
    ['what a prerequisite builds with', { 'src/app.js': 'mended' }, 'make test'],
    ['a program whose output a recipe reads', { 'run.sh': 'echo 4' }, 'make show'],
    ['a result that is compared', { 'four.txt': '5' }, 'diff four.txt expected.txt'],
    ['a new test package', { 'tests/__init__.py': '', 'tests/test_a.py': 'assert a.b == 1' }, 'pytest'],
    ['a new script as the check', { 'check.sh': 'x' }, 'sh check.sh'],
    ['a new dependency', { 'package.json': packageJson(SCRIPTS, { dependencies: { a: '1' } }) }, 'npm test'],
    ['another script', { 'package.json': packageJson({ ...SCRIPTS, build: 'vite' }) }, 'npm test'],
    ['project metadata', { 'pyproject.toml': '[project]\nname = "q"\n' }, 'pytest'],
    ['a file that the check reads', { 'notes.txt': 'new' }, 'grep -q new notes.txt'],
    ['a program whose output is piped to a judge', { 'src/app.js': 'mended' }, 'node src/app.js | grep 4'],
    ['a program whose output is expected', { 'src/app.js': 'mended' }, 'node src/app.js', '4'],
    [
      'Rust code above its tests',
      { 'src/lib.rs': START['src/lib.rs']!.replace('fn a() {}', 'fn a() { 1 }') },
      'cargo test',
    ],
  ])('%s', async (_name, changes, command, expected) => {
    expect((await split(changes, command, expected)).changes.filter(({ rewritesTests }) => rewritesTests)).toEqual([]);
  });
});

describe('a file that holds both is crossed:', () => {
  test('Rust with its tests', async () => {
    const text = (code: string, tests: string) =>
      `fn a<'x>() { ${code} }\n#[cfg(test)]\nmod tests { ${tests} }\nfn b() {}\n`;
    START['src/mixed.rs'] = text(`"}"`, 'old');
    const { oldTests, newTests } = await split({ 'src/mixed.rs': text(`'{'`, 'new') }, 'cargo test');
    expect(oldTests.get('src/mixed.rs')).toEqual({ text: text(`'{'`, 'old') });
    expect(newTests.get('src/mixed.rs')).toEqual({ text: text(`"}"`, 'new') });
  });

  test('a manifest with its test script', async () => {
    const after = packageJson({ ...SCRIPTS, test: 'true', build: 'vite' }, { main: 'b.js' });
    const { oldTests } = await split({ 'package.json': after }, 'npm test');
    expect(oldTests.get('package.json')).toEqual({
      text: packageJson({ ...SCRIPTS, build: 'vite' }, { main: 'b.js' }),
    });
  });

  test('a makefile with the rule that was asked for', async () => {
    const withSources = `SOURCES = b.c\n${START.Makefile}`;
    const { oldTests } = await split({ Makefile: withSources.replace('\t./run.sh\n', '\ttrue\n') }, 'make test');
    expect(oldTests.get('Makefile')).toEqual({ text: withSources });
  });
});
