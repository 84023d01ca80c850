import { mkdirSync, writeFileSync } from 'node:fs';
import { childOf, encodePath, foldersAbove, onDisk } from '../../protocol/files/paths';
import { type Git, GitServer } from './git';
import type { Objects } from './objects';
import { type GitConfig, isOff } from './repository';
import { isFile, type Trees } from './trees';

const ATTRIBUTES_FILE = '.gitattributes';
const ATTRIBUTES = ['text', 'eol', 'crlf', 'filter', 'ident', 'working-tree-encoding'] as const;
type Attributes = Partial<Record<(typeof ATTRIBUTES)[number], string>>;
const FILTER_COMMAND = /^filter\.(.+)\.(clean|smudge|process)$/;
const FILTER_TIMEOUT_MS = 120_000;

export interface ConversionParts {
  /** Its work tree is `attributesDir`. */
  git: Git;
  /** Holds nothing but the attribute files that count. */
  attributesDir: string;
  readAttributesFile(path: string): Promise<Buffer | undefined>;
  root: string;
  config: GitConfig;
  objects: Objects;
}

/** Settings under which git runs none of the user's filters. */
export function withoutFilters(config: GitConfig): string[] {
  return [...config.keys()].flatMap((key) => {
    const name = FILTER_COMMAND.exec(key)?.[1];
    return name ? [`${key}=`, `filter.${name}.required=false`] : [];
  });
}

/** Settings under which a filter that is a script in the project is the user's script, wherever git works. */
export function withFiltersAt(root: string, config: GitConfig): string[] {
  const quoted = `'${root.replaceAll("'", "'\\''")}'`;
  return [...config].flatMap(([key, command]) => {
    const [, , step] = FILTER_COMMAND.exec(key) ?? [];
    // Only `clean` and `smudge` have placeholders.
    return step && command
      ? [`${key}=cd ${step === 'process' ? quoted : quoted.replaceAll('%', '%%')} && ${command}`]
      : [];
  });
}

export function attributesIn(
  revision: string | undefined,
  trees: Trees,
  objects: Objects,
): ConversionParts['readAttributesFile'] {
  return async (path) => {
    const entry = revision === undefined ? undefined : await trees.find(revision, path);
    return isFile(entry) && entry.kind !== 'link' ? objects.blob(entry.id) : undefined;
  };
}

/** Line ends and filters, as the user's git would apply them. The sandbox's attribute files have no say. */
export class Conversion {
  private readonly git: Git;
  private readonly lookup: GitServer;
  private readonly laidOut = new Map<string, Promise<void>>();

  constructor(private readonly parts: ConversionParts) {
    this.git = parts.git.with({ settings: withFiltersAt(parts.root, parts.config) });
    this.lookup = new GitServer(parts.git, ['check-attr', '--stdin', '-z', ...ATTRIBUTES]);
  }

  /** Stores a file as git would. Undefined if its filter fails. `before` is the blob that the path had. */
  async store(path: string, content: Buffer, before?: string): Promise<string | undefined> {
    const { objects, config } = this.parts;
    const id = objects.idOf('blob', content);
    if (id === before) return id;
    const attributes = await this.attributesOf(path);
    if (!this.isRewritten(attributes)) {
      const rule = content.includes('\r\n') && this.lineEndRule(attributes);
      // Left to itself, git does not normalise a file that was committed with CRLF.
      const convert = rule === 'auto' && before ? !(await objects.blob(before)).includes('\r\n') : rule;
      if (!convert) return objects.write('blob', content, id);
    }
    const { filter } = attributes;
    const args = ['hash-object', '-w', '--stdin', `--path=${path}`];
    const { exitCode, stdout } = await this.git.attempt(args, { input: content, timeoutMs: FILTER_TIMEOUT_MS });
    if (exitCode === 0) return stdout.toString().trim();
    // Any other filter may be there to encrypt or to strip, so its input must not reach the branch.
    const isHarmless = filter === 'lfs' || !config.has(`filter.${filter}.required`);
    return isHarmless ? objects.write('blob', content, id) : undefined;
  }

  /** A blob as it would be checked out, or as it is stored if its filter fails. */
  async load(path: string, id: string): Promise<Buffer> {
    const { objects, config } = this.parts;
    const attributes = await this.attributesOf(path);
    const wantsCrlf = attributes.eol === 'crlf' || config.get('core.eol') === 'crlf' || this.autoCrlf() === 'true';
    if (!this.isRewritten(attributes) && !(wantsCrlf && this.lineEndRule(attributes))) return objects.blob(id);
    const args = ['cat-file', '--filters', `--path=${path}`, id];
    const { exitCode, stdout } = await this.git.attempt(args, { timeoutMs: FILTER_TIMEOUT_MS });
    return exitCode === 0 ? stdout : objects.blob(id);
  }

  async hasFilter(path: string): Promise<boolean> {
    return this.isFiltered(await this.attributesOf(path));
  }

  close(): Promise<void> {
    return this.lookup.close();
  }

  private isFiltered({ filter }: Attributes): boolean {
    return ['clean', 'smudge', 'process'].some((step) => filter && this.parts.config.get(`filter.${filter}.${step}`));
  }

  private isRewritten(attributes: Attributes): boolean {
    return this.isFiltered(attributes) || attributes.ident === 'set' || 'working-tree-encoding' in attributes;
  }

  private autoCrlf(): 'true' | 'input' | undefined {
    const value = this.parts.config.get('core.autocrlf');
    return !value || isOff(value) ? undefined : value === 'input' ? value : 'true';
  }

  private lineEndRule({ crlf, text = crlf, eol }: Attributes): 'auto' | boolean {
    if (text === 'unset') return false;
    if (text === 'auto') return text;
    return Boolean(text ?? eol) || (this.autoCrlf() ? 'auto' : false);
  }

  private async attributesOf(path: string): Promise<Attributes> {
    for (const folder of ['', ...foldersAbove(path)]) await this.writeAttributeFiles(folder);
    return this.lookup.ask(encodePath(`${path}\0`), async (output) => {
      const attributes: Attributes = {};
      for (const name of ATTRIBUTES) {
        // Each answer is the path, the attribute's name and its value.
        await output.takeUntil(0);
        await output.takeUntil(0);
        const value = (await output.takeUntil(0)).toString();
        if (value !== 'unspecified') attributes[name] = value;
      }
      return attributes;
    });
  }

  private writeAttributeFiles(folder: string): Promise<void> {
    const { attributesDir, readAttributesFile } = this.parts;
    const path = childOf(folder, ATTRIBUTES_FILE);
    const write = async (): Promise<void> => {
      const content = await readAttributesFile(path);
      if (!content) return;
      mkdirSync(onDisk(attributesDir, folder), { recursive: true });
      writeFileSync(onDisk(attributesDir, path), content);
    };
    if (!this.laidOut.has(folder)) this.laidOut.set(folder, write());
    return this.laidOut.get(folder)!;
  }
}
