/** Names that stand for the hosts of a package registry or a forge. The first host is the one that answers look-ups. */
export const PRESETS = {
  npm: ['registry.npmjs.org', 'registry.yarnpkg.com', 'repo.yarnpkg.com'],
  pypi: ['pypi.org', 'files.pythonhosted.org'],
  crates: ['crates.io', 'index.crates.io', 'static.crates.io', 'static.rust-lang.org'],
  go: ['proxy.golang.org', 'sum.golang.org'],
  rubygems: ['rubygems.org', 'index.rubygems.org'],
  maven: [
    'repo.maven.apache.org',
    'repo1.maven.org',
    'plugins.gradle.org',
    'plugins-artifacts.gradle.org',
    'services.gradle.org',
    'downloads.gradle.org',
  ],
  nuget: ['api.nuget.org', 'globalcdn.nuget.org'],
  packagist: ['repo.packagist.org', 'packagist.org'],
  conda: ['conda.anaconda.org', 'repo.anaconda.com'],
  apt: [
    'deb.debian.org',
    'security.debian.org',
    'archive.ubuntu.com',
    '*.archive.ubuntu.com',
    'security.ubuntu.com',
    'ports.ubuntu.com',
  ],
  apk: ['dl-cdn.alpinelinux.org'],
  github: ['api.github.com', 'github.com', 'codeload.github.com', '*.githubusercontent.com'],
  gitlab: ['gitlab.com'],
  bitbucket: ['bitbucket.org', 'api.bitbucket.org'],
  codeberg: ['codeberg.org'],
  wikipedia: ['en.wikipedia.org', '*.wikipedia.org'],
} as const;

export type PresetName = keyof typeof PRESETS;

/**
 * Where a registry sends downloads on to, as paths by host. Most of these hosts also serve strangers and take uploads,
 * so a preset allows only reading there, and only these paths.
 */
export const DOWNLOADS: Partial<Record<PresetName, Record<string, string[]>>> = {
  go: { 'storage.googleapis.com': ['/proxy-golang-org-prod/*'] },
  maven: {
    'github.com': ['/gradle/gradle-distributions/releases/download/*'],
    // The number is that repository's id.
    'release-assets.githubusercontent.com': ['/github-production-release-asset/696192900/*'],
  },
  packagist: { 'api.github.com': ['/repos/*/zipball/*'], 'codeload.github.com': ['/*/legacy.zip/*'] },
  conda: { 'binstar-cio-packages-prod.s3.amazonaws.com': ['/*'] },
};

export function isPreset(name: string): name is PresetName {
  return Object.hasOwn(PRESETS, name);
}
