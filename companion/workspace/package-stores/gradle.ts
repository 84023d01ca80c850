import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { listSome } from '../../protocol/list-some';
import type { Gap } from '../copy/requests';
import { mavenFiles, mavenStore, readMavenSettings } from './maven';
import { type Coordinates, loadPomReader } from './pom';
import { type ArtifactStore, keyOf, PomGraph, type Release } from './pom-graph';
import { folderOf, namesIn, notDownloaded, textOf, textsOf } from './reading';
import type { Selection, StoreRequest } from './types';
import { wrapperDownloads } from './wrappers';

const MODULES = 'caches/modules-2';
const FILES = 'files-2.1';
const BUILD_FILES = /\.(gradle|kts|lockfile|versions\.toml|kt|groovy|java)$|gradle\.properties$/;
/** Plugins fetch their tools without the build naming them. Each word of a build stands for these groups. */
const IMPLIED_GROUPS: [word: RegExp, group: RegExp][] = [
  [/\bkotlin\b/, /^org\.(jetbrains|gradle)\.kotlin(\.|$)/],
  [/\bjacoco\b/, /^org\.jacoco$/],
  [/\bcheckstyle\b/, /^com\.puppycrawl\.tools$/],
  [/\bpmd\b/, /^net\.sourceforge\.pmd$/],
  [/\bscala\b/, /^org\.scala-(lang|sbt)$/],
  [/\bcom\.android\./, /^com\.android\.tools(\.|$)/],
  [/\buseJUnit(Platform|Jupiter)\b/, /^org\.junit\.(platform|jupiter)$/],
];
/** Gradle's tables of what it has cached. Its table of addresses is needed only for downloading. */
const TABLES = /^module-(metadata|versions|artifacts?)\.bin$/;

/** A build is a program, so its modules are found by the names in its text: every cached version of each. */
export async function selectGradle(request: StoreRequest): Promise<Selection> {
  const gradleHome = folderOf(request, 'GRADLE_USER_HOME', '.gradle');
  const modules = join(gradleHome, MODULES);
  const build = textsOf(request, BUILD_FILES).join('\n');
  const read = await loadPomReader();
  const graph = new PomGraph(gradleStore(join(modules, FILES)), read);
  await graph.add(await modulesNamedIn(build, join(modules, FILES)), true);
  const releases = [...graph.reached.values()].map(pathOf);

  const selection: Selection = { parts: [], written: {}, gaps: await settingsLeftOut(build, gradleHome) };
  const folders = releases.map((path) => `${FILES}/${path}`);
  for (const metadata of releases.length > 0 ? await namesIn(modules) : []) {
    if (!metadata.startsWith('metadata-')) continue;
    folders.push(...releases.map((path) => `${metadata}/descriptors/${path}`));
    for (const table of (await namesIn(join(modules, metadata))).filter((name) => TABLES.test(name))) {
      const content = await readFile(join(modules, metadata, table));
      selection.written[`.gradle/${MODULES}/${metadata}/${table}`] = withoutOtherPaths(content, new Set(releases));
    }
  }
  selection.parts.push(
    { from: modules, to: `.gradle/${MODULES}`, folders },
    await wrapperDownloads(request, 'gradle', gradleHome),
  );

  const named = [
    ...build.matchAll(/^(?!\s*(?:\/\/|\*|#)).*?["']([\w-]+(?:\.[\w-]+)*):([\w.-]+)(?::[^"'\s]*)?["']/gm),
  ].map(([, group, artifact]): Coordinates => ({ group: group!, artifact: artifact! }));
  if (/\bmavenLocal\b/.test(build)) {
    const { repository } = await readMavenSettings(request);
    const local = new PomGraph(mavenStore(repository), read);
    await local.add(named, true);
    const { parts, written } = await mavenFiles(repository, local);
    selection.parts.push(...parts);
    Object.assign(selection.written, written);
  } else if (releases.length === 0 && /\b(mavenCentral|google|gradlePluginPortal)\(/.test(build)) {
    const missing = named.filter(({ group }) => group.includes('.')).map(keyOf);
    selection.gaps.push(...notDownloaded(missing, { manager: 'Gradle', fetch: 'gradle test', preset: 'maven' }));
  }
  return selection;
}

function pathOf({ group, artifact, version }: Release): string {
  return `${group}/${artifact}/${version}`;
}

async function modulesNamedIn(build: string, filesDir: string): Promise<Coordinates[]> {
  const words = new Set(build.match(/[\w.-]+/g));
  // As in "org.typelevel:cats-core_$scalaVersion".
  const stems = build.match(/[\w.-]+[_-](?=\$)/g) ?? [];
  const implied = IMPLIED_GROUPS.filter(([word]) => word.test(build));
  const named: Coordinates[] = [];
  for (const group of await namesIn(filesDir)) {
    const isImplied = implied.some(([, pattern]) => pattern.test(group));
    for (const artifact of isImplied || words.has(group) ? await namesIn(join(filesDir, group)) : []) {
      const isNamed =
        words.has(artifact) || artifact === `${group}.gradle.plugin` || stems.some((stem) => artifact.startsWith(stem));
      if (isImplied || isNamed) named.push({ group, artifact });
    }
  }
  return named;
}

function gradleStore(filesDir: string): ArtifactStore {
  /** Each file lies in a folder that is named by its hash. */
  const fileOf = async (release: Release, ending: string): Promise<string> => {
    const dir = join(filesDir, pathOf(release));
    for (const hash of await namesIn(dir)) {
      const name = (await namesIn(join(dir, hash))).find((name) => name.endsWith(ending));
      if (name) return textOf(join(dir, hash, name));
    }
    return '';
  };
  return {
    versionsOf: ({ group, artifact }) => namesIn(join(filesDir, group, artifact)),
    pomOf: (release) => fileOf(release, '.pom'),
    // Gradle's own descriptor also names platforms and variants. Ivy's stands in for a POM.
    async alsoNeededBy(release) {
      const own = (await fileOf(release, '.module')).matchAll(/"group":\s*"([^"]+)",\s*"module":\s*"([^"]+)"/g);
      const ivy = (await fileOf(release, '.xml')).matchAll(/<dependency\s+org="([^"]+)"\s+name="([^"]+)"/g);
      return [...own, ...ivy].map(([, group, artifact]) => ({ group: group!, artifact: artifact! }));
    },
  };
}

/** One table has the path of every cached file. Those of other projects are blanked, and keep their length. */
function withoutOtherPaths(table: Buffer, releases: Set<string>): Buffer {
  const paths = /(?<=files-2\.1\/)([\w.+-]+\/[\w.+-]+\/[\w.+-]+)\/[\w./+-]+/g;
  const text = table
    .toString('latin1')
    .replace(paths, (path, release: string) => (releases.has(release) ? path : path.replace(/[^/]/g, 'x')));
  return Buffer.from(text, 'latin1');
}

/** Both of these files are where credentials are kept. */
async function settingsLeftOut(build: string, gradleHome: string): Promise<Gap[]> {
  const words = new Set(build.match(/[\w.-]+/g));
  const properties = [...(await textOf(join(gradleHome, 'gradle.properties'))).matchAll(/^\s*([\w.-]+)\s*[=:]/gm)]
    .map(([, name]) => name!)
    .filter((name) => words.has(name) && !/^(org\.gradle|systemProp|android|kotlin)\./.test(name));
  const scripts = [
    'init.gradle',
    'init.gradle.kts',
    ...(await namesIn(join(gradleHome, 'init.d'))).map((name) => `init.d/${name}`),
  ];
  const gaps: Gap[] = [];
  if (properties.length > 0) {
    const message =
      `The build names ${listSome(properties)} from ${gradleHome}/gradle.properties, which stays out of the sandbox. ` +
      `If it cannot do without, set ORG_GRADLE_PROJECT_${properties[0]} under "env" in .sandporch.jsonc. Cached packages need no real password.`;
    gaps.push({ message, variable: `ORG_GRADLE_PROJECT_${properties[0]}` });
  }
  for (const script of scripts.map((name) => join(gradleHome, name))) {
    if (!/\brepositories\b/.test(await textOf(script))) continue;
    const message =
      `${script} chooses Gradle's repositories and stays out of the sandbox, so cached packages may not be found there. ` +
      `If it holds no password, add "readOnly": [${JSON.stringify(script)}] to .sandporch.jsonc.`;
    gaps.push({ message, paths: [script] });
  }
  return gaps;
}
