import { existsSync } from 'node:fs';
import { delimiter, dirname, join } from 'node:path';
import { folderOf, isPlainName, namesIn, notDownloaded, textOf, textsOf } from './reading';
import type { Selection, StoreRequest } from './types';

/** Settings that change what a build does, each with the values that can hold no secret. */
const CARRIED: Record<string, RegExp> = {
  GOFLAGS: /(?<=^| )-(mod|tags|buildvcs|modcacherw|trimpath|count)(=\S*)?(?= |$)/g,
  GOPROXY: /^off$/g,
  GOSUMDB: /^off$/g,
  ...Object.fromEntries(
    'CGO_ENABLED GOEXPERIMENT GOTOOLCHAIN GOPRIVATE GONOPROXY GONOSUMDB'.split(' ').map((name) => [name, /.+/g]),
  ),
};
const TOOLCHAIN = 'golang.org/toolchain';

/** The downloads of the modules that `go.sum` lists. Go unpacks them itself, and checks them against that file. */
export async function selectGo(request: StoreRequest): Promise<Selection> {
  const settings = await readSettings(request);
  const gopath = settings.GOPATH?.split(delimiter)[0] || join(request.home, 'go');
  const downloads = join(settings.GOMODCACHE || join(gopath, 'pkg/mod'), 'cache/download');
  const files = new Set<string>();
  for (const text of textsOf(request, /go\.(work\.)?sum$/)) {
    for (const [, module, version, onlyManifest] of text.matchAll(/^(\S+) ([^\s/]+)(\/go\.mod)? /gm)) {
      const stem = stemOf(module!, version!);
      for (const ending of !stem ? [] : onlyManifest ? ['mod', 'info'] : ['zip', 'ziphash'])
        files.add(`${stem}.${ending}`);
    }
  }
  const missing = request.manifests.flatMap(({ path, text }) => {
    if (!path.endsWith('go.mod') || existsSync(join(request.root, dirname(path), 'vendor/modules.txt'))) return [];
    const direct = [...text.matchAll(/^\s*(?:require\s+)?(\S+) (v\S+)\s*$/gm)];
    const lacks = (zip: string): boolean => files.has(zip) && !existsSync(join(downloads, zip));
    return direct.flatMap(([, module, version]) => (lacks(`${stemOf(module!, version!)}.zip`) ? [module!] : []));
  });
  const toolchain = await toolchainFiles(request, downloads);
  const carried = Object.entries(CARRIED).flatMap(([name, safe]) => {
    const value = settings[name]?.match(safe)?.join(' ');
    return value ? [`${name}=${value}\n`] : [];
  });
  return {
    parts: [{ from: downloads, to: 'go/pkg/mod/cache/download', files: [...files], folders: toolchain }],
    written: carried.length > 0 ? { '.config/go/env': carried.join('') } : {},
    gaps: notDownloaded(missing, { manager: 'Go', fetch: 'go mod download', preset: 'go' }),
  };
}

/** What `go env -w` has stored, under what the environment says. */
async function readSettings(request: StoreRequest): Promise<Record<string, string | undefined>> {
  const configDir =
    process.platform === 'darwin'
      ? join(request.home, 'Library/Application Support')
      : folderOf(request, 'XDG_CONFIG_HOME', '.config');
  const stored = (await textOf(request.env.GOENV || join(configDir, 'go/env'))).matchAll(/^(\w+)=(.*)$/gm);
  const given = Object.entries(request.env).filter(([, value]) => value !== '');
  return Object.fromEntries([...[...stored].map(([, name, value]) => [name!, value] as const), ...given]);
}

/** Go writes a capital letter as `!` and the small one, for the sake of disks that ignore case. */
function stemOf(module: string, version: string): string | undefined {
  const stem = `${module}/@v/${version}`.replace(/[A-Z]/g, (letter) => `!${letter.toLowerCase()}`);
  return stem.split('/').every(isPlainName) ? stem : undefined;
}

/** A Go that is older than the project asks for runs a newer one from the store, checked against the public log. */
async function toolchainFiles(request: StoreRequest, downloads: string): Promise<string[]> {
  const asked = textsOf(request, /go\.(mod|work)$/).flatMap((text) => [
    ...text.matchAll(/^(?:go |toolchain go)(\S+)/gm),
  ]);
  const isAsked = (name: string): boolean =>
    asked.some(([, version]) => [version, `${version}.0`].some((one) => name.includes(`-go${one}.linux-`)));
  const own = (await namesIn(join(downloads, TOOLCHAIN, '@v'))).filter(isAsked);
  if (own.length === 0) return [];
  const log = 'sumdb/sum.golang.org';
  const records = (await namesIn(join(downloads, log, 'lookup/golang.org'))).filter(isAsked);
  return [
    ...own.map((name) => `${TOOLCHAIN}/@v/${name}`),
    ...records.map((name) => `${log}/lookup/golang.org/${name}`),
    `${log}/tile`,
  ];
}
