import { statOf } from '../../protocol/files/place';
import { LIMITS } from '../../protocol/limits';
import { readLocalFile } from './local-files';
import { forEach } from '../parallel';
import type { CoreParts } from '../core-parts';
import { type Entry, isFile } from '../git/trees';

const MANIFESTS =
  /(^|\/)(Cargo\.(toml|lock)|\.cargo\/config(\.toml)?|go\.(mod|sum|work|work\.sum)|pom\.xml|\.mvn\/extensions\.xml|(gradle|maven)-wrapper\.properties|[^/]+\.(gradle|gradle\.kts|lockfile|versions\.toml)|gradle\.properties|(buildSrc|build-logic)\/.+\.(kt|groovy|java)|pyproject\.toml|setup\.(py|cfg)|Pipfile|tox\.ini|[^/]*requirements[^/]*(\/[^/]+)?\.txt)$/;

export interface Manifest {
  /** From the project's top. */
  path: string;
  text: string;
}

/** The files that say which packages of Cargo, Go, Maven, Gradle or Python a project needs. */
export function pickManifests(paths: string[]): string[] {
  const depthOf = (path: string): number => path.split('/').length;
  const manifests = paths.filter((path) => MANIFESTS.test(path));
  return manifests.sort((a, b) => depthOf(a) - depthOf(b)).slice(0, LIMITS.manifests);
}

/**
 * Each as the user has it, and never as a sandbox wrote it: an agent could then ask for any package in the user's
 * stores. A session that starts from another commit also gets those of that commit.
 */
export async function readManifests(parts: CoreParts): Promise<Manifest[]> {
  const { root, trustedCommit, checkoutCommit, manifests: paths = [] } = parts.origin;
  const { trees, objects } = parts.store;
  const found = new Map<string, Manifest[]>(paths.map((path) => [path, []]));
  await forEach(paths, async (path) => {
    const size = (await statOf(root, path).catch(() => undefined))?.size ?? Infinity;
    const file = size <= LIMITS.projectManifestBytes && (await readLocalFile(root, path).catch(() => undefined));
    const entry = trustedCommit ? await trees.find(trustedCommit, path) : undefined;
    if (!file && checkoutCommit) return void found.set(path, await readEntry(parts, path, entry));
    // One that a sparse checkout leaves out is no part of the build.
    if (!file || file.kind === 'link') return;
    const committed = entry?.id === objects.idOf('blob', file.content) ? [] : await readEntry(parts, path, entry);
    found.set(path, [{ path, text: new TextDecoder().decode(file.content) }, ...committed]);
  });
  return [...found.values()].flat();
}

/** Those that a revision has otherwise than the starting commit. */
export async function changedManifests(parts: CoreParts, revision: string): Promise<Manifest[]> {
  const differences = await parts.store.trees.compare(parts.origin.trustedCommit, revision);
  const entries = new Map(differences.map(({ path, after }) => [path, after]));
  const paths = pickManifests([...entries.keys()]);
  return (await Promise.all(paths.map((path) => readEntry(parts, path, entries.get(path))))).flat();
}

async function readEntry({ store }: CoreParts, path: string, entry: Entry | undefined): Promise<Manifest[]> {
  const content = isFile(entry) && entry.kind !== 'link' && (await store.objects.blob(entry.id));
  return content && content.length <= LIMITS.projectManifestBytes
    ? [{ path, text: new TextDecoder().decode(content) }]
    : [];
}
