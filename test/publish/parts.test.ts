import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { FORGE_KINDS } from '../../companion/protocol/forges';
import { PublishTarget } from '../../companion/protocol/options';
import { parseAddress } from '../../companion/publish/address';
import { Api } from '../../companion/publish/api';
import { prepareDownloads } from '../../companion/publish/downloads';
import { github } from '../../companion/publish/forges/github';
import { repositoryNameOn } from '../../companion/publish/site';
import { withEvidence } from '../../companion/publish/text';
import { requirePrograms } from '../support/engines';
import { sh, tempDir, writeFiles } from '../support/folders';

test.each([
  ['git@github.com:me/shop.git', 'https://github.com'],
  ['github.com:/me/shop', 'https://github.com'],
  ['ssh://git@ssh.github.com:443/me/shop.git', 'https://github.com'],
  ['git+ssh://git@GitHub.com/me/shop', 'https://github.com'],
  ['http://www.github.com/me/shop/', 'https://github.com'],
  ['https://me:secret@forge.example:3000/git/me/shop.git', 'https://forge.example:3000/git'],
  ['git@[::1]:me/shop.git', 'https://[::1]'],
])('%s is me/shop at %s', (text, url) => {
  const address = parseAddress(text, '/project');
  expect(address.hosted?.origin).toBe(new URL(url).origin);
  for (const kind of FORGE_KINDS)
    expect(repositoryNameOn({ kind, url }, address)).toEqual({ owner: 'me', name: 'shop' });
  expect(address.shown).not.toMatch(/secret|@/);
});

test.each(['../a/b.git', './a:b/c', '/srv/a/b', 'file:///srv/a/b', 'git://host/a/b', 'helper::a/b', 'host:b'])(
  '%s is on no forge',
  (text) => expect(parseAddress(text, '/project').hosted).toBeUndefined(),
);

test('an address with a password or token is refused', () => {
  const accepts = (remote: string) => PublishTarget.safeParse({ remote }).success;
  expect(['https://me:pw@h/a/b', 'https://ghp_abc@h/a/b', `http://${'a1'.repeat(20)}@h/a`].filter(accepts)).toEqual([]);
  expect(['https://me@h:3000/a/b', 'ssh://git@h:22/a/b', 'git@h:a/b', 'origin'].every(accepts)).toBe(true);
});

test("github.com's token goes to its API and its upload host only", async () => {
  const sent: string[] = [];
  const replies = [{}, {}, { status: 301, headers: { location: 'https://elsewhere.example/x' } }];
  const send = async (url: URL) => ({ status: sent.push(url.origin) && 200, headers: {}, ...replies.shift() });
  const api = new Api('https://github.com', github, { secret: 't', source: '' }, { send } as any);
  await api.send(`${api.root}/user`);
  await api.send('https://uploads.github.com/x');
  await expect(api.send(`${api.root}/moved`)).rejects.toThrow('gets no token');
  await expect(api.send('http://api.github.com/x')).rejects.toThrow('gets no token');
  expect(sent).toEqual(['https://api.github.com', 'https://uploads.github.com', 'https://api.github.com']);
});

test("renewed evidence leaves nothing of the old, whatever that held, and all of people's words", () => {
  const evidence = fc.string({
    unit: fc.constantFrom('<!-- sandporch:end -->', '<!-- sandporch:begin -->', '$&', '\n', 'x'),
  });
  const words = fc.string({ unit: fc.constantFrom('a', '\r\n', '<!--', ' ') });
  const renews = fc.property(evidence, evidence, words, words, (old, fresh, above, below) => {
    expect(withEvidence(above + withEvidence('', old) + below, fresh)).toBe(above + withEvidence('', fresh) + below);
  });
  fc.assert(renews, { seed: 1 });
});

describe("a release's downloads", () => {
  requirePrograms('python3');
  const many = Object.fromEntries(Array.from({ length: 21 }, (_, index) => [`${index}.txt`, 'x']));

  test.each<[Record<string, string>, string[]]>([
    [{}, []],
    [{ 'dist/my gâme "1".tar.gz': 'x' }, ['my-game-1-.tar.gz']],
    [{ 'out/a.js': 'x', 'out/index.html': 'x' }, ['a.js', 'index.html']],
    [{ 'index.html': 'x', 'js/a.js': 'x', 'lib/A.js': 'y' }, ['index.html', 'a.js', 'A-2.js', 'artifacts.zip']],
    [{ '.env.sample': 'x', '遊び.html': 'x', 遊び: 'x' }, ['file.env.sample', 'file', 'file.html', 'artifacts.zip']],
    [{ empty: '' }, ['artifacts.zip']],
    [many, ['artifacts.zip']],
  ])('keep every file, case %#', async (files, names) => {
    const dir = tempDir();
    writeFiles(`${dir}/saved`, files);
    const { downloads } = await prepareDownloads(`${dir}/saved`, Object.keys(files), dir);
    expect(downloads.map(({ name }) => name)).toEqual(names);
    if (names.includes('artifacts.zip'))
      sh(dir, 'python3 -m zipfile -e artifacts.zip unpacked && diff -r saved unpacked');
  });
});
