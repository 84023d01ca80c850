export interface Toolchain {
  /** The environment variable that overrides its location. */
  variable?: string;
  /** Its default locations, under the home folder or absolute. The first that exists is used. */
  places: string[];
  /** The paths in it to mount (default: all). The rest of its folder is private and writable, for caches. */
  parts?: string[];
  /** Installations in it, each of which may have credential files of its own. */
  prefixes?: string[];
  /** It rewrites its `shims` after every install, and fails if it cannot, so it gets a private copy of them. */
  rehashes?: boolean;
  /** It creates folders next to `parts` when it runs, so that must be possible outside the home folder too. */
  writesBeside?: boolean;
  /** The variable also names a cache, so it must not point outside the private home. */
  keepsCache?: boolean;
}

const CONDA_PLACES = ['miniconda3', 'miniforge3', 'mambaforge', 'anaconda3', 'miniconda', '/opt/conda'];

/** Toolchains that need more than the folder which they put on PATH. */
export const TOOLCHAINS: Toolchain[] = [
  { variable: 'NVM_DIR', places: ['.nvm', '.config/nvm'], prefixes: ['versions/node/*'] },
  {
    variable: 'FNM_DIR',
    places: ['.local/share/fnm', '.fnm', 'Library/Application Support/fnm'],
    prefixes: ['node-versions/*/installation'],
  },
  {
    variable: 'VOLTA_HOME',
    places: ['.volta'],
    parts: ['bin', 'layout.v*', 'tools/image', 'tools/inventory', 'tools/shared', 'tools/user'],
    prefixes: ['tools/image/node/*'],
  },
  { variable: 'COREPACK_HOME', places: ['.cache/node/corepack'], parts: ['v1/*/*', 'lastKnownGood.json'] },
  {
    variable: 'PNPM_HOME',
    places: ['.local/share/pnpm', 'Library/pnpm'],
    parts: ['pn*', 'bin', 'global', 'nodejs', '.tools'],
  },
  { variable: 'BUN_INSTALL', places: ['.bun'], parts: ['bin', 'install/global/node_modules'], keepsCache: true },
  {
    variable: 'PLAYWRIGHT_BROWSERS_PATH',
    places: ['.cache/ms-playwright', 'Library/Caches/ms-playwright'],
    parts: ['chrom*', 'f*', 'webkit*'],
  },
  { variable: 'ASDF_DATA_DIR', places: ['.asdf'], prefixes: ['installs/*/*'], rehashes: true },
  { places: ['.tool-versions'] },
  {
    variable: 'MISE_DATA_DIR',
    places: ['.local/share/mise'],
    parts: ['bin', 'installs', 'plugins', 'shims'],
    prefixes: ['installs/*/*'],
  },
  { variable: 'PYENV_ROOT', places: ['.pyenv'], prefixes: ['versions/*'], rehashes: true },
  { variable: 'UV_PYTHON_INSTALL_DIR', places: ['.local/share/uv/python'], parts: ['*'], prefixes: ['*'] },
  { places: CONDA_PLACES, prefixes: ['envs/*'] },
  { variable: 'RBENV_ROOT', places: ['.rbenv'], prefixes: ['versions/*'], rehashes: true },
  { variable: 'NODENV_ROOT', places: ['.nodenv'], prefixes: ['versions/*'], rehashes: true },
  { variable: 'RUSTUP_HOME', places: ['.rustup'], parts: ['toolchains', 'settings.toml'], writesBeside: true },
  { variable: 'CARGO_HOME', places: ['.cargo'], parts: ['bin', 'env'], keepsCache: true },
  { variable: 'GOROOT', places: [] },
  { variable: 'GRADLE_USER_HOME', places: ['.gradle'], parts: ['jdks/*'], keepsCache: true },
  { variable: 'JAVA_HOME', places: [] },
  { places: ['Library/Java/JavaVirtualMachines'] },
  { variable: 'DOTNET_ROOT', places: [] },
  { variable: 'SDKMAN_DIR', places: ['.sdkman'], parts: ['candidates'], prefixes: ['candidates/*/*'] },
  { variable: 'HOMEBREW_PREFIX', places: ['/home/linuxbrew/.linuxbrew'], parts: ['Cellar', 'opt', 'share'] },
  { places: ['/opt/google/chrome'] },
];
