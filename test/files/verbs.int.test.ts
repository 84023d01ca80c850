import { randomBytes } from 'node:crypto';
import { existsSync, mkdirSync, readdirSync, readFileSync, statSync, truncateSync } from 'node:fs';
import { join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import type { GuestLink } from '../../companion/protocol/guest';
import { LIMITS } from '../../companion/protocol/limits';
import { fileVerbs } from '../../companion/verbs/files';
import cases from '../cases/edits.json';
import { cleanUps, sh, tempDir, writeFiles } from '../support/folders';
import { startGuest } from '../support/guest';

const { defer, cleanUp } = cleanUps();
let outside: string;
let root: string;
let guest: GuestLink;

beforeAll(async () => {
  outside = tempDir(defer);
  root = join(outside, 'copy');
  mkdirSync(join(root, '.git'), { recursive: true });
  writeFiles(outside, { 'secret.txt': 'secret', 'copy-sibling/a': 'a' });
  guest = await startGuest(root, defer);
});
afterAll(cleanUp);

async function call(name: string, args: object, isAgent = false): Promise<any> {
  const verb: any = fileVerbs.find((candidate) => candidate.name === name)!;
  const state = () => ({ root: '/users/project', dir: '/users/project', options: {} });
  return verb.handler(verb.schema.parse(args), { isAgent, state, guest } as any);
}
const bytesOf = (path: string) => readFileSync(join(root, path), 'latin1');
const utf16 = (text: string) => Buffer.from(`\uFEFF${text}`, 'utf16le').toString('latin1');
const utf16be = (text: string) => Buffer.from(`\uFEFF${text}`, 'utf16le').swap16().toString('latin1');
const edit = (name: string, before: string, old: string, fresh: string, after?: string) => ({
  ...{ name, before, verb: 'edit_file', args: { old, new: fresh }, after, refused: after === undefined },
});

describe('edits keep untouched bytes', () => {
  test.each<any>([
    ...cases,
    edit('mixed line ends', 'a\r\nb\nc\r\nd\n', 'a\nb\nc', 'A\nb\nC', 'A\r\nb\nC\r\nd\n'),
    edit('a line added before mixed line ends', 'a\r\nb\nc', 'a\nb\nc', 'z\na\nb\nc', 'z\r\na\r\nb\nc'),
    edit('one line becomes two in a CRLF file', 'a\r\nb', 'b', 'b\nc', 'a\r\nb\r\nc'),
    edit('a match that starts at a line end takes all of it', 'a\r\nb\r\n', '\nb', '', 'a\r\n'),
    edit('line ends that are spelled out are literal', 'a\r\nb', 'a\r\n', 'a\n', 'a\nb'),
    edit('UTF-16', utf16('é = 1\r\nb\r\n'), 'é = 1\nb', 'é = 😀\nb', utf16('é = 😀\r\nb\r\n')),
    edit('big-endian UTF-16', utf16be('a = 1\n'), '1', '2', utf16be('a = 2\n')),
    edit('a binary file', '\0\xff\r\nv1\x80', 'v1', 'v2', '\0\xff\r\nv2\x80'),
    edit('overlapping matches are refused', 'aaa', 'aa', 'b'),
    {
      name: 'append to UTF-16',
      before: utf16('a\n'),
      verb: 'append_file',
      args: { content: 'é' },
      after: utf16('a\né'),
    },
    ...[
      ['append to CRLF', 'a\r\nb', '\nc\n', 'a\r\nb\r\nc\r\n'],
      ['append to CRLF in UTF-16', utf16('a\r\n'), 'b\n', utf16('a\r\nb\r\n')],
      ['append after the last of mixed line ends', 'a\r\nb\n', 'c\n', 'a\r\nb\nc\n'],
    ].map(([name, before, content, after]) => ({ name, before, verb: 'append_file', args: { content }, after })),
    ...[
      { name: 'several edits, each on the result of the last', last: 'B\nc', after: 'A\r\nC\r\n' },
      { name: 'several edits, of which the last fails', last: 'absent', refused: true },
    ].map(({ last, ...rest }) => ({
      ...{ before: 'a\r\nb\r\nc\r\n', verb: 'edit_file', ...rest },
      args: {
        edits: [
          { old: 'a\nb', new: 'A\nB' },
          { old: last, new: 'C' },
        ],
      },
    })),
  ])('$name', async ({ before, verb, args, after, refused }) => {
    writeFiles(root, { case: Buffer.from(before, 'latin1') });
    const done = call(verb, { path: 'case', ...args });
    if (refused) await expect(done).rejects.toMatchObject({ code: 'refused' });
    else await done;
    expect(bytesOf('case')).toBe(refused ? before : after);
  });

  test('a write through a link keeps the link and the mode, and gives a diff', async () => {
    sh(root, 'printf "one\\ntwo\\n" > tool; chmod 750 tool; ln -s tool alias');
    const { detail } = await call('edit_file', { path: 'alias', old: 'two', new: '2' });
    expect(detail).toEqual({ path: 'tool', diff: '@@ -1,2 +1,2 @@\n one\n-two\n+2' });
    await call('write_file', { path: 'alias', content: 'new' });
    expect([bytesOf('tool'), statSync(join(root, 'tool')).mode & 0o777]).toEqual(['new', 0o750]);
  });

  test('edits that arrive together all land', async () => {
    const names = Array.from({ length: 20 }, (_, index) => `<${index}>`);
    writeFiles(root, { many: names.join('') });
    await Promise.all(names.map((old) => call('edit_file', { path: 'many', old, new: '.' })));
    expect(bytesOf('many')).toBe('.'.repeat(20));
  });

  test('a failed edit shows the nearest lines', async () => {
    writeFiles(root, { 'near.js': `${'// filler\n'.repeat(40)}function add(a, b) {\n\treturn a - b;\n}\n` });
    const failed = call('edit_file', { path: 'near.js', old: 'function add(a,b) {\n  return a - b;', new: '' });
    await expect(failed).rejects.toThrow('41|function add(a, b) {\n42|\treturn a - b;');
  });
});

describe('paths', () => {
  beforeAll(() => void sh(root, 'ln -s .. up; ln -s ../new.txt dangling; ln -s loop loop; mkfifo fifo; mkdir folder'));

  test.each([
    ...['../secret.txt', 'up/secret.txt', 'dangling', 'missing/../up/new.txt', '../copy-sibling/a'],
    ...['/users/project/../secret.txt', 'loop', 'fifo', 'folder'],
  ])('%s is refused by every file verb', async (path) => {
    for (const verb of ['read_file', 'write_file', 'append_file', 'edit_file']) {
      await expect(call(verb, { path, content: 'x', old: 's', new: 'x' })).rejects.toMatchObject({ code: 'refused' });
    }
    expect(readdirSync(outside)).toEqual(['copy', 'copy-sibling', 'secret.txt']);
    expect(bytesOf('../secret.txt')).toBe('secret');
  });

  test("the project's own absolute path means the copy, and folders are made", async () => {
    await call('write_file', { path: '/users/project/deep/er/..name', content: 'x' });
    expect((await call('list_dir', { path: 'deep/er' })).result.entries).toEqual([
      { name: '..name', type: 'file', bytes: 1 },
    ]);
  });

  test('a missing file is not-found', async () => {
    await expect(call('read_file', { path: 'nope' })).rejects.toMatchObject({ code: 'not-found' });
  });
});

describe('sizes', () => {
  test("only an agent's write is capped", async () => {
    const args = { path: 'long', content: 'é'.repeat(9000) };
    await expect(call('write_file', args, true)).rejects.toThrow(/append_file/);
    expect(existsSync(join(root, 'long'))).toBe(false);
    expect((await call('write_file', args)).result.bytes).toBe(18_000);
  });

  test.each(['utf8', 'utf16le'] as const)('pages of %s join up to the whole text', async (encoding) => {
    const text = '\uFEFFa é 日本 😀😀 z';
    writeFiles(root, { paged: Buffer.from(text, encoding) });
    for (const size of [1, 2, 3, 5]) {
      let joined = '';
      for (let offset = 0; offset !== undefined;) {
        const { result } = await call('read_file', { path: 'paged', offset, size });
        expect(result.content.isWellFormed()).toBe(true);
        joined += result.content;
        offset = result.next;
      }
      expect(joined).toBe(text);
    }
  });

  test('a huge file is paged, appended to, and refused an edit', async () => {
    writeFiles(root, { 'huge/log': 'x'.repeat(20_000) });
    truncateSync(join(root, 'huge/log'), 2 ** 33);
    expect((await call('read_file', { path: 'huge/log' }, true)).text).toMatch(/Read on with offset \d+/);
    expect((await call('append_file', { path: 'huge/log', content: 'y' })).result.bytes).toBe(2 ** 33 + 1);
    await expect(call('edit_file', { path: 'huge/log', old: 'y', new: '' })).rejects.toThrow(/sed/);
    expect((await call('search_files', { path: 'huge', pattern: 'x' })).result.skipped).toEqual(['huge/log']);
  });
});

describe('reading by lines', () => {
  test.each(['utf8', 'utf16le'] as const)('a range of %s is numbered for a model', async (encoding) => {
    writeFiles(root, { ranged: Buffer.from('\uFEFFone\r\n\u0A05\u0100 two\r\n\r\nfour', encoding) });
    const read = (args: object) => call('read_file', { path: 'ranged', ...args }, true);
    expect((await read({})).text).toBe('1|one\n2|\u0A05\u0100 two\n3|\n4|four');
    expect(await read({ start_line: 2, end_line: 3 })).toMatchObject({
      text: '2|\u0A05\u0100 two\n3|',
      result: { content: '\u0A05\u0100 two\r\n\r\n' },
    });
    expect((await read({ start_line: 4, end_line: 99 })).text).toBe('4|four');
    await expect(read({ start_line: 5 })).rejects.toThrow('There is no line 5: the file has 4 lines.');
  });

  test("pages of lines fit in a model's result, and join up to the whole file", async () => {
    const lines = Array.from({ length: 70_000 }, (_, index) => `${index % 1000}`);
    writeFiles(root, { lines: `${lines.join('\n')}\n` });
    const shown: string[] = [];
    for (let next: string | undefined = '1'; next;) {
      const { text } = await call('read_file', { path: 'lines', start_line: Number(next) }, true);
      expect(text.length).toBeLessThan(LIMITS.resultTextBytes);
      next = /Read on with start_line (\d+)/.exec(text)?.[1];
      shown.push(text.replace(/\n\[.*/, ''));
    }
    expect(shown.join('\n')).toBe(lines.map((line, index) => `${index + 1}|${line}`).join('\n'));
  });
});

describe('streams', () => {
  test.each([0, 3_000_000])('%i bytes go in and come out the same', async (size) => {
    const data = randomBytes(size);
    const up = guest.openChannel().end(data);
    expect(await guest.request('file.receive', { path: 'a/blob', channel: up.id })).toMatchObject({ bytes: size });
    const down = guest.openChannel();
    const [, back] = await Promise.all([
      guest.request('file.send', { path: 'a/blob', channel: down.id }),
      buffer(down),
    ]);
    expect(back.equals(data)).toBe(true);
  });

  test('an upload that is cut off leaves the old file and no draft', async () => {
    writeFiles(root, { kept: 'old' });
    const channel = guest.openChannel();
    const received = guest.request('file.receive', { path: 'kept', channel: channel.id });
    channel.write('half', () => channel.destroy());
    await expect(received).rejects.toThrow();
    expect([bytesOf('kept'), readdirSync(join(root, '.git'))]).toEqual(['old', []]);
  });
});

describe('search_files', () => {
  beforeAll(() => {
    writeFiles(join(root, 's'), {
      '.gitignore': 'out/\n*.log\n',
      'needle.md': 'nothing\n',
      'src/a.ts': 'one\r\ncall(Needle)\r\n',
      'src/.gitignore': '!kept.log\n',
      'src/kept.log': 'needle',
      'src/lost.log': 'needle',
      'out/b.js': 'needle',
      'node_modules/c.js': 'needle',
      blob: '\0needle',
      slow: `${'a'.repeat(60)}!`,
    });
    sh(root, 'mkfifo s/pipe; ln -s ../../secret.txt s/link');
  });
  const search = async (args: object) => (await call('search_files', { path: 's', ...args })).text.split('\n');

  test('finds names and contents, but nothing ignored, binary or behind a link', async () => {
    expect(await search({ pattern: 'needle|secret' })).toEqual([
      's/needle.md',
      's/src/a.ts:2:call(Needle)',
      's/src/kept.log:1:needle',
    ]);
  });

  test('takes globs, plain text and an ignored folder by name', async () => {
    expect(await search({ glob: '*.{md,ts}' })).toEqual(['s/needle.md', 's/src/a.ts']);
    expect(await search({ pattern: 'call(', glob: 'src/**' })).toEqual(['s/src/a.ts:2:call(Needle)']);
    expect(await search({ pattern: 'needle', path: 's/out' })).toEqual(['s/out/b.js:1:needle']);
  });

  test.each([
    [{ glob: '{app,src}/**/*.{ts,tsx}' }, ['app/[id]/page.tsx', 'src/Main.ts']],
    [{ glob: 'app/[id]/page.tsx' }, ['app/[id]/page.tsx']],
    [{ glob: '!*.ts' }, ['app/[id]/page.tsx']],
    [{ glob: '/users/project/dialects/src/*' }, ['src/Main.ts']],
    [{ pattern: '*.ts' }, ['src/Main.ts']],
    [{ pattern: 'src/main' }, ['src/Main.ts']],
    [{ pattern: '(?i)MAIN' }, ['src/Main.ts']],
  ])('understands %j', async (query, found) => {
    writeFiles(join(root, 'dialects'), { 'app/[id]/page.tsx': '', 'src/Main.ts': '' });
    expect(await search({ ...query, path: 'dialects' })).toEqual(found.map((path) => `dialects/${path}`));
  });

  test('shows each line around the matches once, and has a switch for case', async () => {
    writeFiles(root, { near: 'a\nHit\nb\nhit\nc\nd\ne\nhit\n' });
    const near = async (args: object) => (await search({ path: 'near', ...args })).join(' ').replaceAll('near', '');
    expect(await near({ pattern: 'hit', context: 1 })).toBe('-1-a :2:Hit -3-b :4:hit -5-c -- -7-e :8:hit');
    expect(await near({ pattern: 'hit', case_sensitive: true })).toBe(':4:hit :8:hit');
    expect(await near({ pattern: 'HIT', case_sensitive: false })).toBe(':2:Hit :4:hit :8:hit');
  });

  test('a pattern that would take for ever is refused', async () => {
    await expect(search({ pattern: '^(a+)+$' })).rejects.toThrow(/takes too long/);
  });
});
