import { createHash } from 'node:crypto';
import { mkdirSync, readFileSync, statSync, truncateSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Readable } from 'node:stream';
import { describe, expect, test } from 'vitest';
import type { Job } from '../../../companion/sandbox/vm/types';
import { Archive } from '../../../companion/sandbox/vm/windows/iso';
import { editionsOn, extractDrivers } from '../../../companion/sandbox/vm/windows/media';
import { placeNode } from '../../../companion/sandbox/vm/windows/node';
import { readEditions } from '../../../companion/sandbox/vm/windows/wim';
import { requirePrograms } from '../../support/engines';
import { sh, tempDir, TEST_ENV } from '../../support/folders';
import { serve } from '../../support/model';
import { CONSUMER, DISC_PROGRAMS, PRO, virtioIso, windowsIso } from './discs';

const job: Job = { env: TEST_ENV, signal: new AbortController().signal, onProgress: () => undefined };
const editionsIn = async (file: string) => editionsOn(await Archive.openIso(file, job));

describe('discs', () => {
  requirePrograms(...DISC_PROGRAMS);

  test.each(['install.wim', 'INSTALL.ESD'])('the editions are read from %s, under any name', async (wim) => {
    const dir = join(tempDir(), 'Mes téléchargements, 2');
    mkdirSync(dir);
    const title = 'Windows Server 2022 <Standard> & "più"';
    const server = { name: 'S', title, id: 'ServerStandard', type: 'Server Core', build: 20348, language: 'it-IT' };
    const file = windowsIso(join(dir, '-Win [11]*.iso'), [PRO, server, { ...PRO, name: 'A', arch: 12 }], { wim });
    expect(await editionsIn(file)).toMatchObject([
      { index: 1, title: 'Windows 11 Pro', id: 'Professional', processor: 'x64', isServer: false, language: 'en-US' },
      { index: 2, title, build: 20348, isServer: true, language: 'it-IT' },
      { index: 3, processor: 'Arm64' },
    ]);
  });

  test('a WIM file reads the same in pieces of any size, and not at all if it is cut', async () => {
    const dir = tempDir();
    windowsIso(join(dir, 'w.iso'), CONSUMER);
    const wim = readFileSync(sh(dir, 'realpath disc-*/root/sources/install.wim'));
    const inPieces = (bytes: Buffer, size: number) =>
      Readable.from(
        Array.from({ length: Math.ceil(bytes.length / size) }, (_, at) => bytes.subarray(at * size, (at + 1) * size)),
      );
    for (const size of [1, 207, 209, 1 << 16]) expect(await readEditions(inPieces(wim, size))).toHaveLength(3);
    expect(await readEditions(inPieces(wim.subarray(0, -2), 100))).toEqual([]);
    expect(await readEditions(inPieces(Buffer.alloc(1000, 255), 100))).toEqual([]);
  });

  test('what is not a whole Windows disc is refused with the cause', async () => {
    const dir = tempDir();
    const at = (name: string) => join(dir, name);
    sh(
      dir,
      `mkdir -p linux/casper bad/sources; echo x >linux/casper/vmlinuz; seq 1000 >bad/sources/install.wim; : >empty.iso
       for name in linux bad; do xorriso -as mkisofs -quiet -J -o $name.iso $name; done`,
    );
    truncateSync(windowsIso(at('cut.iso'), [PRO]), statSync(at('cut.iso')).size / 2);
    await expect(editionsIn(at('linux.iso'))).rejects.toThrow(/not a Windows ISO.*For Linux/);
    await expect(editionsIn(virtioIso(at('virtio.iso')))).rejects.toThrow(/give it as --virtio-iso/);
    await expect(editionsIn(at('bad.iso'))).rejects.toThrow(/install.wim in .* is damaged/);
    await expect(editionsIn(at('cut.iso'))).rejects.toThrow(/cut short: only 50%/);
    await expect(editionsIn(at('empty.iso'))).rejects.toThrow(/is not an ISO/);
    await expect(editionsIn(dir)).rejects.toThrow(/There is no file/);
  });

  test("only the release's own drivers are taken, and an old disc is refused for the new Setup", async () => {
    const dir = tempDir();
    const windows = windowsIso(join(dir, 'w.iso'), [PRO, { ...PRO, name: 'Ten', build: 19045 }]);
    const [eleven, ten] = await editionsIn(windows);
    const old = await Archive.openIso(virtioIso(join(dir, 'old.iso'), ['w10', 'w11']), job);
    await extractDrivers(old, ten!, join(dir, 'out'));
    expect(sh(dir, 'cd out; grep -r . | sort').split('\n')).toEqual(
      ['vioserial/vioser', 'viostor/viostor'].flatMap((base) =>
        ['cat', 'inf', 'sys'].map((type) => `${base}.${type}:w10/amd64`),
      ),
    );
    await expect(extractDrivers(old, eleven!, dir)).rejects.toThrow(/too old for Windows 11 Pro/);
    await expect(extractDrivers(await Archive.openIso(windows, job), ten!, dir)).rejects.toThrow(/no viostor driver/);
  });
});

describe("the helper's Node", () => {
  requirePrograms('curl');

  test('a download is kept only if it has its published checksum', async () => {
    const files: Record<string, string> = {
      '/latest-v22.x/SHASUMS256.txt': `${createHash('sha256').update('node').digest('hex')}  win-x64/node.exe\n`,
      '/latest-v22.x/win-x64/node.exe': 'node',
    };
    const mirror = new URL(
      await serve(({ url }, response) => response.writeHead(files[url!] ? 200 : 404).end(files[url!])),
    );
    const file = join(tempDir(), 'node.exe');
    const download = () =>
      placeNode(undefined, file, { ...job, env: { ...TEST_ENV, NODEJS_ORG_MIRROR: mirror.origin } });
    await download();
    expect(readFileSync(file, 'utf8')).toBe('node');
    files['/latest-v22.x/win-x64/node.exe'] = 'other';
    await expect(download()).rejects.toThrow(/does not match its published checksum/);
    files['/latest-v22.x/SHASUMS256.txt'] = '';
    await expect(download()).rejects.toThrow(/404.*--node/);
  });

  test.each([
    ['\x7fELF', /not a Windows program/],
    [`${'MZ'.padEnd(60, '\0')}\x40\0\0\0PE\0\0\x64\xaa`, /another processor/],
    [`${'MZ'.padEnd(60, '\0')}\x40\0\0\0PE\0\0\x64\x86`, /not Node/],
    [`${'MZ'.padEnd(60, '\0')}\x40\0\0\0PE\0\0`, /not a Windows program/],
  ])('a wrong file is refused: %#', async (bytes, message) => {
    const dir = tempDir();
    writeFileSync(join(dir, 'given.exe'), bytes, 'latin1');
    await expect(placeNode(join(dir, 'given.exe'), join(dir, 'node.exe'), job)).rejects.toThrow(message);
  });
});
