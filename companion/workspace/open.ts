import type { Environment } from '../protocol/shapes';
import { findCopiedLocalEdits } from './copy/local-edits';
import { readConfig } from './git/repository';
import { gitForRepository } from './git/store';
import { repairOwnRepository, repairStorage, looksIntact } from './history/repair';
import { Parts } from './parts';
import type { SpareCopies } from './spares';
import { Storage } from './state';
import type { RecoveryContext, Workspace, WorkspaceSpec } from './types';
import { GitWorkspace } from './workspace';

/** Reopens a workspace that was made earlier, and repairs its storage if that is damaged. */
export async function openWorkspace(
  storageDir: string,
  env: Environment,
  recovery: RecoveryContext = {},
  spares?: SpareCopies,
): Promise<Workspace> {
  const storage = new Storage(storageDir);
  const { origin, progress } = storage.read();
  storage.borrowFrom(origin.repository);
  await repairOwnRepository(origin, env);
  const config = await readConfig(gitForRepository(origin.repository, storage, env));
  const parts = new Parts(storage, origin, progress, config, env);
  parts.spares = spares;
  if (recovery.onRepair) parts.onRepair = recovery.onRepair;
  try {
    if (progress.isGuessed || !(await looksIntact(parts))) await repairStorage(parts);
    if (!origin.localEdits) parts.amendOrigin({ localEdits: await findCopiedLocalEdits(parts.store, origin.root) });
  } catch (error) {
    await parts.store.close();
    throw error;
  }
  return new GitWorkspace(parts).withRecovery(recovery);
}

export function createChildWorkspace(spec: WorkspaceSpec, parent: Workspace): Promise<Workspace> {
  return parent.fork(spec);
}
