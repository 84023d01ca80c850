import { createHash } from 'node:crypto';
import { readlinkSync } from 'node:fs';
import { isAbsolute, join, relative, resolve } from 'node:path';
import { SandporchError } from '../../protocol/errors';
import type { Environment } from '../../protocol/shapes';
import { findProgram } from '../../system/programs';
import { homeOf } from '../environment';
import { entriesOf, expand, isWithin, selfAndParents, realPath, statOf, textOf } from '../paths';
import { runProgram } from '../run-program';
import type { SandboxSpec } from '../types';
import { foldersNearTop } from './python';

/** A virtual environment of the project's that is kept outside it. */
export interface OutsideEnvironment {
  real: string;
  /** Where the project or its package manager looks for it in a sandbox, which has none of the user's settings. */
  named: string;
}

interface Manager {
  /** Under the home folder. */
  usual: string;
  onMac?: string;
  moved(env: Environment, home: string): string | undefined;
  /** Where in that folder its environments are. */
  pattern: string;
  /** The part of their paths that says which project they are for. */
  markOf(projectDir: string): string;
}

const digest = (algorithm: string, text: string): string =>
  createHash(algorithm).update(text).digest('base64url').slice(0, 8);
const under = (dir: string | undefined, path: string): string | undefined => (dir ? join(dir, path) : undefined);

const MANAGERS: Manager[] = [
  {
    usual: '.cache/pypoetry/virtualenvs',
    onMac: 'Library/Caches/pypoetry/virtualenvs',
    moved(env, home) {
      const settings = textOf(
        join(env.POETRY_CONFIG_DIR ?? join(env.XDG_CONFIG_HOME ?? join(home, '.config'), 'pypoetry'), 'config.toml'),
      );
      const setting = (name: string): string | undefined =>
        new RegExp(`^${name} *= *["'](.+)["']`, 'm').exec(settings)?.[1];
      const cache = env.POETRY_CACHE_DIR ?? setting('cache-dir') ?? under(env.XDG_CACHE_HOME, 'pypoetry');
      return env.POETRY_VIRTUALENVS_PATH ?? setting('path') ?? under(cache, 'virtualenvs');
    },
    pattern: '*',
    markOf: (dir) => `-${digest('sha256', dir)}-py`,
  },
  {
    usual: '.local/share/virtualenvs',
    moved: (env) => env.WORKON_HOME ?? under(env.XDG_DATA_HOME, 'virtualenvs'),
    pattern: '*',
    markOf: (dir) => `-${digest('sha256', join(dir, 'Pipfile'))}`,
  },
  {
    usual: '.local/share/pdm/venvs',
    onMac: 'Library/Application Support/pdm/venvs',
    moved: (env) => under(env.XDG_DATA_HOME, 'pdm/venvs'),
    pattern: '*',
    markOf: (dir) => `-${digest('md5', dir)}-`,
  },
  {
    usual: '.local/share/hatch/env/virtual',
    onMac: 'Library/Application Support/hatch/env/virtual',
    moved: (env) => under(env.HATCH_DATA_DIR ?? under(env.XDG_DATA_HOME, 'hatch'), 'env/virtual'),
    pattern: '*/*/*',
    markOf: (dir) => `/${digest('sha256', dir)}/`,
  },
];

/** Those of Poetry, Pipenv, PDM, Hatch, uv and virtualenvwrapper, and those that the user has linked to. */
export async function findOutsideEnvironments(spec: SandboxSpec): Promise<OutsideEnvironment[]> {
  const { root, dir, clientEnv } = spec;
  const home = homeOf(clientEnv);
  const folders = [
    ...new Set([...selfAndParents(dir).filter((path) => isWithin(path, root)), ...foldersNearTop(root, dir)]),
  ];
  const found: { path: string; named: string }[] = [];
  for (const { usual, onMac, moved, pattern, markOf } of MANAGERS) {
    const place = (process.platform === 'darwin' && onMac) || usual;
    const store = resolve(home, moved(clientEnv, home)?.replace(/^~\//, '') ?? place);
    const paths = expand(store, pattern);
    const marks = paths.length > 0 ? folders.map(markOf) : [];
    for (const path of paths.filter((path) => marks.some((mark) => path.includes(mark, store.length))))
      found.push({ path, named: join(home, usual, relative(store, path)) });
  }
  for (const path of expand(resolve(home, clientEnv.WORKON_HOME ?? '.virtualenvs'), '*')) {
    if (folders.includes(textOf(join(path, '.project')).trim())) found.push({ path, named: path });
  }
  const { UV_PROJECT_ENVIRONMENT: ofUv } = clientEnv;
  if (ofUv && isAbsolute(ofUv)) found.push({ path: ofUv, named: resolve(ofUv) });

  const links = folders
    .flatMap((folder) => entriesOf(folder).flatMap((entry) => (entry.isSymbolicLink() ? join(folder, entry.name) : [])))
    .filter(isEnvironment);
  // A link that is committed is the project's choice, and the project may be hostile.
  const usersOwn = links.length > 0 ? ((await spec.dependencies?.()) ?? []) : [];
  for (const path of links.filter((link) => usersOwn.includes(relative(root, link))))
    found.push({ path, named: resolve(path, '..', readlinkSync(path)) });

  return found.flatMap(({ path, named }) => {
    const real = realPath(path);
    return real && isEnvironment(real) && !isWithin(real, root) && !isWithin(root, real) ? [{ real, named }] : [];
  });
}

export async function copyEnvironments(
  copies: { from: string[]; to: string }[],
  { clientEnv, signal }: SandboxSpec,
): Promise<void> {
  const cp = findProgram('cp', clientEnv) ?? '/bin/cp';
  for (const { from, to } of copies) {
    const { ok, errorText } = await runProgram([cp, '-RPp', '--', ...from, to], { env: {}, timeoutMs: 0, signal });
    if (!ok) throw new SandporchError('setup', `The project's Python environment could not be copied: ${errorText}.`);
  }
}

function isEnvironment(path: string): boolean {
  return statOf(join(path, 'pyvenv.cfg')) !== undefined;
}

/** Poetry's record of which Python each project uses, filtered to these environments. */
export function poetryChoices(environments: OutsideEnvironment[]): string {
  const sections = new Set(environments.flatMap(({ real }) => textOf(join(real, '../envs.toml')).split(/^(?=\[)/m)));
  const isOwn = (section: string): boolean =>
    environments.some(({ real }) => real.includes(`/${/^\["?(.*?)"?\]/.exec(section)?.[1]}-py`));
  return [...sections].filter(isOwn).join('');
}
