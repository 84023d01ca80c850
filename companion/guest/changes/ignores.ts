import { existsSync } from 'node:fs';
import ignore, { type Ignore } from 'ignore';
import { GENERATED_FOLDERS, VENV_MARKER } from '../../protocol/files/folders';
import { childOf, nameOf, onDisk, parentOf } from '../../protocol/files/paths';
import { readEntry } from './read';

export const IGNORE_FILE = '.gitignore';

/** A snapshot of the working copy's gitignore rules. */
export class Ignores {
  private readonly byFolder = new Map<string, Ignore>();

  constructor(
    private readonly root: string,
    private readonly excludes: string,
  ) {}

  has(path: string, isFolder: boolean): boolean {
    const { ignored, unignored } = this.rulesIn(parentOf(path)).test(isFolder ? `${path}/` : path);
    if (ignored || unignored || !isFolder) return ignored;
    return GENERATED_FOLDERS.has(nameOf(path)) || existsSync(onDisk(this.root, childOf(path, VENV_MARKER)));
  }

  /** One list for each folder, in which later rules win, so that an inner file can overrule an outer one. */
  private rulesIn(folder: string): Ignore {
    let rules = this.byFolder.get(folder);
    if (rules) return rules;
    const outer = folder ? this.rulesIn(parentOf(folder)) : noRules().add(this.excludes);
    const { kind, content } = readEntry(this.root, childOf(folder, IGNORE_FILE));
    const lines =
      kind === 'link'
        ? []
        : content
            .toString()
            .replace(/^\ufeff/, '')
            .split(/\r?\n/);
    const own = lines.filter((line) => line.trim() && !line.startsWith('#')).map((line) => fromTop(folder, line));
    rules = own.length > 0 ? noRules().add(outer).add(own.filter(compiles)) : outer;
    this.byFolder.set(folder, rules);
    return rules;
  }
}

function noRules(): Ignore {
  return ignore({ ignorecase: false, allowRelativePaths: true });
}

/** Git skips an invalid pattern, but the `ignore` library throws when it first uses one. */
function compiles(pattern: string): boolean {
  try {
    noRules().add(pattern.replace(/^!/, '')).test('a');
    return true;
  } catch {
    return false;
  }
}

/** Rewrites a rule from a nested .gitignore so that it is relative to the repository's root. */
function fromTop(folder: string, line: string): string {
  if (!folder) return line;
  const negation = line.startsWith('!') ? '!' : '';
  const pattern = line.slice(negation.length);
  const anchored = pattern.trimEnd().slice(0, -1).includes('/');
  return `${negation}/${folder.replace(/[\\*?[]/g, '\\$&')}/${anchored ? pattern.replace(/^\//, '') : `**/${pattern}`}`;
}
