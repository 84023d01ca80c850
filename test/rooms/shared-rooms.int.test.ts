import { expect, test } from 'vitest';
import { SharedRooms } from '../../companion/rooms/owner/shared-rooms';
import { journalInMemory } from '../../companion/session/log/journal';
import type { Session } from '../../companion/session/session';
import { afterThisTest } from '../support/folders';

test('an invitation that can still be used keeps the companion up', async () => {
  const rooms = new SharedRooms(() => undefined);
  afterThisTest(() => rooms.closeAll());
  const journal = journalInMemory({
    ...{ kind: 'session.created', version: 1, session: 'id', name: 'fix', root: '/project', dir: '/project' },
    ...{ branch: 'sandporch/fix', sandbox: 'bubblewrap', options: {} },
  });
  const room = await rooms.open({ id: 'id', journal } as Session, { env: {} });
  room.invite(3600);
  expect(rooms.isInUse).toBe(true);
  room.withdraw();
  expect(rooms.isInUse).toBe(false);
});
