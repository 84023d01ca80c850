import type { Coordinates, Dependency, Pom, PomReader } from './pom';
import { isPlainName } from './reading';

/** Properties may name each other, and parents too, in a circle. */
const DEEPEST = 16;
/** Each profile may give a property a value of its own. */
const MOST_VALUES = 8;

export type Release = Required<Coordinates>;

/** Artifacts on this machine, as Maven or Gradle keeps them. */
export interface ArtifactStore {
  versionsOf(artifact: Coordinates): Promise<string[]>;
  /** Empty if it has none. */
  pomOf(release: Release): Promise<string>;
  /** What it needs beyond what its POM says. */
  alsoNeededBy(release: Release): Promise<Coordinates[]>;
}

/** A POM with what it inherits, and with its properties filled in. */
export interface Model extends Pick<Pom, 'dependencies' | 'required' | 'tools'> {
  /** Versions by `group:artifact`. */
  managed: Map<string, string[]>;
}

export function keyOf({ group, artifact }: Coordinates): string {
  return `${group}:${artifact}`;
}

/**
 * Finds the releases in a store that a build can reach. It picks no winner among versions and heeds no exclusion, so it
 * finds a little more than the build uses, and never less for want of knowing the build tool's rules.
 */
export class PomGraph {
  readonly reached = new Map<string, Release>();
  private readonly poms = new Map<string, Pom | undefined>();
  private readonly models = new Map<string, Model | undefined>();
  private readonly versions = new Map<string, string[]>();

  /** `own` are the project's POMs, which can be each other's parents. */
  constructor(
    private readonly store: ArtifactStore,
    private readonly read: PomReader,
    private readonly own: Pom[] = [],
  ) {}

  /** Adds these and all that they need. `managed` gives other versions for any of that, or `true` every version. */
  async add(roots: Coordinates[], managed: Model['managed'] | true): Promise<void> {
    const queue = [...roots];
    const seen = new Set<string>();
    for (const wanted of queue) {
      const others = managed === true ? [undefined] : (managed.get(keyOf(wanted)) ?? []);
      for (const release of await this.releasesOf(wanted, others)) {
        if (seen.has(idOf(release))) continue;
        seen.add(idOf(release));
        const model = await this.modelAt(release);
        queue.push(...(model?.dependencies.filter(isPassedOn) ?? []), ...(await this.store.alsoNeededBy(release)));
      }
    }
  }

  /** A plugin is resolved apart from the project, by its own managed versions. */
  async addTool(tool: Coordinates): Promise<void> {
    for (const release of await this.releasesOf(tool))
      await this.add([release], (await this.modelAt(release))?.managed ?? new Map());
  }

  /** With a range or an unknown version, every one that the store has. */
  async releasesOf(wanted: Coordinates, others: (string | undefined)[] = []): Promise<Release[]> {
    const { group, artifact } = wanted;
    if (!isPlainName(group) || !isPlainName(artifact)) return [];
    if (!this.versions.has(keyOf(wanted))) this.versions.set(keyOf(wanted), await this.store.versionsOf(wanted));
    const asked = [wanted.version, ...others];
    const isOpen = asked.some((version) => !version || /[[(,$]|^(LATEST|RELEASE)$/.test(version));
    const versions = this.versions.get(keyOf(wanted))!.filter((version) => isOpen || asked.includes(version));
    return versions.map((version) => ({ group, artifact, version }));
  }

  async modelOf(pom: Pom, withTools = false): Promise<Model> {
    const lineage = [pom];
    for (let { parent } = pom; parent && lineage.length < DEEPEST; parent = lineage.at(-1)!.parent) {
      const [release] = await this.releasesOf(parent);
      const stored = release && (await this.pomAt(release, withTools));
      const next = (withTools && this.own.find((one) => keyOf(one) === keyOf(parent!))) || stored;
      if (!next) break;
      lineage.push(next);
    }
    const fill = propertyFiller(lineage);
    const filled = <T extends Coordinates>(list: (pom: Pom) => T[]): T[] =>
      lineage.flatMap(list).flatMap((one) => {
        const named = { ...one, group: fill(one.group)[0]!, artifact: fill(one.artifact)[0]! };
        return one.version ? fill(one.version).map((version) => ({ ...named, version })) : [named];
      });
    const managed = await this.managedVersions(filled(({ managed }) => managed));
    const versioned = (one: Dependency): Dependency[] =>
      (!one.version && managed.get(keyOf(one))?.map((version) => ({ ...one, version }))) || [one];
    return {
      managed,
      dependencies: filled(({ dependencies }) => dependencies).flatMap(versioned),
      required: withTools ? filled(({ required }) => required).flatMap(versioned) : [],
      tools: withTools ? filled(({ tools }) => tools) : [],
    };
  }

  private async managedVersions(entries: Dependency[]): Promise<Model['managed']> {
    const managed: Model['managed'] = new Map();
    const add = (key: string, versions: string[]): unknown =>
      managed.set(key, [...new Set([...(managed.get(key) ?? []), ...versions])]);
    for (const entry of entries) {
      if (entry.scope !== 'import' && entry.version) add(keyOf(entry), [entry.version]);
      for (const release of entry.scope === 'import' ? await this.releasesOf(entry) : []) {
        for (const [key, versions] of (await this.modelAt(release))?.managed ?? []) add(key, versions);
      }
    }
    return managed;
  }

  private async modelAt(release: Release): Promise<Model | undefined> {
    const id = idOf(release);
    if (!this.models.has(id)) {
      // One that imports itself finds nothing.
      this.models.set(id, undefined);
      const pom = await this.pomAt(release, false);
      this.models.set(id, pom && (await this.modelOf(pom)));
    }
    return this.models.get(id);
  }

  private async pomAt(release: Release, withTools: boolean): Promise<Pom | undefined> {
    const key = `${idOf(release)} ${withTools}`;
    this.reached.set(idOf(release), release);
    if (!this.poms.has(key)) this.poms.set(key, this.read(await this.store.pomOf(release), withTools));
    return this.poms.get(key);
  }
}

function idOf(release: Release): string {
  return `${keyOf(release)}:${release.version}`;
}

function isPassedOn({ scope, isOptional }: Dependency): boolean {
  return !isOptional && scope !== 'test' && scope !== 'provided' && scope !== 'system';
}

/** Gives each value that a text can have. A child's properties win over its parent's. */
function propertyFiller(lineage: Pom[]): (text: string) => string[] {
  const { group, artifact, version, parent } = lineage[0]!;
  const given = {
    groupId: group,
    artifactId: artifact,
    version,
    'parent.groupId': parent?.group,
    'parent.version': parent?.version,
  };
  const valuesOf = (name: string): string[] => {
    const defined = lineage.find(({ properties }) => properties.some(([key]) => key === name))?.properties;
    const builtIn = new Map(Object.entries(given)).get(name.replace(/^(project|pom)\./, ''));
    return defined?.flatMap(([key, value]) => (key === name ? [value] : [])) ?? (builtIn ? [builtIn] : []);
  };
  return (text) => {
    let texts = [text];
    for (let depth = 0; depth < DEEPEST && texts.some((one) => one.includes('${')); depth++) {
      const next = texts.flatMap((one) => {
        const [mention, name] = /\$\{([^}]+)\}/.exec(one) ?? [];
        const values = name && one.length < 1000 ? valuesOf(name) : [];
        return values.length > 0 ? values.map((value) => one.replace(mention!, () => value)) : [one];
      });
      texts = next.slice(0, MOST_VALUES);
    }
    return texts;
  };
}
