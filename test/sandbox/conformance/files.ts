import { createHash, randomBytes } from 'node:crypto';
import { buffer } from 'node:stream/consumers';
import { expect, test } from 'vitest';
import type { Suite } from '.';

const sha = (bytes: Buffer) => createHash('sha256').update(bytes).digest('hex');

export function files(suite: Suite) {
  test('verbs and commands see the same files', async () => {
    const { call, out } = suite.session;
    await call('write_file', { path: 'new folder/é.txt', content: 'one\r\ntwo\r\n' });
    await call('edit_file', { path: 'new folder/é.txt', old: 'two', new: 'three' });
    await out(`printf 'one\\r\\nthree\\r\\n' | cmp - 'new folder/é.txt' && echo made >by-command.txt`);
    expect(JSON.stringify(await call('read_file', { path: 'by-command.txt' }))).toContain('made');
  });

  test("any bytes go in and come out unchanged, an engine's detach keys among them", async () => {
    const { client, session, out } = suite.session;
    const bytes = Buffer.concat([Buffer.from('\x10\x11\x04\x03\r\n~.'.repeat(9999)), randomBytes(4_000_000)]);
    const [up, path] = [client.openChannel(), 'blob.bin'];
    const put = client.request('file.put', { session, path, channel: up.id });
    up.end(bytes);
    await put;
    const down = client.openChannel();
    const [back] = await Promise.all([buffer(down), client.request('file.get', { session, path, channel: down.id })]);
    expect(sha(back)).toBe(sha(bytes));
    expect(await out(`$(command -v sha256sum || echo shasum -a 256) <${path} && rm ${path}`)).toContain(sha(bytes));
  });

  test('a link does not lead a verb out of the project', async () => {
    const { call, out } = suite.session;
    await out('echo private >"$HOME/outside" && ln -s "$HOME/outside" way-out');
    await expect(call('read_file', { path: 'way-out' })).rejects.toThrow(/outside/);
    await expect(call('write_file', { path: '../escaped', content: 'x' })).rejects.toThrow(/outside/);
    await out('rm way-out');
  });
}
