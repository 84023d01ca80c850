import { existsSync, mkdirSync, readFileSync, utimesSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import type { Environment } from '../../protocol/shapes';
import { MANY_FILES } from '../../system/folder-size';
import { withoutFilters } from '../git/conversion';
import { Git } from '../git/git';
import { type GitConfig, isOff, readConfig, readIfThere } from '../git/repository';
import { allDone } from '../parallel';
import type { Origin } from '../state';
import { filesDirOf, type Plan, type Recipe } from './recipe';

/** All that decided the files' bytes, besides their blobs. */
const RULES_FILE = 'rules.json';
const SYSTEM_ATTRIBUTES = '/etc/gitattributes';

/** Git for a checkout of the user's repository in `into`, whose index is that of a `.git` there. */
export function gitForCheckout(git: Git, { worktreeDir, commonDir }: Origin['repository'], into: string): Git {
  // A worktree's own folder has its sparse patterns.
  const gitDir = existsSync(worktreeDir) ? worktreeDir : commonDir;
  return git.with({
    cwd: into,
    env: { GIT_DIR: gitDir, GIT_WORK_TREE: into, GIT_INDEX_FILE: join(into, '.git', 'index') },
    settings: ['checkout.workers=0', 'index.sparse=false'],
  });
}

/**
 * A spare that is a checkout of one of the user's commits. Git takes it to another by writing only the files that differ.
 * A sparse checkout gets none. Nor does a project with a filter, whose output can change at any time.
 */
export class CheckoutRecipe implements Recipe {
  readonly name: string;

  constructor(
    private readonly origin: Pick<Origin, 'root' | 'repository'>,
    private readonly commit: string,
    private readonly env: Environment,
  ) {
    this.name = `checkout ${origin.root}`;
  }

  async plan(dir: string, signal: AbortSignal): Promise<Plan | undefined> {
    const into = filesDirOf(dir);
    mkdirSync(join(into, '.git'), { recursive: true });
    const git = this.gitIn(into);
    const config = await readConfig(git);
    if (!isOff(config.get('core.sparsecheckout') ?? 'false')) return undefined;
    await git.run(['read-tree', this.commit], { signal });
    const rules = await this.rulesOf(git, config);
    if (rules === undefined) return undefined;
    const lines = await git.fields(['ls-tree', '-r', '-l', '-z', this.commit], { signal });
    if (lines.length < MANY_FILES) return undefined;
    const fill = async (): Promise<void> => {
      await this.checkOut(git.with({ settings: ['checkout.workers=1'] }), config, signal);
      if (rules !== (await this.rulesOf(git, await readConfig(git)))) throw new Error("Git's settings have changed.");
      writeFileSync(join(dir, RULES_FILE), rules);
      // Git reads every file that is not a second older than the index, lest it has changed since. None here will.
      const later = Date.now() / 1000 + 1;
      utimesSync(join(into, '.git', 'index'), later, later);
    };
    return { sizes: lines.map((line) => parseInt(line.split(/ +/, 4)[3]!, 10) || 0), fill };
  }

  async update(dir: string, signal?: AbortSignal): Promise<boolean> {
    const git = this.gitIn(filesDirOf(dir));
    const config = await readConfig(git);
    await this.checkOut(git, config, signal);
    return (await this.rulesOf(git, config)) === readFileSync(join(dir, RULES_FILE), 'utf8');
  }

  private gitIn(into: string): Git {
    return gitForCheckout(Git.at(into, this.env), this.origin.repository, into);
  }

  private async checkOut(git: Git, config: GitConfig, signal?: AbortSignal): Promise<void> {
    const args = ['read-tree', '--reset', '-u', '--no-recurse-submodules', this.commit];
    await git.with({ settings: withoutFilters(config) }).run(args, { signal });
  }

  /** For the commit that is in the index. Undefined if one of its files has a filter. */
  private async rulesOf(git: Git, config: GitConfig): Promise<string | undefined> {
    const [committed, filtered] = await allDone([
      git.fields(['ls-files', '--stage', '-z', '--', ':(glob,icase)**/.gitattributes']),
      git.fields(['ls-files', '-z', '--', ':(exclude,attr:!filter)']),
    ]);
    if (filtered.length > 0) return undefined;
    const { HOME = '/', XDG_CONFIG_HOME } = this.env;
    const users = config.get('core.attributesfile') ?? join(XDG_CONFIG_HOME || join(HOME, '.config'), 'git/attributes');
    const files = [
      join(this.origin.repository.commonDir, 'info', 'attributes'),
      users && resolve(this.origin.root, users.replace(/^~(?=\/)/, HOME)),
      SYSTEM_ATTRIBUTES,
    ];
    const settings = [...config].filter(([name]) => name.startsWith('core.'));
    return JSON.stringify([settings, committed, files.map(readIfThere)]);
  }
}
