import { chmodSync, existsSync, readFileSync, readlinkSync, statSync, symlinkSync, utimesSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { clonePaths } from '../../companion/workspace/copy/clone';
import { tempDir, writeFiles } from '../support/folders';

/** GNU's `cp` has another name for `-c`. */
const CLONING_CP =
  process.platform === 'darwin' ? '/bin/cp "$@"' : '[ "$1" = -c ] && shift && /bin/cp --reflink=auto "$@"';

function setUp(script: string) {
  const [from, to, tools] = [tempDir(), tempDir(), tempDir()];
  writeFiles(from, { 'deps/a/index.js': 'a', 'there/new': '', '-large': Buffer.alloc(2 << 20), small: '' });
  writeFiles(to, { 'there/old': '' });
  symlinkSync('a', join(from, 'deps/link'));
  symlinkSync('deps', join(from, 'linked'));
  utimesSync(join(from, 'deps/a/index.js'), 1000, 1000);
  writeFiles(tools, { cp: `#!/bin/sh\n${script}\n` });
  chmodSync(join(tools, 'cp'), 0o755);
  const paths = ['deps/', '-large', 'there/', 'linked/', 'small', 'gone'];
  return { to, paths, left: clonePaths({ from, to }, paths, join(tools, 'cp')) };
}

test('folders and large files are cloned with their times and links, and the rest is left', async () => {
  const { to, left } = setUp(CLONING_CP);
  expect(await left).toEqual(['there/', 'linked/', 'small', 'gone']);
  const file = join(to, 'deps/a/index.js');
  expect([readFileSync(file, 'utf8'), statSync(file).mtimeMs, readlinkSync(join(to, 'deps/link'))]).toEqual([
    'a',
    1e6,
    'a',
  ]);
  expect(statSync(join(to, '-large')).size).toBe(2 << 20);
});

test('a clone that fails halfway is removed, so that an ordinary copy can take its place', async () => {
  const { to, paths, left } = setUp(`${CLONING_CP}; exit 1`);
  expect(await left).toEqual(paths);
  expect(['deps', '-large', 'there/old'].filter((name) => existsSync(join(to, name)))).toEqual(['there/old']);
});
