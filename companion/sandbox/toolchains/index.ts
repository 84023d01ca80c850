import { readlinkSync } from 'node:fs';
import { basename, dirname, isAbsolute, join, relative, resolve } from 'node:path';
import type { Environment } from '../../protocol/shapes';
import { pathFolders } from '../../system/programs';
import { homeOf } from '../environment';
import type { Visibility } from '../layout';
import { entriesOf, expand, isWithin, selfAndParents, realPath, statOf } from '../paths';
import type { SandboxSpec } from '../types';
import { type Toolchain, TOOLCHAINS } from './known-toolchains';
import { interpreterOf, virtualEnvironments } from './python';
import { type OutsideEnvironment, poetryChoices } from './python-environments';
import { systemFolders } from './system-folders';

const CREDENTIAL_NAMES =
  /^(\.?(npmrc|yarnrc(\.yml)?|condarc|mambarc|netrc|pypirc|gemrc|gitconfig|git-credentials|credentials(\.\w+)?)|\.env(\..*|rc)?|pip\.conf|uv\.toml|auth\.(json|toml)|id_(rsa|ecdsa|ed25519))$/;
const CREDENTIAL_PATHS = ['.git/config', 'conf/settings.xml', 'pkgs/urls', 'pkgs/urls.txt'];
/** Under the home folder. These are never mounted, even if PATH or a symlink points there. */
const PRIVATE_FOLDERS =
  '.ssh .gnupg .aws .azure .kube .docker .config/gcloud .config/gh .local/share/keyrings Library/Keychains';
/** These hold more than programs, so neither they nor their parents are mounted whole. */
const SHARED_IN_HOME = ['.local/share', '.config', '.cache', 'Library/Application Support', 'Library/Caches'];
const SHARED_ELSEWHERE = [
  '/tmp',
  '/var/tmp',
  '/opt',
  '/mnt',
  '/media',
  '/srv',
  '/private/tmp',
  '/private/var/folders',
  '/Applications',
  '/Volumes',
  '/System/Volumes/Data',
];
/** The kernel's and the services' own folders, and WSL's Windows drives. */
const NEVER = /^\/(proc|sys|dev|(private\/)?etc|run|mnt\/[a-z])(\/|$)/;
/** A folder that contains one of these is an installation, and can be mounted whole. */
const INSTALLATION_MARKS = ['conda-meta', 'pyvenv.cfg', 'include/node', 'pkg/tool', 'lib/jvm.cfg', 'lib/rustlib'];
const BESIDE_BIN = ['lib', 'lib64', 'libexec', 'include'];

/** Mounts the system's programs and the user's toolchains, read-only and without their credential files. */
export class Toolchains {
  /** Links to make in the sandbox, each with where it leads. */
  readonly links: Map<string, string>;
  /** The variables that tell toolchains where they are. */
  readonly env: Environment = {};
  /** What has to be copied into folders of the layout before the first command. */
  readonly copies: { from: string[]; to: string }[] = [];
  private readonly shown: string[];
  private readonly namedHome: string;
  private readonly home: string;
  private readonly offLimits: string[];
  private readonly shared: string[];

  constructor(
    private readonly layout: Visibility,
    private readonly spec: SandboxSpec,
    environments: OutsideEnvironment[],
  ) {
    const system = systemFolders();
    this.links = system.links;
    this.shown = system.folders;
    this.namedHome = homeOf(spec.clientEnv);
    this.home = realPath(this.namedHome) ?? this.namedHome;
    const inHome = (name: string): string => realPath(join(this.home, name)) ?? join(this.home, name);
    this.offLimits = PRIVATE_FOLDERS.split(' ').map(inHome);
    this.shared = [this.home, spec.root, ...SHARED_IN_HOME.map(inHome), ...SHARED_ELSEWHERE];

    for (const folder of system.folders) layout.add({ source: folder, target: folder });
    if (!system.folders.includes(this.home)) layout.mask(this.home);
    for (const prefix of ['/usr', '/usr/local']) this.maskCredentials(prefix);
    if (this.namedHome !== this.home) this.link(this.namedHome, this.home);
    for (const toolchain of TOOLCHAINS) this.addKnown(toolchain);
    this.addEnvironments(environments);
    for (const folder of pathFolders(spec.clientEnv)) this.addPathFolder(resolve(folder));
    for (const venv of virtualEnvironments(spec.root, spec.dir)) this.addInterpreterOf(venv, spec.root);
    const active = spec.clientEnv.VIRTUAL_ENV;
    if (active && isAbsolute(active) && statOf(join(active, 'pyvenv.cfg'))) this.addPathFolder(resolve(active, 'bin'));
    this.placePythonInstalls();
  }

  /** Whether this real path is visible in the sandbox at the same path. */
  isShown(path: string): boolean {
    return this.shown.some((folder) => isWithin(path, folder));
  }

  private addKnown(toolchain: Toolchain): void {
    const { variable, places, parts = [''], prefixes = [], rehashes, writesBeside, keepsCache } = toolchain;
    const moved = variable && this.spec.clientEnv[variable];
    const named =
      moved && isAbsolute(moved) ? resolve(moved) : places.map((place) => resolve(this.home, place)).find(statOf);
    const real = named && !this.isProjects(named) && realPath(named);
    if (!named || !real) return;
    const shown = parts.flatMap((part) => expand(real, part)).filter((part) => this.show(part));
    if (shown.length === 0) return;
    // A cache's folder stays the sandbox's own, also where the user's is a link.
    for (const path of keepsCache ? shown : [real]) this.link(join(named, relative(real, path)), path);
    if (writesBeside && !isWithin(real, this.layout.home) && !this.isShown(real) && this.mayShow(real))
      this.layout.addWritable(real);
    if (rehashes) this.layout.addCopy(join(real, 'shims'));
    for (const prefix of prefixes.flatMap((pattern) => expand(real, pattern))) this.maskCredentials(prefix);
    if (variable && !keepsCache && (moved || this.layout.home !== this.home)) this.env[variable] = named;
  }

  /** They are copied, like one inside the project, so that packages can be installed into them. */
  private addEnvironments(environments: OutsideEnvironment[]): void {
    for (const { real, named } of environments) {
      if (!this.isShown(real)) {
        if (!this.mayShow(real)) continue;
        this.shown.push(real);
        const entries = entriesOf(real).filter(({ name }) => !CREDENTIAL_NAMES.test(name));
        this.copies.push({ from: entries.map(({ name }) => join(real, name)), to: this.layout.addWritable(real) });
      }
      this.link(named, real);
      this.addInterpreterOf(real, this.spec.root);
      if (named === this.spec.clientEnv.UV_PROJECT_ENVIRONMENT) this.env.UV_PROJECT_ENVIRONMENT = named;
    }
    const choices = poetryChoices(environments);
    if (choices) this.layout.writeInHome('.cache/pypoetry/virtualenvs/envs.toml', choices);
  }

  private addPathFolder(named: string): void {
    if (NEVER.test(named) && !named.startsWith('/run/') && !named.startsWith('/etc/profiles/')) return;
    // `npm run` puts these on PATH for every folder above its own.
    const real = !named.endsWith('/node_modules/.bin') && !this.isProjects(named) && realPath(named);
    if (!real || !this.addProgramFolder(real)) return;
    this.link(named, real);
    // A distribution's own folders link only to what is shown already.
    if (/^\/(usr\/)?s?bin$/.test(real)) return;
    for (const entry of entriesOf(real)) if (entry.isSymbolicLink()) this.addLinkedProgram(join(real, entry.name));
  }

  private addProgramFolder(folder: string): boolean {
    if (this.isShown(folder)) return true;
    const prefix = dirname(folder);
    if (!/^s?bin$/.test(basename(folder))) return this.show(folder);
    const isInstallation = isWithin(prefix, '/opt') || INSTALLATION_MARKS.some((mark) => statOf(join(prefix, mark)));
    if (isInstallation && this.show(prefix)) this.addInterpreterOf(prefix, prefix);
    else if (prefix !== this.home) for (const name of BESIDE_BIN) this.show(join(prefix, name));
    return this.show(folder);
  }

  /** pipx, uv, npm and hand-made installs all put links on PATH. */
  private addLinkedProgram(link: string): void {
    const real = realPath(link);
    if (!real) return;
    if (!this.isShown(real)) {
      const stats = statOf(real);
      if (!stats?.isFile() || (stats.mode & 0o111) === 0 || this.isProjects(real)) return;
      const packages = /^.*?\/node_modules(?=\/)/.exec(real)?.[0];
      if (packages) this.show(packages);
      else if (basename(dirname(real)) === 'bin') this.addProgramFolder(dirname(real));
      if (!this.show(real)) return;
    }
    this.link(resolve(dirname(link), readlinkSync(link)), real);
  }

  private addInterpreterOf(venv: string, owner: string): void {
    const python = interpreterOf(venv, owner);
    if (!python) return;
    const prefix = dirname(dirname(python.real));
    // An interpreter's own installation holds the libraries that its modules load.
    const isOwnPrefix = /python|pypy|\d\.\d/i.test(basename(prefix)) || statOf(join(prefix, 'conda-meta'));
    if (!(isOwnPrefix && this.show(prefix))) for (const path of [python.real, ...python.libraries]) this.show(path);
    if (this.isShown(python.real)) this.link(python.named, python.real);
  }

  /** Outside a virtual environment pip installs into ~/.local. Where that is read-only, it gets another place. */
  private placePythonInstalls(): void {
    if (!['bin', 'lib'].some((name) => this.isShown(join(this.home, '.local', name)))) return;
    this.env.PYTHONUSERBASE = join(this.layout.home, '.python-user');
    for (const packages of expand(this.home, '.local/lib/python*/site-packages')) {
      this.layout.writeInHome(
        join('.python-user', relative(join(this.home, '.local'), packages), 'host.pth'),
        packages,
      );
    }
  }

  /** Mounts the path if that is allowed, and returns whether it is now visible. */
  private show(named: string): boolean {
    const real = realPath(named);
    if (!real) return false;
    if (!this.isShown(real)) {
      if (!this.mayShow(real)) return false;
      this.shown.push(real);
      this.layout.add({ source: real, target: real });
      this.maskCredentials(real);
    }
    this.link(named, real);
    return true;
  }

  private mayShow(real: string): boolean {
    if (NEVER.test(real) || this.layout.isHidden(real) || this.isProjects(real)) return false;
    if (this.shared.some((folder) => isWithin(folder, real))) return false;
    return !this.offLimits.some((folder) => isWithin(real, folder) || isWithin(folder, real));
  }

  private link(named: string, real: string): void {
    const inHome = named !== this.namedHome && isWithin(named, this.namedHome);
    const path = inHome ? join(this.home, relative(this.namedHome, named)) : named;
    if (path !== real && !this.links.has(path)) this.links.set(path, real);
  }

  /**
   * Whether the project controls where this path leads. If the project contains the home, its dot-folders are exempt.
   */
  private isProjects(path: string): boolean {
    const { root } = this.spec;
    if (isWithin(this.home, root) && [this.home, this.namedHome].some((home) => path.startsWith(`${home}/.`))) {
      return /\/\.venv(\/|$)/.test(path);
    }
    return selfAndParents(path).some((step) => step === root || realPath(step) === root);
  }

  private maskCredentials(prefix: string): void {
    const listed = [prefix, join(prefix, 'etc')].flatMap((dir) =>
      entriesOf(dir)
        .filter((entry) => CREDENTIAL_NAMES.test(entry.name) || entry.isSocket())
        .map(({ name }) => join(dir, name)),
    );
    for (const path of [...listed, ...CREDENTIAL_PATHS.map((name) => join(prefix, name))]) {
      const real = realPath(path);
      if (real) this.layout.mask(real);
    }
  }
}
