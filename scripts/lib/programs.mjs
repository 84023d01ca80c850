// What the tests and benchmarks need beside Node and git. `npm test` installs whatever is absent.
import { findProgram } from './run.mjs';

const forCluster = (table) => (process.env.TEST_CLUSTER ? table : {});
/** Only `npm run test:all` has the files that need these. Wine runs x86-64 programs on that processor alone. */
const forWindows = (table) => (process.env.TEST_ALL && process.arch === 'x64' ? table : {});

/** Debian packages, each with the program on PATH, or the absolute path, that shows it is there. */
export const DEBIAN = {
  tmux: 'tmux',
  bubblewrap: 'bwrap',
  procps: 'ps',
  // For Seatbelt, and the stand-in for its sandbox-exec.
  lsof: 'lsof',
  'perl-base': 'perl',
  curl: 'curl',
  python3: 'python3',
  'python3-pip': 'pip3',
  'python3-venv': '/usr/share/python-wheels',
  maven: 'mvn',
  'default-jdk-headless': 'javac',
  // What Maven and Gradle need to run a project's tests with no network.
  'libmaven-compiler-plugin-java': '/usr/share/maven-repo/org/apache/maven/plugins/maven-compiler-plugin',
  'libmaven-resources-plugin-java': '/usr/share/maven-repo/org/apache/maven/plugins/maven-resources-plugin',
  'libsurefire-java': '/usr/share/maven-repo/org/apache/maven/plugins/maven-surefire-plugin',
  junit4: '/usr/share/java/junit4.jar',
  junit5: '/usr/share/java/junit-jupiter-api.jar',
  make: 'make',
  // Rust links with these.
  gcc: 'cc',
  'libc6-dev': '/usr/include/stdio.h',
  chromium: 'chromium',
  postgresql: 'pg_lsclusters',
  openssl: 'openssl',
  // Container engines, with and without root, and the images that they are tested on.
  podman: 'podman',
  'docker.io': '/usr/sbin/dockerd',
  runc: 'runc',
  uidmap: 'newuidmap',
  rootlesskit: 'rootlesskit',
  mmdebstrap: 'mmdebstrap',
  'busybox-static': 'busybox',
  // Virtual machines, and the making of their images.
  'qemu-system-x86': 'qemu-system-x86_64',
  'qemu-utils': 'qemu-img',
  e2fsprogs: '/sbin/mke2fs',
  fakeroot: 'fakeroot',
  // A disk that ignores case, as a Mac's does.
  'exfat-fuse': '/sbin/mount.exfat-fuse',
  exfatprogs: '/sbin/mkfs.exfat',
  // Network namespaces, for rooms across a partition.
  iproute2: '/sbin/ip',
  ...forCluster({
    containerd: 'containerd',
    'containernetworking-plugins': '/usr/lib/cni/ptp',
    iptables: '/usr/sbin/iptables',
  }),
  // It reads the answer file for Windows Setup.
  'libxml2-utils': 'xmllint',
  ...forWindows({
    wine: 'wine',
    wine64: '/usr/lib/wine/wine64',
    // What `image build` needs for Windows.
    ovmf: '/usr/share/OVMF',
    '7zip': '7zz',
    xorriso: 'xorriso',
    // To make discs like Microsoft's, and a program that stands in for Setup.
    wimtools: 'wimlib-imagex',
    genisoimage: 'genisoimage',
    mtools: 'mcopy',
    'gnu-efi': '/usr/include/efi',
  }),
  // For srt, the benchmarks' peer.
  socat: 'socat',
  ripgrep: 'rg',
};

/** conda-forge environments, each made in `devDir(name)`: the packages, and a program in its bin folder (or, for Windows, at its top). */
export const CONDA = {
  'code-server': { packages: ['code-server'], program: 'code-server' },
  actionlint: { packages: ['actionlint'], program: 'actionlint' },
  gitea: { packages: ['gitea'], program: 'gitea' },
  'git-lfs': { packages: ['git-lfs'], program: 'git-lfs' },
  ollama: { packages: ['ollama=*=cpu*'], program: 'ollama' },
  // Toolchains and test runners of users' projects.
  go: { packages: ['go-nocgo'], program: 'go' },
  gradle: { packages: ['gradle', 'openjdk=17'], program: 'gradle' },
  pytest: {
    packages: ['python=3.13', 'pytest', 'pytest-xdist', 'pytest-cov', 'pytest-rerunfailures'],
    program: 'pytest',
  },
  ...(process.env.TEST_STORES && {
    'python-managers': {
      packages: ['python=3.11', 'poetry', 'pipenv', 'setuptools<80', 'pdm', 'hatch'],
      program: 'poetry',
    },
  }),
  'node-24': { packages: ['nodejs=24'], program: 'node' },
  ...forWindows({
    windows: {
      platform: 'win-64',
      packages: ['nodejs=22', 'powershell', 'python=3.12', 'pytest'],
      program: 'node.exe',
    },
  }),
  ...(findProgram('cargo') ? {} : { rust: { packages: ['rust'], program: 'cargo' } }),
  ...forCluster({
    kubernetes: {
      packages: ['kubernetes-server=1.34', 'kubernetes-node=1.34', 'kubernetes-client=1.34', 'etcd'],
      program: 'kubelet',
    },
  }),
};

/** npm packages that are too large for everyone's `npm ci`, each set in `devDir(name)`. */
export const NPM = {
  monorepo: { packages: ['pnpm@9', '@playwright/test@1'], program: 'pnpm' },
  runners: { packages: ['jest@30', 'mocha@11', 'c8@10', 'nyc@17', 'tsx@4', 'tape@5'], program: 'jest' },
  agents: {
    packages: ['@anthropic-ai/claude-code@2.1.358', '@openai/codex@0.177.3', 'opencode-ai@1.19.5'],
    program: 'opencode',
  },
};
