import { tableOf } from './reading';

/** As a POM writes it, so any part may name a property. */
export interface Coordinates {
  group: string;
  artifact: string;
  version?: string;
}

export interface Dependency extends Coordinates {
  scope?: string;
  isOptional?: boolean;
}

/** What one POM says of other artifacts. Every profile counts as active. */
export interface Pom extends Coordinates {
  parent?: Coordinates;
  properties: [name: string, value: string][];
  dependencies: Dependency[];
  /** Those outside any profile. */
  required: Dependency[];
  managed: Dependency[];
  /** Plugins and extensions, and the artifacts that their settings name. */
  tools: Coordinates[];
}

export const PLUGINS_GROUP = 'org.apache.maven.plugins';
/** Most of a published POM's length, and of no use to those who depend on it. */
const UNREAD = ['developers', 'contributors', 'mailingLists', 'reporting', 'licenses', 'description', 'build'];

export type PomReader = (text: string, withTools: boolean) => Pom | undefined;

export async function loadPomReader(): Promise<PomReader> {
  const { XMLParser } = await import('fast-xml-parser');
  const parserWithout = (names: string[]): InstanceType<typeof XMLParser> =>
    new XMLParser({ parseTagValue: false, processEntities: false, stopNodes: names.map((name) => `*.${name}`) });
  const [whole, quick] = [parserWithout([]), parserWithout(UNREAD)];
  return (text, withTools) => {
    try {
      const { project, extensions } = tableOf((withTools ? whole : quick).parse(text));
      return toPom(tableOf(project ?? { build: extensions }));
    } catch {
      return undefined;
    }
  };
}

function toPom(project: Record<string, unknown>): Pom {
  const [parent] = dependenciesIn(project.parent);
  const sections = [project, ...listOf(tableOf(project.profiles).profile).map(tableOf)];
  const under = (section: unknown): Dependency[] => dependenciesIn(tableOf(tableOf(section).dependencies).dependency);
  const own = {
    group: wordOf(project.groupId) ?? parent?.group ?? '',
    artifact: wordOf(project.artifactId) ?? '',
    version: wordOf(project.version) ?? parent?.version,
  };
  const { relocation } = tableOf(project.distributionManagement);
  const moved = relocation && {
    groupId: own.group,
    artifactId: own.artifact,
    version: own.version,
    ...tableOf(relocation),
  };
  return {
    ...own,
    parent,
    properties: sections
      .flatMap((section) => listOf(section.properties).flatMap((table) => Object.entries(tableOf(table))))
      .flatMap(([name, values]) => listOf(values).map((value): [string, string] => [name, wordOf(value) ?? ''])),
    dependencies: [...sections.flatMap(under), ...dependenciesIn(moved)],
    required: under(project),
    managed: sections.flatMap((section) => under(section.dependencyManagement)),
    tools: sections.flatMap(({ build }) => (typeof build === 'object' ? toolsIn(build) : [])),
  };
}

function dependenciesIn(value: unknown): Dependency[] {
  return listOf(value).flatMap((element) => {
    const { groupId, artifactId, version, scope, optional } = tableOf(element);
    const [group = PLUGINS_GROUP, artifact] = [wordOf(groupId), wordOf(artifactId)];
    return artifact
      ? [{ group, artifact, version: wordOf(version), scope: wordOf(scope), isOptional: optional === 'true' }]
      : [];
  });
}

function toolsIn(value: unknown): Coordinates[] {
  if (typeof value === 'string') {
    const [, group, artifact, version] = /^([\w.-]+\.[\w-]+):([\w.-]+):([^:\s]+)/.exec(value) ?? [];
    return group && artifact ? [{ group, artifact, version }] : [];
  }
  const inner = Object.entries(tableOf(value)).flatMap(([name, child]) => (/^exclu/.test(name) ? [] : toolsIn(child)));
  return Array.isArray(value) ? inner : [...dependenciesIn(value), ...inner];
}

function listOf(value: unknown): unknown[] {
  return Array.isArray(value) ? value : value === undefined ? [] : [value];
}

function wordOf(value: unknown): string | undefined {
  return (typeof value === 'string' && value.trim()) || undefined;
}
