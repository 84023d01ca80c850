import { expect, test } from 'vitest';
import { startSite } from '../egress/support';
import { requirePrograms } from '../support/engines';
import { makeProject } from '../support/folders';
import { testHome } from '../support/home';
import { scriptedModel } from '../support/model';

requirePrograms('bwrap', 'tmux', 'curl');

test('allowed hosts survive a resume, are listed, and are gone at once when withdrawn', async () => {
  const site = await startSite((_request, response) => response.end('reached'));
  const [home, dir] = [testHome(site.env), makeProject()];
  const { session, client, exec, status, stop } = await home.start(dir, { allowPrivate: true });
  const [plain, secure] = [site.http('localhost'), site.https('localhost')];
  const get = async (url: string) => (await exec(`curl -s --noproxy '' ${url}`)).output;
  const person = await home.client();
  await person.request('session.attend', { session });
  for (const [url, answer] of [
    [plain, 'session'],
    [secure, 'project'],
  ] as const) {
    const getting = get(url);
    await expect.poll(async () => (await status()).questions).toHaveLength(1);
    const { id } = (await status()).questions[0]!;
    expect((await client.request('session.say', { session, text: 'yes' })).intent).not.toBe('answer');
    await client.request('session.answer', { session, id, answer });
    expect(await getting).toBe('reached');
  }
  person.close();

  await stop();
  await home.cli(['resume', session]);
  expect([await get(plain), await get(secure)]).toEqual(['reached', 'reached']);
  const { hosts } = await home.json('approve', '--list', '--dir', dir);
  expect(hosts).toMatchObject([{ host: `localhost:${site.tlsPort}` }, { host: `localhost:${site.port}`, session }]);

  await client.request('project.withdraw', { dir, env: home.env, only: { host: hosts[1].host, session } });
  expect([await get(plain), await get(secure)]).toEqual([expect.stringContaining('refused'), 'reached']);
  await home.cli(['approve', '--withdraw', '--dir', dir]);
  expect(await get(secure)).toBe('');
});

test("a working agent's next request has the new key, and none after that is deleted", async () => {
  const home = testHome({ OPENAI_API_KEY: 'first' });
  const client = await home.client();
  const change = (old: string, value?: string) =>
    client.request('keys.replace', { name: 'OPENAI_API_KEY', old, value });
  const gates = [0, 1, 2].map(() => {
    let open!: () => void;
    return { hold: new Promise<void>((resolve) => (open = resolve)), open };
  });
  const { model, requests } = await scriptedModel([
    ...gates.map(({ hold }) => ({ calls: [['list_dir']] as [string][], hold })),
    { calls: [['finish', { summary: 'Done.' }]] },
  ]);
  await home.start(makeProject(), { model }, { task: 'Look around' });
  const changes = [() => change("another session's"), () => change('first', 'second'), () => change('second')];
  for (const [index, { open }] of gates.entries()) {
    await expect.poll(() => requests.length).toBe(index + 1);
    await changes[index]!();
    open();
  }
  await expect.poll(() => requests.length).toBeGreaterThan(3);
  expect(requests.slice(0, 4).map(({ headers }) => headers.authorization)).toEqual([
    'Bearer first',
    'Bearer first',
    'Bearer second',
    undefined,
  ]);
});
