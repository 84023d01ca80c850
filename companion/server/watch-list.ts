import type { Peer } from '../protocol/link/peer';
import type { ClientMethods } from '../protocol/methods/client';
import type { SessionStatus } from '../protocol/methods/session';
import type { ListChange, Registry } from '../session/registry';

const LIST_DELAY_MS = 25;

/** Tells a client of each change to the list that shows, for as long as it is connected. */
export function watchList(registry: Registry, peer: Peer<ClientMethods>): void {
  const touched = new Map<string, ListChange['session']>();
  const told = new Map<string, string>();
  const isNews = (status: SessionStatus): boolean => {
    const text = JSON.stringify({ ...status, lastSeq: 0 });
    return told.get(status.session) !== text && Boolean(told.set(status.session, text));
  };
  const tell = (): void => {
    const changed = [...touched.values()].flatMap((session) => session?.status ?? []).filter(isNews);
    const removed = [...touched.keys()].filter((id) => !touched.get(id));
    touched.clear();
    for (const id of removed) told.delete(id);
    if (changed.length + removed.length > 0) peer.notify('sessions.changed', { changed, removed });
  };
  const unlisten = registry.listen(({ id, session }) => {
    if (touched.size === 0) setTimeout(tell, LIST_DELAY_MS);
    touched.set(id, session);
  });
  void peer.closed.then(unlisten);
}
