import assert from 'node:assert/strict';
import type { Check, Fixture } from '../fixture';

export const egress: Check[] = [
  {
    name: 'An empty allow-list allows nothing',
    needs: ['curl'],
    async run(fixture: Fixture): Promise<void> {
      const server = await fixture.serve('host');
      assert.match(await fixture.main.out(fixture.shell.fetch(server.url, 'viaProxy')), / 403$/);
      assert.equal(server.requests(), 0);
    },
  },
  {
    name: 'An allowed host is reached, and a port is relayed each way',
    needs: ['curl'],
    async run(fixture: Fixture): Promise<void> {
      const { shell } = fixture;
      const [allowed, relayed] = [await fixture.serve('allowed'), await fixture.serve('relayed')];
      const port = Number(new URL(relayed.url).port);
      const { id, out } = await fixture.open({
        allow: [new URL(allowed.url).host],
        allowPrivate: true,
        hostPorts: [port],
      });
      assert.equal(await out(shell.fetch(allowed.url, 'viaProxy')), 'allowed 200');
      assert.equal(await out(shell.fetch(relayed.url)), 'relayed 200');
      // What listens on that port inside is the relay, so this goes in and out again.
      const forwarded = await (await fixture.client()).request('network.forward', { session: id, port });
      assert.equal(await (await fetch(`http://127.0.0.1:${forwarded.port}`)).text(), 'relayed');
    },
  },
];
