import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { sandboxGitConfig } from './git-settings';
import type { Parts } from './parts';

/** No command has run in the sandbox yet. */
export async function fillHome({ store, env }: Parts, homeDir: string, signal: AbortSignal): Promise<void> {
  signal.throwIfAborted();
  await writeFile(join(homeDir, '.gitconfig'), sandboxGitConfig(store.config, env));
}
