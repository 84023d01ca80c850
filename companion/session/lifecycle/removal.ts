import { messageOf, SandporchError } from '../../protocol/errors';
import type { Workspace } from '../../workspace/types';
import { hasWorkSince, heldBackWork, isInUsersFolder } from '../delivery';
import type { Registry } from '../registry';
import type { Session } from '../session';
import { listSome } from '../text';

/** Throws `refused` if the session holds the only copy of anything. Otherwise it is closed, and ready to be removed. */
export async function refuseToLoseWork(session: Session, registry: Registry): Promise<void> {
  const refuse = async (): Promise<void> => {
    const losses = await findLosses(session, registry);
    if (losses.length > 0) throw new SandporchError('refused', `${losses.join(' ')} Pass --force to remove it anyway.`);
  };
  await refuse();
  if (!session.isActive) return;
  // Closing saves what the agent or a background job wrote meanwhile, and may fail.
  await session.close('stopped');
  await refuse();
}

/** Each says what would be lost, and how to keep it. */
async function findLosses(session: Session, registry: Registry): Promise<string[]> {
  const { name, startCommit } = session.journal.state;
  const inCopy = `Session ${name} may hold the only copy of its work, in ${session.storage.copyDir}.`;
  if (startCommit === undefined) return session.isDamaged && session.storage.hasCopy ? [inCopy] : [];
  try {
    return await session.withWorkspace('commit', async (workspace) => {
      if (session.journal.state.ended?.unsaved) {
        const why = `\`sandporch events ${name}\` says why, and \`sandporch stop ${name}\` tries again.`;
        return [`The latest files of session ${name} could not be committed. ${why}`];
      }
      const losses = [
        heldBackLoss(session),
        await artifactsLoss(session, workspace),
        await branchLoss(session, workspace),
        workspace.isOwnStorage ? childrenLoss(session, registry, workspace) : undefined,
      ];
      return losses.filter((loss) => loss !== undefined);
    });
  } catch (error) {
    return [`${messageOf(error)} ${inCopy}`];
  }
}

function heldBackLoss({ journal: { state } }: Session): string | undefined {
  const held = heldBackWork(state);
  if (held.length === 0) return undefined;
  const way = `\`sandporch get ${state.name} PATH\` prints one.`;
  return `Session ${state.name} has the only copy of what it held back: ${listSome(held)}. ${way}`;
}

async function artifactsLoss({ journal }: Session, workspace: Workspace): Promise<string | undefined> {
  const last = journal.events.findLast(
    (event) =>
      event.kind === 'downloaded' ||
      (event.kind === 'published' && event.published.releaseUrl && event.published.errors.length === 0) ||
      (event.kind === 'verification.finished' && event.artifacts.length > 0),
  );
  const artifacts = last && last.kind !== 'verification.finished' ? [] : await workspace.uncommittedArtifacts();
  if (artifacts.length === 0) return undefined;
  const { name } = journal.state;
  return `Session ${name} has artifacts that were never saved: ${listSome(artifacts)}. Run \`sandporch download ${name}\` first.`;
}

async function branchLoss(session: Session, workspace: Workspace): Promise<string | undefined> {
  const { name, root, branch, commits } = session.journal.state;
  if (commits.length === 0 || isInUsersFolder(session)) return undefined;
  const holds = `so session ${name} holds the only copy of its work. Run \`sandporch apply ${name}\` first.`;
  if (workspace.isOwnStorage) {
    const isPushed = !hasWorkSince(session, 'published');
    return isPushed ? undefined : `${root} is in no git repository, ${holds}`;
  }
  if (await workspace.refWithWork()) return undefined;
  return `The commits of ${branch} are on no branch any more, ${holds}`;
}

/** A plain folder's repository is in the first session's storage, and holds its children's branches too. */
function childrenLoss({ journal: { state } }: Session, registry: Registry, workspace: Workspace): string | undefined {
  if (state.parent !== undefined) return undefined;
  const unmerged = state.children
    .flatMap(({ session }) => registry.get(session)?.journal.state ?? [])
    .filter(({ commits, branch }) => commits.length > 0 && !workspace.hasMerged(branch));
  if (unmerged.length === 0) return undefined;
  const names = listSome(unmerged.map(({ name }) => name));
  return `Session ${state.name} holds the unmerged work of its children. Apply or remove those first: ${names}.`;
}
