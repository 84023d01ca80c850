import assert from 'node:assert/strict';
import { createHash, randomBytes } from 'node:crypto';
import { buffer } from 'node:stream/consumers';
import type { Check, Fixture } from '../fixture';

const sha256 = (bytes: Buffer | string): string => createHash('sha256').update(bytes).digest('hex');

export const files: Check[] = [
  {
    name: 'Verbs and commands see the same files',
    async run({ main: { call, out }, shell }: Fixture): Promise<void> {
      const path = 'new folder/é.txt';
      await call('write_file', { path, content: 'one\r\ntwo\r\n' });
      await call('edit_file', { path, old: 'two', new: 'three' });
      assert.equal((await out(shell.sha256(path))).slice(0, 64), sha256('one\r\nthree\r\n'));
      await out(shell.write('by-command.txt', 'made'));
      assert.match(JSON.stringify(await call('read_file', { path: 'by-command.txt' })), /made/);
    },
  },
  {
    name: "Any bytes go in and come out unchanged, an engine's detach keys among them",
    async run(fixture: Fixture): Promise<void> {
      const { main, shell } = fixture;
      const [client, session, path] = [await fixture.client(), main.id, 'blob.bin'];
      const bytes = Buffer.concat([Buffer.from('\x10\x11\x04\x03\r\n~.'.repeat(9999)), randomBytes(4_000_000)]);
      const up = client.openChannel();
      const put = client.request('file.put', { session, path, channel: up.id });
      up.end(bytes);
      await put;
      const down = client.openChannel();
      const [back] = await Promise.all([buffer(down), client.request('file.get', { session, path, channel: down.id })]);
      const inside = (await main.out(`${shell.sha256(path)}; ${shell.remove(path)}`)).slice(0, 64);
      assert.deepEqual({ inside, back: sha256(back) }, { inside: sha256(bytes), back: sha256(bytes) });
    },
  },
  {
    name: 'No path or link leads a verb out of the project',
    async run({ main: { call, out }, traits }: Fixture): Promise<void> {
      await assert.rejects(call('write_file', { path: '../escaped', content: 'x' }), /outside/);
      if (!traits.posix) return;
      const target = await out('file=$(mktemp "${TMPDIR:-/tmp}/XXXXXX") && ln -s "$file" way-out && echo "$file"');
      await assert.rejects(call('read_file', { path: 'way-out' }), /outside/, `A verb read ${target}.`);
      await out('rm "$(readlink way-out)" way-out');
    },
  },
];
