import { expect, test } from 'vitest';
import { Hosting } from '../../companion/rooms/owner/shared-rooms';
import { journalInMemory } from '../../companion/session/log/journal';
import type { Session } from '../../companion/session/session';
import { afterThisTest } from '../support/folders';

test('an invitation that can still be used keeps the companion up', async () => {
  const hosting = new Hosting(() => undefined);
  afterThisTest(() => hosting.closeAll());
  const journal = journalInMemory({
    ...{ kind: 'session.created', version: 1, session: 'id', name: 'fix', root: '/project', dir: '/project' },
    ...{ branch: 'sandporch/fix', sandbox: 'bubblewrap', options: {} },
  });
  const room = await hosting.open({ id: 'id', journal } as Session, { env: {} });
  room.invite(3600);
  expect(hosting.hasGuests).toBe(true);
  room.withdraw();
  expect(hosting.hasGuests).toBe(false);
});
