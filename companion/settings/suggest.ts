import { parse } from 'jsonc-parser';
import { type Detected, detectManagers, installCommand } from './ecosystems';
import { type Folder, foldersUpTo, rootOf } from './folders';

/** Files whose presence decides the test command. */
const TEST_COMMANDS: [file: string, command: string][] = [
  ['Cargo.toml', 'cargo test'],
  ['go.mod', 'go test ./...'],
  ['gradlew', './gradlew test'],
  ['mvnw', './mvnw -B test'],
  ['pom.xml', 'mvn -B test'],
  ['build.gradle', 'gradle test'],
  ['build.gradle.kts', 'gradle test'],
  ['.rspec', 'bundle exec rspec'],
  ['phpunit.xml', 'vendor/bin/phpunit'],
  ['phpunit.xml.dist', 'vendor/bin/phpunit'],
  ['mix.exs', 'mix test'],
  ['Package.swift', 'swift test'],
  ['deno.json', 'deno test'],
];
const PYTHON_FILES = [
  'pyproject.toml',
  'setup.cfg',
  'setup.py',
  'tox.ini',
  'Pipfile',
  'requirements.txt',
  'requirements-dev.txt',
];

/** The command that installs what the manifests in `dir` ask for, on top of what is installed. */
export async function suggestInstall(dir: string): Promise<string | undefined> {
  return installCommand(await detectManagers(await foldersUpTo(rootOf(dir), dir)), 'update');
}

/** The project's usual test command. It is always one of ours, never text from the project. */
export async function suggestCheck(dir: string): Promise<string | undefined> {
  const folders = await foldersUpTo(rootOf(dir), dir);
  const [here] = folders as [Folder];
  const managers = await detectManagers(folders);
  const managerFor = (preset: string): Detected | undefined => managers.find((found) => found.preset === preset);
  if (hasTestScript(await here.read('package.json'))) return `${managerFor('npm')?.runner ?? 'npm'} test`;
  return (
    TEST_COMMANDS.find(([file]) => here.has(file))?.[1] ??
    (await makeTarget(here)) ??
    (await pythonTests(here, managerFor('pypi')))
  );
}

function hasTestScript(packageJson: string): boolean {
  try {
    const script: unknown = parse(packageJson)?.scripts?.test;
    return typeof script === 'string' && script.trim() !== '' && !script.includes('no test specified');
  } catch {
    // Nested too deep for the parser.
    return false;
  }
}

async function makeTarget(here: Folder): Promise<string | undefined> {
  const makefile = await here.read('Makefile');
  const target = ['test', 'check'].find((name) => new RegExp(`^${name} *:(?!=)`, 'm').test(makefile));
  return target && `make ${target}`;
}

async function pythonTests(here: Folder, manager: Detected | undefined): Promise<string | undefined> {
  // A virtual environment that only `setup` would make may never be there.
  const managed = manager?.runner?.endsWith(' run') && `${manager.runner} python`;
  const python = managed || (here.has('.venv') ? '.venv/bin/python' : 'python3');
  const texts = await Promise.all(PYTHON_FILES.map((file) => here.read(file)));
  if (here.has('pytest.ini') || here.has('conftest.py') || texts.some((text) => text.includes('pytest'))) {
    return `${python} -m pytest`;
  }
  if (here.has('manage.py')) return `${python} manage.py test`;
  const tests = ['tests', 'test'].find((name) => here.has(name));
  return tests && PYTHON_FILES.some((file) => here.has(file))
    ? `${python} -m unittest discover -s ${tests}`
    : undefined;
}
