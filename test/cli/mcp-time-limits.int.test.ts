import { expect, test } from 'vitest';
import { Starts } from '../../companion/cli/mcp/starts';
import { requirePrograms } from '../support/engines';
import { makeProject } from '../support/folders';
import { testHome } from '../support/home';
import { mcpClient } from '../support/mcp';
import { serve } from '../support/model';

requirePrograms('bwrap', 'tmux', 'curl');

/** A command that lasts until `open` is called, and the count of its runs. */
async function slowCommand() {
  let open!: () => void;
  const opened = new Promise<void>((resolve) => (open = resolve));
  const state = { runs: 0 };
  const url = await serve((_request, response) => (state.runs++, void opened.then(() => response.end())));
  const { port } = new URL(url);
  return { state, open, port, command: `curl -sf ${url}` };
}

/** The SDK's client cancels a call at its time limit. This does the same, once the command has begun. */
async function timeOut(client: any, name: string, args: object, slow: { state: { runs: number } }) {
  const limit = new AbortController();
  const call = client.callTool({ name, arguments: args }, undefined, { signal: limit.signal }).catch(String);
  await expect.poll(() => slow.state.runs).toBeGreaterThan(0);
  limit.abort('Request timed out');
  expect(await call).toContain('timed out');
}

test('a slow start answers with the id, and its notes come later', async () => {
  const [home, slow] = [testHome(), await slowCommand()];
  const client = await home.client();
  const cli = { client: async () => client, request: client.request.bind(client) };
  const starts = new Starts(
    cli as any,
    { setup: `${slow.command}; echo broken-step; false`, hostPorts: [+slow.port] },
    50,
  );
  const { signal } = new AbortController();
  const [opened, advice] = (await starts.start(makeProject(), undefined, signal)).split('\n\n');
  expect(advice).toContain('still starting');
  slow.open();
  expect(await starts.untilReady(JSON.parse(opened!).session, signal).then(String, String)).toContain('broken-step');
});

test('a start that the client gave up on is taken up by the next, or removed when the client goes', async () => {
  const [home, slow] = [testHome(), await slowCommand()];
  const flags = ['--dir', makeProject(), '--setup', slow.command, '--host-port', slow.port];
  const first = await mcpClient(home.env, flags);
  await timeOut(first.client, 'start_session', {}, slow);
  await first.client.close();
  await expect.poll(() => home.json('list')).toEqual([]);

  slow.state.runs = 0;
  const { client, call } = await mcpClient(home.env, flags);
  await timeOut(client, 'start_session', { name: 'slow' }, slow);
  expect((await call('start_session', { name: 'slow' })).text).toContain('still starting');
  const reading = call('read_file', { session: 'slow', path: 'a.txt' });
  slow.open();
  expect((await reading).text).toContain('one');
  expect([slow.state.runs, (await home.json('list')).length]).toEqual([1, 1]);
});

test('checks that outlast the limit are not run again by the next finish', async () => {
  const [home, slow] = [testHome(), await slowCommand()];
  const session = await home.start(makeProject(), {
    checks: [`test -f b.txt && ${slow.command}`],
    hostPorts: [+slow.port],
  });
  const { client, call } = await mcpClient(home.env, [session.session]);
  await call('plan_tasks', { tasks: ['Write it'] });
  await call('write_file', { path: 'b.txt', content: 'b' });
  await call('update_task', { id: 1, status: 'done' });
  await timeOut(client, 'finish', { summary: 'Written.' }, slow);
  await call('read_file', { path: 'b.txt' });
  const again = call('finish', { summary: 'It is written.' });
  slow.open();
  expect((await again).isError).toBeFalsy();
  expect(await session.stop()).toMatchObject({ outcome: 'verified' });
  expect(slow.state.runs).toBe(1);
});
