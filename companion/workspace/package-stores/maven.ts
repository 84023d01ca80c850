import { join, resolve } from 'node:path';
import { isWithin } from '../../protocol/files/paths';
import { forEach } from '../parallel';
import { type Coordinates, loadPomReader, PLUGINS_GROUP } from './pom';
import { type ArtifactStore, keyOf, PomGraph } from './pom-graph';
import { folderOf, namesIn, notDownloaded, textOf, textsOf } from './reading';
import type { Selection, StoreRequest } from './types';
import { wrapperDownloads } from './wrappers';

const REPOSITORY = '.m2/repository';
/** A build runs these although no POM names them. */
const BUILT_IN_PLUGINS = 'clean resources compiler surefire jar war install dependency'.split(' ');
const TEST_PROVIDERS = 'junit3 junit4 junit47 junit-platform testng testng-utils'.split(' ');
const JUNIT_ENGINES = [
  'platform:junit-platform-launcher',
  'jupiter:junit-jupiter-engine',
  'vintage:junit-vintage-engine',
];
/**
 * Maven's notes of which server gave what. Without the user's mirrors it would hold an artifact that has one to be
 * missing. Nor are sources needed.
 */
const LEFT_BEHIND =
  /^(_.*\.repositories|resolver-status\.properties|maven-metadata-(?!local\.).*)$|\.(lastUpdated|sha1|md5)$|-javadoc\.jar$/;

/** The artifacts and plugins that the project's POMs lead to. */
export async function selectMaven(request: StoreRequest): Promise<Selection> {
  const { repository, isOffline } = await readMavenSettings(request);
  const wrapper = await wrapperDownloads(request, 'maven', folderOf(request, 'MAVEN_USER_HOME', '.m2'));
  // It is copied with the project, or ignored and so named by `include`.
  if (isWithin(repository, request.root)) return { parts: [wrapper], written: {}, gaps: [] };
  const read = await loadPomReader();
  const own = textsOf(request, /pom\.xml$|extensions\.xml$/).flatMap((text) => read(text, true) ?? []);
  const graph = new PomGraph(mavenStore(repository), read, own);
  const tools = new Map<string, Coordinates>();
  const missing: string[] = [];
  for (const pom of own) {
    const model = await graph.modelOf(pom, true);
    await graph.add(model.dependencies, model.managed);
    const pinned = new Set(model.tools.filter(({ version }) => version).map(keyOf));
    const builtIn = BUILT_IN_PLUGINS.map((name): Coordinates => ({
      group: PLUGINS_GROUP,
      artifact: `maven-${name}-plugin`,
    }));
    for (const tool of [...model.tools, ...(pom.artifact ? builtIn : [])])
      if (tool.version || !pinned.has(keyOf(tool))) tools.set(`${keyOf(tool)}:${tool.version}`, tool);
    for (const one of model.required) {
      const isOwn = one.scope === 'system' || own.some((module) => module.artifact === one.artifact);
      const others = model.managed.get(keyOf(one));
      if (!isOwn && !keyOf(one).includes('$') && (await graph.releasesOf(one, others)).length === 0)
        missing.push(keyOf(one));
    }
  }
  for (const tool of tools.values()) await graph.addTool(tool);
  // Maven 3.8 gives every plugin this, and Surefire adds the engine that fits the project's JUnit.
  await graph.addTool({ group: 'org.codehaus.plexus', artifact: 'plexus-utils', version: '1.1' });
  const junit = [...graph.reached.values()].filter(({ group }) => group.startsWith('org.junit.'));
  for (const version of new Set(junit.map(({ version }) => version))) {
    for (const [group, artifact] of JUNIT_ENGINES.map((name) => name.split(':')))
      await graph.addTool({ group: `org.junit.${group}`, artifact: artifact!, version });
  }
  const { parts, written } = await mavenFiles(repository, graph);
  if (isOffline) written['.m2/settings.xml'] = '<settings><offline>true</offline></settings>\n';
  const gaps = notDownloaded(missing, { manager: 'Maven', fetch: 'mvn test', preset: 'maven' });
  return { parts: [wrapper, ...parts], written, gaps };
}

export async function readMavenSettings(request: StoreRequest): Promise<{ repository: string; isOffline: boolean }> {
  const { root, home, env } = request;
  const settings = (await textOf(join(home, '.m2/settings.xml'))).replace(/<!--.*?-->/gs, '');
  // The project's own `.mvn/maven.config` has no say, since it could name any folder of the user's.
  const options = [env.MAVEN_ARGS, env.MAVEN_OPTS].join(' ');
  const named =
    /-Dmaven\.repo\.local=(\S+)/.exec(options)?.[1] ?? /<localRepository>\s*([^<]*[^<\s])/.exec(settings)?.[1];
  const filled = named?.replace(/^~|\$\{user\.home\}|\$\{env\.(\w+)\}/g, (_, name?: string) =>
    name ? (env[name] ?? '') : home,
  );
  return { repository: resolve(root, filled ?? join(home, REPOSITORY)), isOffline: /<offline>\s*true/.test(settings) };
}

function pathOf({ group, artifact }: Coordinates): string {
  return `${group.replaceAll('.', '/')}/${artifact}`;
}

export function mavenStore(repository: string): ArtifactStore {
  return {
    versionsOf: async (artifact) =>
      (await namesIn(join(repository, pathOf(artifact)))).filter(
        (name) => !/^(maven-metadata|resolver-status)/.test(name),
      ),
    pomOf: (release) =>
      textOf(join(repository, pathOf(release), release.version, `${release.artifact}-${release.version}.pom`)),
    // Surefire fetches the part that speaks to a test framework only once it has seen which that is.
    alsoNeededBy: async ({ artifact, version }) =>
      artifact === 'maven-surefire-common'
        ? TEST_PROVIDERS.map((name) => ({ group: 'org.apache.maven.surefire', artifact: `surefire-${name}`, version }))
        : [],
  };
}

/** Every release looks as if it had been installed locally, which any settings accept. */
export async function mavenFiles(repository: string, graph: PomGraph): Promise<Pick<Selection, 'parts' | 'written'>> {
  const files: string[] = [];
  const versions = new Map<string, string[]>();
  await forEach([...graph.reached.values()], async (release) => {
    const folder = `${pathOf(release)}/${release.version}`;
    const names = (await namesIn(join(repository, folder))).filter((name) => !LEFT_BEHIND.test(name));
    files.push(...names.map((name) => `${folder}/${name}`));
    if (names.some((name) => name.endsWith('.pom')))
      versions.set(pathOf(release), [...(versions.get(pathOf(release)) ?? []), release.version]);
  });
  const written: Selection['written'] = {};
  // Ranges and plugins with no version are resolved from these lists, and `mvn dependency:tree` from a group's.
  const groups = [PLUGINS_GROUP, 'org.codehaus.mojo'].map((group) => group.replaceAll('.', '/'));
  await forEach([...versions.keys(), ...groups], async (folder) => {
    const lists = (await namesIn(join(repository, folder))).filter((name) => /^maven-metadata-.*\.xml$/.test(name));
    if (lists.length === 0) return;
    const listed = versions.get(folder)?.map((version) => `<version>${version}</version>`);
    written[`${REPOSITORY}/${folder}/maven-metadata-local.xml`] = listed
      ? `<metadata><versioning><versions>${listed.sort().join('')}</versions></versioning></metadata>\n`
      : await textOf(join(repository, folder, lists[0]!));
  });
  return { parts: [{ from: repository, to: REPOSITORY, files }], written };
}
