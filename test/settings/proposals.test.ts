import { expect, test } from 'vitest';
import { isDependencyManifest, suggestInstall } from '../../companion/settings';
import { sh } from '../support/folders';
import { withFiles } from './fixture';

const empty = (names: string) => Object.fromEntries(names.split(' ').map((name) => [name, '']));
const NODE = { 'package.json': '{ "scripts": { "test": "x" }, "dependencies": { "a": "1" } }' };

test.each([
  ['package-lock.json', { setup: 'npm ci --no-audit --no-fund', allow: ['npm'] }],
  ['package-lock.json pnpm-lock.yaml', { setup: 'pnpm install --frozen-lockfile', allow: ['npm'] }],
  ['yarn.lock .yarnrc.yml', { setup: 'yarn install --immutable', allow: ['npm'] }],
  ['uv.lock bun.lock', { setup: 'bun install --frozen-lockfile && uv sync --frozen', allow: ['npm', 'pypi'] }],
  ['Cargo.lock', { image: 'rust:1', setup: 'cargo fetch --locked', allow: ['crates'] }],
])('%s gives a proposal, which one approval puts to use', async (names, options) => {
  const { resolve, approve } = withFiles(empty(names));
  expect(await resolve()).toMatchObject({ options: {}, notices: [], pending: { file: undefined } });
  expect((await resolve()).options).toEqual({});
  await approve();
  expect(await resolve()).toEqual({ options, notices: [] });
});

test.each([
  ['\ufeff/Cargo.lock\r\n[\r\n', 'cargo fetch'],
  ['*.lock\n!Cargo.lock\n', 'cargo fetch --locked'],
])('a lockfile is held to unless the project ignores it: %j', async (rules, setup) => {
  const { resolve, approve } = withFiles({ 'Cargo.lock': '', '.gitignore': rules });
  await approve();
  expect((await resolve()).options.setup).toBe(setup);
});

test('every proposed registry is a preset that the proxy knows', async () => {
  const { parseRule } = await import('../../companion/egress/rules');
  const { resolve, approve } = withFiles(
    empty('yarn.lock uv.lock Cargo.lock go.sum Gemfile.lock composer.lock pom.xml'),
  );
  await approve();
  const { allow = [] } = (await resolve()).options;
  expect(allow).toHaveLength(7);
  for (const name of allow) expect(parseRule(name)).not.toMatchObject([{ host: name }]);
});

test('nothing is proposed beside a settings file, or with no lockfile', async () => {
  expect((await withFiles(empty('yarn.lock .sandporch.jsonc')).resolve()).pending).toBeUndefined();
  expect(
    (await withFiles({ 'package.json': '{}', '.devcontainer.json': '{ broken' }).resolve()).pending,
  ).toBeUndefined();
});

test("a monorepo's package is installed from the top", async () => {
  const { dir } = withFiles({ 'pnpm-lock.yaml': '', 'apps/web/package.json': NODE['package.json'] }, {}, 'apps/web');
  expect(await suggestInstall(dir)).toBe('(cd ../../ && pnpm install --no-frozen-lockfile)');
  expect(['a/package.json', 'requirements/dev.txt', 'a/notes.txt'].map(isDependencyManifest)).toEqual([
    true,
    true,
    false,
  ]);
});

test.each<[Record<string, string>, string | undefined]>([
  [NODE, 'npm test'],
  [{ ...NODE, 'yarn.lock': '' }, 'yarn test'],
  [{ 'package.json': '{ "scripts": { "test": "echo \\"Error: no test specified\\"" } }' }, undefined],
  [{ 'uv.lock': '', 'pyproject.toml': '[tool.pytest]' }, 'uv run python -m pytest'],
  [{ Makefile: 'test:\n\ttrue' }, 'make test'],
  [{ 'go.mod': '' }, 'go test ./...'],
])('the usual check of %j is %s', async (files, command) => {
  const { settings, dir } = withFiles(files);
  expect(await settings.suggestCheck(dir)).toBe(command);
});

test("setup's cache key follows what would be installed, and nothing else", async () => {
  const { settings, dir, write } = withFiles({ ...NODE, 'package-lock.json': '1' });
  const key = (more = {}) => settings.setupCacheKey(dir, { setup: 'npm ci', ...more });
  const keys = [await key()];
  write({ 'index.js': '', 'node_modules/a/package.json': '' });
  expect(await key({ checks: ['x'] })).toBe(keys[0]);
  keys.push(await key({ setup: 'npm i' }), await key({ image: 'a' }), await key({ env: { NODE_ENV: 'production' } }));
  for (const name of ['package-lock.json', 'packages/a/package.json', '.npmrc']) {
    write({ [name]: '2' });
    keys.push(await key());
  }
  expect(new Set(keys.filter(Boolean)).size).toBe(7);
  for (const script of ['ln -sf index.js package-lock.json', 'rm package-lock.json', 'mkfifo package-lock.json']) {
    sh(dir, script);
    expect(await key()).toBeUndefined();
  }
});
