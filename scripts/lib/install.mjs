import { existsSync, mkdirSync, readFileSync, rmSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { ensureMicromamba } from './micromamba.mjs';
import { agree, devDir, findProgram, foreground, HAS_PERSON, quietly, ROOT, say } from './run.mjs';

const APT = ['env', 'DEBIAN_FRONTEND=noninteractive', 'apt-get', '-qq', '-o', 'DPkg::Lock::Timeout=300'];

/** The commands that install packages, by the program that shows which system this is. */
const MANAGERS = {
  'apt-get': (names) => [
    [...APT, 'update'],
    [...APT, 'install', '-y', '--no-install-recommends', ...names],
  ],
  dnf: (names) => [['dnf', 'install', '-y', ...names]],
  pacman: (names) => [['pacman', '-S', '--needed', '--noconfirm', ...names]],
  zypper: (names) => [['zypper', '--non-interactive', 'install', ...names]],
  apk: (names) => [['apk', 'add', ...names]],
  brew: (names) => [['brew', 'install', ...names]],
};

function readJson(path) {
  return existsSync(join(ROOT, path)) ? JSON.parse(readFileSync(join(ROOT, path), 'utf8')) : undefined;
}

/** Whether a package that we name is absent, or not at the lockfile's version. */
export function lacksNpmPackages() {
  const { packages } = readJson('package-lock.json');
  return Object.keys({ ...packages[''].dependencies, ...packages[''].devDependencies }).some(
    (name) => readJson(`node_modules/${name}/package.json`)?.version !== packages[`node_modules/${name}`].version,
  );
}

export function installNpmPackages() {
  // Every native part comes prebuilt, and `prepare` would only build a second time.
  return quietly(['npm', 'ci', '--include=dev', '--ignore-scripts', '--no-audit', '--no-fund']);
}

/** Of a table from package to program, the packages whose program is absent. */
export function absentPackages(table) {
  return Object.keys(table).filter((name) => !findProgram(table[name]));
}

/**
 * Asks for leave, and for sudo's password, while the terminal is still free. Resolves with the work to do, which
 * fails with the reason if the packages cannot be installed.
 */
export async function prepareSystemInstall(names, managers = Object.keys(MANAGERS)) {
  const cannot = (reason) => () => Promise.reject(new Error(`${reason} Install these yourself: ${names.join(' ')}`));
  const manager = managers.find(findProgram);
  if (!manager) return cannot(`This system has no ${managers.join(', ')}.`);
  const needsSudo = manager !== 'brew' && process.getuid() !== 0;
  if (needsSudo && !findProgram('sudo')) return cannot('Only root can install packages, and there is no sudo.');
  if (!(await agree(`Install ${names.join(', ')} with ${needsSudo ? 'sudo ' : ''}${manager}?`))) {
    return cannot('You chose not to.');
  }
  if (needsSudo && (await foreground(HAS_PERSON ? ['sudo', '-v'] : ['sudo', '-n', 'true'])) !== 0) {
    return cannot('sudo refused.');
  }
  return async () => {
    const commands = MANAGERS[manager](names).map((command) => (needsSudo ? ['sudo', '-n', ...command] : command));
    const install = commands.pop();
    // One unreachable source fails an update, although the others may have all that is needed.
    for (const command of commands) await quietly(command).catch((error) => say(error.message));
    await quietly(install);
  };
}

export function lacksCondaEnvironment(name, { program, platform }) {
  return !existsSync(join(devDir(name), platform ? '' : 'bin', program));
}

export async function installCondaEnvironment(name, { packages, platform }) {
  const micromamba = await ensureMicromamba();
  const dir = devDir(name);
  const clear = () => rmSync(dir, { recursive: true, force: true });
  clear();
  mkdirSync(dirname(dir), { recursive: true });
  await quietly([
    micromamba,
    'create',
    '-y',
    '-q',
    '-p',
    dir,
    '-c',
    'conda-forge',
    '--override-channels',
    ...(platform ? ['--platform', platform] : []),
    ...packages,
  ]).catch((error) => {
    clear();
    throw error;
  });
}

export function lacksNpmSet(name, { program }) {
  return !existsSync(join(devDir(name), 'bin', program));
}

export function installNpmSet(name, { packages }) {
  mkdirSync(devDir(name), { recursive: true });
  return quietly(['npm', 'install', '--global', '--prefix', devDir(name), '--no-audit', '--no-fund', ...packages]);
}
