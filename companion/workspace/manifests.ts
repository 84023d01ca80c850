import { statOf } from '../protocol/files/place';
import { LIMITS } from '../protocol/limits';
import { readLocalFile } from './local-files';
import { forEach } from './parallel';
import type { Parts } from './parts';

const MANIFESTS =
  /(^|\/)(Cargo\.(toml|lock)|\.cargo\/config(\.toml)?|go\.(mod|sum|work|work\.sum)|pom\.xml|\.mvn\/(extensions\.xml|maven\.config)|(gradle|maven)-wrapper\.properties|[^/]+\.(gradle|gradle\.kts|lockfile|versions\.toml)|gradle\.properties|(buildSrc|build-logic)\/.+\.(kt|groovy|java)|pyproject\.toml|setup\.(py|cfg)|Pipfile|tox\.ini|[^/]*requirements[^/]*(\/[^/]+)?\.txt)$/;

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
 * Each as the user has it now, and as the starting commit has it if that differs. Never as a sandbox wrote it: an agent
 * could then ask for any package in the user's stores.
 */
export async function readManifests({ origin, store }: Parts): Promise<Manifest[]> {
  const { root, trustedCommit, manifests: paths = [] } = origin;
  const texts = new Map(paths.map((path) => [path, new Set<string>()]));
  await forEach(paths, async (path) => {
    const isSmall =
      ((await statOf(root, path).catch(() => undefined))?.size ?? Infinity) <= LIMITS.projectManifestBytes;
    const file = isSmall ? await readLocalFile(root, path).catch(() => undefined) : undefined;
    if (file && file.kind !== 'link') texts.get(path)!.add(new TextDecoder().decode(file.content));
    const entry = trustedCommit ? await store.trees.find(trustedCommit, path) : undefined;
    if (entry?.kind !== 'file' && entry?.kind !== 'executable') return;
    if (file && store.objects.idOf('blob', file.content) === entry.id) return;
    // A sparse, partial clone may not have it.
    const content = file || isSmall ? await store.objects.blob(entry.id).catch(() => undefined) : undefined;
    if (content) texts.get(path)!.add(new TextDecoder().decode(content));
  });
  return [...texts].flatMap(([path, versions]) => [...versions].map((text) => ({ path, text })));
}
