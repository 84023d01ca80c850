import { mkdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { gzipSync } from 'node:zlib';
import { beforeAll, describe, expect, it } from 'vitest';
import { decodeRecords, encodeRecords, type FileRecord } from '../../companion/protocol/files/records';
import type { TreeEntry } from '../../companion/protocol/files/tree';
import type { Windows } from '../support/windows';
import { openRig, type Rig } from './rig';

const line = (entry: TreeEntry) => `${JSON.stringify(entry)}\n`;
const folder = (path: string) => line({ path, kind: 'folder' });
const file = (path: string, text: string, mode = 0o644) =>
  line({ path, kind: 'file', time: 1e9, mode, size: text.length }) + text;

/** Packed by hand, since Windows could not hold it. */
const TREE = [
  ...['.git', 'src', 'src/old', 'what?'].map(folder),
  file('.git/config', '[core]\n\tfilemode = true\n'),
  file('.gitignore', 'obj/\n'),
  file('run.sh', 'echo one\n', 0o755),
  line({ path: 'link', kind: 'link', time: 1e9, target: 'run.sh' }),
  ...['Readme', 'README', 'aux.txt', 'what?/a.txt', 'src/name.txt', 'src/old/a.txt'].map((path) => file(path, path)),
].join('');

export function describeChanges(windows: () => Windows) {
  describe('the working copy', () => {
    let rig: Rig;
    let leftOut: string[] | undefined;
    beforeAll(async () => {
      const root = join(windows().tempDir(), 'copy');
      mkdirSync(root);
      rig = await openRig(windows(), {}, { root });
      const tree = rig.guest.openChannel().resume().end(gzipSync(TREE));
      ({ leftOut } = await rig.guest.request('changes.receiveCopy', { channel: tree.id }));
      await rig.guest.request('changes.begin', {
        channel: rig.guest.openChannel().resume().id,
        skip: [],
        excludes: '',
      });
    });

    /** What the host is sent now, as `kind content` by path. */
    async function changes(full = false) {
      await rig.guest.request('changes.look', { full });
      const channel = rig.guest.openChannel();
      const sent = rig.guest.request('changes.send', { channel: channel.id });
      const found: Record<string, string> = {};
      for await (const { path, kind, content } of decodeRecords(channel)) found[path] = `${kind} ${content}`.trim();
      await sent;
      return found;
    }
    const run = async (command: string) => expect(await rig.run(command)).toMatchObject({ exitCode: 0, output: '' });

    it('names what Windows cannot hold, and reports none of it as a change', async () => {
      expect(leftOut).toEqual(['what?', 'README', 'aux.txt']);
      expect(readFileSync(join(rig.root, 'Readme'), 'utf8')).toBe('Readme');
      expect(readFileSync(join(rig.root, '.git/config'), 'utf8')).toMatch(/filemode = false[^]*autocrlf = false/);
      expect(await changes(true)).toEqual({});
    });

    it('wakes at a change, and keeps an executable and a link what they were', async () => {
      const woken = rig.guest.request('changes.wait', {});
      await run(`[IO.File]::AppendAllText("$PWD\\run.sh", 'echo two'); Set-Content link Readme -NoNewline
        $null = mkdir obj, new\\deep; Set-Content obj\\a.txt, new\\deep\\a.txt x`);
      await woken;
      expect(await changes()).toEqual({
        'run.sh': 'executable echo one\necho two',
        link: 'link Readme',
        'new/deep/a.txt': 'file x',
      });
    });

    it('follows a folder that is renamed, and a path in another case', async () => {
      await run('Rename-Item src\\old moved; Set-Content SRC\\NAME.TXT edited -NoNewline');
      expect(await changes()).toEqual({
        'src/old/a.txt': 'deleted',
        'src/moved/a.txt': 'file src/old/a.txt',
        'src/name.txt': 'file edited',
      });
    });

    it('misses nothing of a burst', async () => {
      await run(`node -e "for (let n = 0; n < 300; n++) fs.writeFileSync('src/' + n, 'x')"`);
      expect(Object.keys(await changes())).toHaveLength(300);
    });

    it('reads a file that was locked once it is free', async () => {
      const { program, text } = rig.start(`$held = [IO.File]::Open("$PWD\\db", 'Create', 'Write', 'None')
        $held.WriteByte(120); $held.Flush(); 'holding'; sleep 600`);
      await expect.poll(text).toContain('holding');
      expect(await changes()).toMatchObject({ db: 'unreadable' });
      await program.kill();
      expect(await changes()).toMatchObject({ db: 'file x' });
    });

    it("takes the host's files, and remembers their kinds after a reboot", async () => {
      const records: FileRecord[] = [
        { path: 'tool', kind: 'executable', content: Buffer.from('one') },
        { path: 'nul', kind: 'file', content: Buffer.from('one') },
        { path: 'src/moved/a.txt', kind: 'deleted', content: Buffer.alloc(0) },
      ];
      const channel = rig.guest.openChannel().resume();
      await Promise.all([
        rig.guest.request('changes.write', { channel: channel.id }),
        pipeline(encodeRecords(records), channel),
      ]);
      expect(await changes()).toMatchObject({ tool: 'executable one', 'src/moved/a.txt': 'deleted' });

      rig.guest.close();
      await rig.exited;
      rig = await openRig(windows(), {}, { root: rig.root });
      await rig.guest.request('changes.begin', {
        channel: rig.guest.openChannel().resume().id,
        skip: [],
        excludes: '',
      });
      await rig.guest.request('file.write', { path: 'tool', content: 'two', append: false });
      expect(await changes()).toEqual({ tool: 'executable two' });
    });
  });
}
