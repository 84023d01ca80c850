import type { FileRecord } from '../../protocol/files/records';
import type { GuestLink } from '../../protocol/guest';
import { receiveFiles, sendFiles, withIdleTimeout } from './guest-files';
import type { Parts } from '../parts';
import { isFile } from '../git/trees';

/** Runs `work` in a sandbox that holds `tree`, then undoes its changes to those files. What it added stays. */
export async function keepingFiles(
  { store, origin }: Parts,
  guest: GuestLink,
  tree: string,
  work: () => Promise<void>,
): Promise<string[]> {
  const rules = { skip: origin.dependencies, excludes: origin.excludes };
  await receiveFiles(
    guest,
    (channel, signal) => guest.request('changes.begin', { channel, ...rules }, signal),
    () => undefined,
  );
  await work();
  await withIdleTimeout((signal) => guest.request('changes.look', { full: true }, signal));
  const originals = new Map<string, FileRecord>();
  await receiveFiles(
    guest,
    (channel, signal) => guest.request('changes.send', { channel }, signal),
    async ({ path, kind, content }) => {
      const entry = await store.trees.find(tree, path);
      if (!isFile(entry)) return;
      const original = await store.loadFile(path, entry);
      if (kind !== entry.kind || !original.equals(content))
        originals.set(path, { path, kind: entry.kind, content: original });
    },
  );
  await sendFiles(guest, (channel, signal) => guest.request('changes.write', { channel }, signal), originals.values());
  return [...originals.keys()];
}
