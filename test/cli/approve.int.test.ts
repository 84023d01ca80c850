import { readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { makeProject, writeFiles } from '../support/folders';
import { testHome } from '../support/home';

test('with no terminal, only --yes or the digest of what was shown approves, and that can be withdrawn', async () => {
  const home = testHome();
  const dir = makeProject({ '.sandporch.json': '{"allow": ["one.test"]}' });
  const client = await home.client();
  const allowed = async () => (await client.request('project.inspect', { dir, env: home.env })).options.allow;
  const approve = (...flags: string[]) => home.cli(['approve', '--json', '--dir', dir, ...flags]);

  const unseen = await approve();
  const { error, pending } = JSON.parse(unseen.stdout);
  expect([unseen.exitCode, error.code, await allowed()]).toEqual([1, 'refused', undefined]);
  expect(error.message).toContain(`--digest ${pending.digest}`);
  expect([(await approve('--digest', pending.digest)).exitCode, await allowed()]).toEqual([0, ['one.test']]);
  expect([(await approve('--withdraw')).exitCode, await allowed()]).toEqual([0, undefined]);

  writeFiles(dir, { '.sandporch.json': '{"allow": ["two.test"]}' });
  expect([(await approve('--digest', pending.digest)).exitCode, await allowed()]).toEqual([1, undefined]);
  expect([(await approve('--yes')).exitCode, await allowed()]).toEqual([0, ['two.test']]);

  const folder = join(home.home.stateDir, 'approvals');
  for (const name of readdirSync(folder)) writeFileSync(join(folder, name), '{"version": 1, "dig\0\0');
  expect(await allowed()).toBeUndefined();
});
