import { randomBytes } from 'node:crypto';
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { beforeAll, describe, expect, it } from 'vitest';
import { type Windows, windowsPath } from '../support/windows';
import { openRig, type Rig } from './rig';

const FILES = {
  'src/Main.cs': 'one\r\ntwo\r\n',
  'src/deep/notes.txt': 'a needle\r\n',
  'obj/built.txt': 'a needle\r\n',
  '.gitignore': '/obj/\r\n',
  'wide.ps1': Buffer.from('\ufeffecho é\r\n', 'utf16le'),
  'held.txt': 'old',
};

export function describeFiles(windows: () => Windows) {
  describe('files', () => {
    let rig: Rig;
    beforeAll(async () => void (rig = await openRig(windows(), FILES)));

    const read = (path: string) => rig.guest.request('file.read', { path, offset: 0, size: 1000 });
    const write = (path: string, content = 'x', append = false) =>
      rig.guest.request('file.write', { path, content, append });
    const edit = (path: string, old: string, text: string) =>
      rig.guest.request('file.edit', { path, edits: [{ old, new: text, replaceAll: false }] });
    const onDisk = (path: string, encoding: BufferEncoding = 'utf8') => readFileSync(join(rig.root, path), encoding);

    it('takes a path in any form, and answers as git writes it', async () => {
      const whole = windowsPath(join(rig.root, 'src/Main.cs'));
      const forms = ['src/Main.cs', '.\\src\\Main.cs', 'src\\deep/../Main.cs', whole, `\\\\?\\${whole}`];
      // The last is the host's own form, which has no drive.
      for (const path of [...forms, whole.slice(2).replaceAll('\\', '/')]) {
        expect(await read(path)).toMatchObject({ path: 'src/Main.cs' });
      }
      expect((await read('SRC\\main.CS')).content).toContain('two');
    });

    it.each([
      ['..\\outside.txt', 'outside the project'],
      ['C:\\Windows\\win.ini', 'outside the project'],
      ['\\\\.\\NUL', 'a share or a device'],
      ['src/Main.cs:hidden', 'a colon'],
      ['src/aux.txt', 'aux is the name of a device'],
      ['what?.txt', 'cannot hold'],
      ['name.', 'cannot end with a dot'],
      ['new\\', 'names a folder'],
    ])('refuses to write %s', async (path, cause) => {
      await expect(write(path)).rejects.toThrow(cause);
    });

    it('keeps line ends and UTF-16 through an edit and an append', async () => {
      await edit('src\\Main.cs', 'one\ntwo', 'one\nand\ntwo');
      await write('src\\Main.cs', 'three\n', true);
      expect(onDisk('src/Main.cs')).toBe('one\r\nand\r\ntwo\r\nthree\r\n');
      await edit('wide.ps1', 'é', 'ü');
      expect(onDisk('wide.ps1', 'utf16le')).toBe('\ufeffecho ü\r\n');
    });

    it("keeps a file's name when it is written in another case", async () => {
      await write('Cased.txt', 'old');
      await write('CASED.TXT', 'new');
      expect(readdirSync(rig.root).filter((name) => /cased/i.test(name))).toEqual(['Cased.txt']);
      expect(onDisk('Cased.txt')).toBe('new');
    });

    it('moves any bytes, past the old limit on the length of a path', async () => {
      const [bytes, path] = [randomBytes(3 << 20), `${'long folder name/'.repeat(18)}é.bin`];
      const [up, down] = [rig.guest.openChannel().resume(), rig.guest.openChannel()];
      up.end(bytes);
      await rig.guest.request('file.receive', { path, channel: up.id });
      const [back] = await Promise.all([buffer(down), rig.guest.request('file.send', { path, channel: down.id })]);
      expect(back.equals(bytes)).toBe(true);
    });

    it('lists and searches, by the ignore rules', async () => {
      const { entries } = await rig.guest.request('file.list', { path: 'src\\' });
      expect(entries.map(({ name }) => name).sort()).toEqual(['Main.cs', 'deep']);
      for (const glob of [undefined, 'src/**/*.txt']) {
        const { matches } = await rig.guest.request('file.search', { path: '.', pattern: 'needle$', glob });
        expect(matches).toMatchObject([{ path: 'src/deep/notes.txt', line: 1 }]);
      }
    });

    it('says that a file is held open, and leaves it whole', async () => {
      const { program, text } = rig.start(
        `$held = [IO.File]::Open("$PWD\\held.txt", 'Open', 'Read', 'Read'); 'holding'; sleep 600`,
      );
      await expect.poll(text).toContain('holding');
      const before = readdirSync(rig.root);
      await expect(write('held.txt')).rejects.toThrow('Another program has held.txt open');
      expect([onDisk('held.txt'), readdirSync(rig.root)]).toEqual(['old', before]);
      await program.kill();
      await write('held.txt', 'new');
      expect(onDisk('held.txt')).toBe('new');
    });
  });
}
