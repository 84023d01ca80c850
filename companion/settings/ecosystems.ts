import { basename } from 'node:path';
import { type Folder, ignores } from './folders';

/** A package manager, and the file that shows a project uses it. */
interface Manager {
  file: string;
  /** What that file, or `in`, must also hold. */
  holds?: RegExp;
  in?: string;
  /** Installs exactly what the lockfile says. */
  install: string;
  /** Installs what the manifest asks for, even if the lockfile lags. The default is `install`. */
  update?: string;
  /** Goes before the name of one of the project's scripts or tools. */
  runner?: string;
}

interface Ecosystem {
  /** The network preset of its registry. */
  preset: string;
  /** Absent where the default image has the tools. */
  image?: string;
  /** The likelier comes first. */
  managers: Manager[];
}

export interface Detected extends Manager, Omit<Ecosystem, 'managers'> {
  /** How many folders above the starting one its file is. */
  levelsUp: number;
}

const NPM_UPDATE = 'npm install --no-save --no-audit --no-fund';
const PIP = 'python3 -m venv .venv && .venv/bin/python -m pip install';
const pnpm = { install: 'pnpm install --frozen-lockfile', update: 'pnpm install --no-frozen-lockfile', runner: 'pnpm' };
const yarn = { update: 'yarn install --no-immutable', runner: 'yarn' };
const bun = { install: 'bun install --frozen-lockfile', update: 'bun install', runner: 'bun run' };
const npm = { install: 'npm ci --no-audit --no-fund', update: NPM_UPDATE };
const venv = { runner: '.venv/bin/python -m' };

const ECOSYSTEMS: Ecosystem[] = [
  {
    preset: 'npm',
    managers: [
      { file: 'pnpm-lock.yaml', ...pnpm },
      { file: '.yarnrc.yml', ...yarn, install: 'yarn install --immutable' },
      { file: 'yarn.lock', ...yarn, install: 'yarn install --frozen-lockfile', update: 'yarn install' },
      { file: 'bun.lock', ...bun },
      { file: 'bun.lockb', ...bun },
      { file: 'package-lock.json', ...npm },
      { file: 'npm-shrinkwrap.json', ...npm },
      { file: 'package.json', holds: /"(d|devD)ependencies"\s*:\s*\{\s*"/, install: NPM_UPDATE },
    ],
  },
  {
    preset: 'pypi',
    managers: [
      { file: 'uv.lock', install: 'uv sync --frozen', update: 'uv sync', runner: 'uv run' },
      { file: 'poetry.lock', install: 'poetry install', runner: 'poetry run' },
      { file: 'pdm.lock', install: 'pdm sync', update: 'pdm install', runner: 'pdm run' },
      { file: 'Pipfile.lock', install: 'pipenv sync --dev', update: 'pipenv install --dev', runner: 'pipenv run' },
      {
        file: 'requirements.txt',
        in: 'requirements-dev.txt',
        holds: /\w/,
        install: `${PIP} -r requirements.txt -r requirements-dev.txt`,
        ...venv,
      },
      { file: 'requirements.txt', install: `${PIP} -r requirements.txt`, ...venv },
      { file: 'pyproject.toml', holds: /^\[project\]/m, install: `${PIP} -e .`, ...venv },
    ],
  },
  {
    preset: 'crates',
    image: 'rust:1',
    managers: [{ file: 'Cargo.lock', install: 'cargo fetch --locked', update: 'cargo fetch' }],
  },
  { preset: 'go', image: 'golang:1', managers: [{ file: 'go.sum', install: 'go mod download' }] },
  {
    preset: 'rubygems',
    image: 'ruby:3',
    managers: [{ file: 'Gemfile.lock', install: 'bundle config set --global path vendor/bundle && bundle install' }],
  },
  {
    preset: 'packagist',
    image: 'composer:2',
    managers: [{ file: 'composer.lock', install: 'composer install --no-interaction' }],
  },
  { preset: 'maven', image: 'maven:3', managers: [{ file: 'pom.xml', install: 'mvn -B dependency:go-offline' }] },
];

const LOCKFILES =
  /^(package-lock\.json|npm-shrinkwrap\.json|pnpm-lock\.yaml|bun\.lockb|go\.sum|pom\.xml|gradle\.lockfile|packages\.lock\.json|(yarn|bun|uv|poetry|pdm|Pipfile|Cargo|Gemfile|composer)\.lock|([\w.]+[-_])?requirements[\w.-]*\.txt)$/;
const MANIFESTS =
  /^(package\.json|pnpm-workspace\.yaml|pyproject\.toml|setup\.(py|cfg)|Pipfile|Cargo\.toml|go\.(mod|work)|Gemfile|composer\.json|build\.gradle(\.kts)?)$/;

export function isLockfile(path: string): boolean {
  return LOCKFILES.test(basename(path)) || /(^|\/)requirements\/[^/]+\.txt$/.test(path);
}

/** Whether this file says which packages a project needs. Lockfiles count. */
export function isDependencyManifest(path: string): boolean {
  return isLockfile(path) || MANIFESTS.test(basename(path));
}

/** At most one package manager for each language. A lockfile further up beats a bare manifest, as in a monorepo. */
export async function detectManagers(folders: Folder[]): Promise<Detected[]> {
  const detected: Detected[] = [];
  for (const { managers, ...ecosystem } of ECOSYSTEMS) {
    const found: Detected[] = [];
    for (const [levelsUp, folder] of folders.entries()) {
      for (const manager of managers.filter(({ file }) => folder.has(file))) {
        if (manager.holds && !manager.holds.test(await folder.read(manager.in ?? manager.file))) continue;
        // No commit updates an ignored lockfile, so it lags as soon as the work adds a package.
        const lags = manager.update !== undefined && (await ignores(folders.slice(levelsUp), manager.file));
        found.push({ ...ecosystem, ...manager, ...(lags && { install: manager.update }), levelsUp });
      }
    }
    const best = found.find(({ file }) => !MANIFESTS.test(file)) ?? found[0];
    if (best) detected.push(best);
  }
  return detected;
}

/** One command for all of them, to run in the starting folder. */
export function installCommand(detected: Detected[], how: 'install' | 'update'): string | undefined {
  const commands = detected.map((manager) => {
    const command = manager[how] ?? manager.install;
    return manager.levelsUp === 0 ? command : `(cd ${'../'.repeat(manager.levelsUp)} && ${command})`;
  });
  return commands.join(' && ') || undefined;
}
