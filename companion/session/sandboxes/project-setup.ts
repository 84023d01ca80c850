import { createHash, randomBytes } from 'node:crypto';
import { existsSync } from 'node:fs';
import { mkdir, readdir, rename, utimes, writeFile } from 'node:fs/promises';
import { basename, dirname, join, relative } from 'node:path';
import { VENV_MARKER } from '../../protocol/files/folders';
import { capabilitiesOf } from '../../protocol/sandboxes';
import { shellWord } from '../../protocol/shell';
import { installReadsSource } from '../../settings';
import { removeTree } from '../../system/remove';
import { type Invocation, invocationsIn } from '../../system/invocations';
import { restoreDependencies, saveDependencies } from '../../workspace';
import { evict } from './evict';
import type { SessionSandbox } from './launcher';
import type { SharedResources } from '../shared-resources';
import type { Journal } from '../log/journal';
import { type Run, runSetup } from './provision';

export const SETUP_CACHE = 'setup-v1';
const KEPT_PER_PROJECT = 3;
/** In an entry whose setup did nothing but fill the dependency folders. */
const WHOLE_MARK = 'whole';
/** Commands that install into the project's own folder, and nowhere else. */
const LOCAL_INSTALL =
  /^(cd \S+|(npm (ci|i|install)|(corepack )?(pnpm (i|install)|yarn( install)?)|bun install|uv sync|python3? -m venv \S+|\S*venv\/bin\/(python3? -m )?pip3? install( -r \S+)+)( --[\w=-]+)*)$/;
const FIND_OTHER_CHANGES =
  'find . \\( -name node_modules -o -name .venv -o -name venv -o -name .git \\) -prune -o -type f -newer "$HOME/.setup-began" -print';

/**
 * One run of the project's `setup`, with what it installs cached by lockfile. Only a run on the untouched starting
 * commit fills the cache, or is skipped for it. On an agent's work, `setup` always runs, on top of the cache.
 */
export class ProjectSetup {
  private entry?: string;
  private restored = false;
  private readsSource = false;

  constructor(
    private readonly shared: SharedResources,
    private readonly journal: Journal,
    private readonly untouched: boolean,
  ) {}

  /** Call before a sandbox is started on the copy. A cache that fails costs only time. */
  async restore(copyDir: string): Promise<void> {
    const { options, root, dir, sandbox } = this.journal.state;
    // Other sandboxes do not install into the host's copy.
    if (!options.setup || !capabilitiesOf(sandbox).sharesCopy) return;
    try {
      const folder = join(copyDir, relative(root, dir));
      const key = await this.shared.settings.setupCacheKey(folder, { ...options, sandbox });
      if (!key) return;
      this.readsSource = await installReadsSource(folder);
      const project = createHash('sha256').update(root).digest('hex').slice(0, 16);
      this.entry = join(this.shared.cacheDir, SETUP_CACHE, project, key);
      if (!existsSync(this.entry)) return;
      await utimes(this.entry, new Date(), new Date());
      await restoreDependencies(join(this.entry, 'files'), copyDir, this.shared.spares);
      this.restored = true;
    } catch (error) {
      console.error(error);
    }
  }

  /** `quietly` runs the cache's own commands out of sight. */
  async run(box: SessionSandbox, run: Run, quietly: Run): Promise<void> {
    const { setup, base, allowRoot = false } = this.journal.state.options;
    const { root, dir, sandbox } = this.journal.state;
    const { entry, restored, untouched } = this;
    if (!setup || (entry && restored && untouched && existsSync(join(entry, WHOLE_MARK)))) return;
    // A named revision may be a stranger's or an agent's, whose installs must not reach later sessions.
    const fills = entry !== undefined && !restored && untouched && !box.ownCopy && base === undefined;
    const mayBeWhole =
      fills &&
      !this.readsSource &&
      onlyInstalls(setup) &&
      (await quietly(box.guest, ': > "$HOME/.setup-began"', 60)).exitCode === 0;
    await runSetup(box, [{ command: setup, root: allowRoot }], run);
    if (!fills) return;
    const others =
      mayBeWhole &&
      (await quietly(box.guest, `cd ${shellWord(relative(dir, root) || '.')}; ${FIND_OTHER_CHANGES}`, 60));
    const isWhole = Boolean(others && others.exitCode === 0 && others.output === '');
    await save(box.copyDir, entry, isWhole, capabilitiesOf(sandbox).projectAtOwnPath).catch(console.error);
  }
}

function onlyInstalls(setup: string): boolean {
  const invocations = invocationsIn(setup) ?? [];
  const isLocal = ({ path, args }: Invocation): boolean =>
    LOCAL_INSTALL.test([path, ...args].join(' ')) && !args.includes('--global');
  return invocations.length > 0 && invocations.every(isLocal);
}

async function save(copyDir: string, entry: string, isWhole: boolean, keepsPath: boolean): Promise<void> {
  const partial = join(dirname(entry), `${basename(entry)}.${randomBytes(4).toString('hex')}`);
  try {
    await mkdir(join(partial, 'files'), { recursive: true });
    const folders = await saveDependencies(copyDir, join(partial, 'files'));
    // A virtual environment holds this copy's path, and would lead a later sandbox to this one's code.
    if (!keepsPath && folders.some((folder) => existsSync(join(copyDir, folder, VENV_MARKER)))) return;
    if ((await readdir(join(partial, 'files'))).length === 0) return;
    if (isWhole) await writeFile(join(partial, WHOLE_MARK), '');
    // It fails if another sandbox filled the entry first, which is as good.
    await rename(partial, entry).catch(() => undefined);
  } finally {
    await removeTree(partial);
  }
  await evict(dirname(entry), KEPT_PER_PROJECT);
}
