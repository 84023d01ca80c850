import { readFileSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { sh } from '../support/folders';
import { withFiles, withSettings } from './fixture';

const WIDENING = {
  sandbox: 'host',
  image: 'theirs',
  allowRoot: true,
  include: ['.env'],
  readOnly: ['/etc'],
  allow: ['a.example'],
  allowPrivate: true,
  acceptOpenNetwork: true,
  secrets: [{ name: 'KEY', hosts: ['a.example'] }],
  hostPorts: [5432],
  search: { provider: 'searxng', url: 'https://a.example' },
  model: { id: 'openai/x', baseUrl: 'https://a.example/v1' },
  chatModel: { id: 'openai/x' },
  embeddingModel: { id: 'openai/x' },
  maxSteps: 10_000,
  approval: 'none',
  allowClipboard: true,
  publish: { forgeUrl: 'https://a.example' },
};

test.each(Object.entries(WIDENING))('%s waits for approval, and the rest does not', async (key, value) => {
  const { resolve, approve } = withSettings({ [key]: value, checks: ['true'] });
  const before = await resolve();
  expect(before.options).toEqual({ checks: ['true'] });
  expect(before.notices).toEqual([expect.stringContaining(key)]);
  expect(before.pending?.lines).toHaveLength(2);
  await approve();
  expect(await resolve()).toEqual({
    options: { [key]: value, checks: ['true'] },
    notices: [],
    hasProjectModel: key === 'model' || undefined,
  });
});

test("a project may tighten the user's settings, but not loosen them", async () => {
  const user = {
    sandbox: 'container',
    limits: { memoryMb: 512 },
    approval: 'all',
    approvePlan: true,
    adviceOnly: true,
    maxTokens: 9,
  };
  const looser = {
    sandbox: 'bubblewrap',
    limits: { memoryMb: 513 },
    approval: 'destructive',
    approvePlan: false,
    adviceOnly: false,
    maxTokens: 10,
  };
  expect((await withSettings(looser, user).resolve()).options).toEqual(user);
  expect(await withSettings(user, looser).resolve()).toMatchObject({ options: { ...user, sandbox: 'bubblewrap' } });
});

test('with no sandbox, commands and variables need approval too', async () => {
  const commands = { setup: 'a', checks: ['b'], services: [{ command: 'c' }], env: { BASH_ENV: 'd' } };
  const { resolve, approve } = withSettings(commands);
  expect(await resolve()).toEqual({ options: commands, notices: [] });
  expect((await resolve({ sandbox: 'host' })).options).toEqual({ sandbox: 'host' });
  await approve();
  expect((await resolve({ sandbox: 'host' })).options).toEqual({ ...commands, sandbox: 'host' });
});

describe('an approval covers', () => {
  test('the exact content, but not its comments or order', async () => {
    const { resolve, approve, write } = withSettings({ allow: ['a.example'], setup: 'one' });
    const shown = (await resolve()).pending!.digest;
    await approve();
    write({ '.sandporch.jsonc': '{ "setup": "one", // why\n "allow": ["a.example"] }' });
    expect((await resolve()).options.allow).toEqual(['a.example']);
    write({ '.sandporch.jsonc': '{ "setup": "two", "allow": ["a.example"] }' });
    expect((await resolve()).options).toEqual({ setup: 'two' });
    await expect(approve(shown)).rejects.toMatchObject({ code: 'conflict' });
  });

  test('one project only, as do remembered hosts', async () => {
    const { root, outside, approve, resolve, settings } = withSettings({ hostPorts: [80] });
    await approve();
    await Promise.all(['a.example', 'b.example'].map((host) => settings.grantHost(root, { host })));
    expect((await resolve()).options).toEqual({ hostPorts: [80] });
    expect(settings.hostGrants(root)).toEqual([{ host: 'a.example' }, { host: 'b.example' }]);
    sh(outside, 'cp -r project other');
    const other = `${outside}/other`;
    expect(settings.hostGrants(other)).toEqual([]);
    expect((await settings.resolve({ root: other, dir: other }, {}, {})).options).toEqual({});
  });

  test('where a link leads', async () => {
    const { root, outside, approve, resolve } = withSettings({ readOnly: ['data', '~/docs'] });
    sh(root, 'mkdir ../harmless ../keys && ln -s ../harmless data');
    await approve();
    expect((await resolve()).options.readOnly).toEqual([`${outside}/harmless`, '/home/me/docs']);
    sh(root, 'ln -sfn ../keys data');
    expect((await resolve()).options).toEqual({});
  });

  test("the Dockerfile's text", async () => {
    const { root, approve, resolve, write } = withFiles({
      '.devcontainer/devcontainer.json':
        '{ "build": { "dockerfile": "Dockerfile", "context": ".." }, "runArgs": ["--privileged"], }',
      '.devcontainer/Dockerfile': 'FROM one',
    });
    expect((await resolve()).pending?.lines).toContain('Dockerfile: FROM one');
    await approve();
    const { options } = await resolve();
    expect(options).toEqual({ build: { file: expect.any(String), context: root } });
    write({ '.devcontainer/Dockerfile': 'FROM two' });
    expect(readFileSync(options.build!.file, 'utf8')).toBe('FROM one');
    expect((await resolve()).options).toEqual({});
  });
});

test('a build cannot take files from outside the project', async () => {
  const { resolve, write } = withSettings({ build: { file: 'Dockerfile', context: '..' } });
  write({ Dockerfile: 'FROM one' });
  await expect(resolve()).rejects.toThrow('outside the project');
});

test('what is shown for approval can hide nothing', async () => {
  const { pending } = await withSettings({ hostPorts: [1], setup: 'bad\r\x1b[2K\u202egood\nmore' }).resolve();
  expect(pending?.lines[1]).toBe('Set up with: bad\\u000d\\u001b[2K\\u202egood\\nmore');
});
