import { mkdirSync, readdirSync, readFileSync, realpathSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { editFile } from '../../companion/guest/files/edit';
import { ProjectPaths } from '../../companion/guest/files/paths';
import { unixFiles } from '../../companion/guest/files/unix-files';
import { tempDir, writeFiles } from '../support/folders';

const RUNS = { seed: 1, numRuns: 500 };
const textOf = (...units: string[]) => fc.string({ unit: fc.constantFrom(...units) });
const ENCODINGS = [
  (text: string) => Buffer.from(text),
  (text: string) => Buffer.from(`\uFEFF${text}`),
  (text: string) => Buffer.from(`\uFEFF${text}`, 'utf16le'),
  (text: string) => Buffer.from(`\uFEFF${text}`, 'utf16le').swap16(),
];

function editor() {
  const dir = tempDir();
  const place = new ProjectPaths(dir, dir, unixFiles).locate('file');
  return (before: Buffer, old: string, fresh: string, replaceAll = false) => {
    writeFileSync(place.real, before);
    const writer = { replace: (_: unknown, bytes: Buffer) => writeFileSync(place.real, bytes) };
    editFile(place, [{ old, new: fresh, replaceAll }], writer as any);
    return readFileSync(place.real);
  };
}

test('an edit changes no byte outside its match', () => {
  const edit = editor();
  const around = fc
    .array(fc.constantFrom(0, 9, 10, 13, 97, 0x80, 0xc3, 0xe9), { size: 'medium' })
    .map((bytes) => Buffer.from(bytes));
  const keepsBytes = fc.property(around, around, textOf('x', '$&', '\\', ' '), (head, tail, fresh) => {
    const file = (middle: string) => Buffer.concat([Buffer.from('start'), head, Buffer.from(middle), tail]);
    expect(edit(file('OLD'), 'OLD', fresh)).toEqual(file(fresh));
  });
  fc.assert(keepsBytes, RUNS);
});

test('an edit written with LF acts as a plain replacement does, in every encoding and with either line end', () => {
  const edit = editor();
  const text = textOf('a', 'b', '\n', 'é', '😀', '$&', '\u0a0d');
  const old = fc.string({ unit: fc.constantFrom('a', 'b', '\n', '😀'), minLength: 1, maxLength: 2 });
  const form = fc.tuple(fc.constantFrom(...ENCODINGS), fc.constantFrom('\n', '\r\n'));
  const agrees = fc.property(text, old, text, form, fc.boolean(), (rest, old, fresh, [encode, lineEnd], all) => {
    const content = `first\n${rest}`;
    const saved = (plain: string) => encode(plain.replaceAll('\n', lineEnd));
    const run = () => edit(saved(content), old, fresh, all);
    if (!content.includes(old)) expect(run).toThrow('is not in');
    else if (!all && content.indexOf(old) !== content.lastIndexOf(old)) expect(run).toThrow('replace_all');
    else expect(run()).toEqual(saved(content.split(old).join(fresh)));
  });
  fc.assert(agrees, RUNS);
});

test('a path is accepted only if it ends inside the project, at the place where the system ends', () => {
  const outside = tempDir();
  const root = join(outside, 'copy');
  writeFiles(outside, { 'copy/sub/deep/file': '', 'copy/..dots/file': '', 'copy-sibling/file': '' });
  const links = { up: '..', abs: outside, in: 'sub/deep', loop: 'loop', dangling: '../new', 'sub/back': '../../copy' };
  for (const [name, target] of Object.entries(links)) symlinkSync(target, join(root, name));
  const paths = new ProjectPaths(root, root, unixFiles);
  const part = fc.constantFrom(
    ...'. .. .. sub deep file ..dots copy copy-sibling up abs in loop dangling back new'.split(' '),
    '',
  );
  const attempt = <T>(work: () => T) => {
    try {
      return work();
    } catch {
      return undefined;
    }
  };
  const isInside = (path: string) => `${path}/`.startsWith(`${root}/`);

  const confined = fc.property(fc.array(part, { maxLength: 6 }), fc.boolean(), (parts, absolute) => {
    const name = [absolute ? root : '.', ...parts].join('/');
    const place = attempt(() => paths.locate(name));
    const real = attempt(() => realpathSync.native([root, ...parts].join('/')));
    if (real !== undefined) expect(place?.real).toBe(isInside(real) ? real : undefined);
    if (!place) return;
    expect(isInside(place.real)).toBe(true);
    attempt(() => mkdirSync(place.real, { recursive: true }));
    expect(attempt(() => realpathSync.native(place.real)) ?? place.real).toBe(place.real);
  });
  fc.assert(confined, { ...RUNS, numRuns: 3000 });
  expect(readdirSync(outside)).toEqual(['copy', 'copy-sibling']);
});
