import { chmodSync, linkSync, mkdirSync, readFileSync, readlinkSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { relocate } from '../../companion/guest/relocate';
import { sh, tempDir, writeFiles } from '../support/folders';

const SITE = '.venv/lib/python3.12/site-packages';
const read = (dir: string, path: string) => readFileSync(join(dir, path), 'utf8');

test("every installer's editable install is moved once, and paths that only look alike stay", () => {
  const from = tempDir();
  // The state folder may be inside the project, and its name need not be ASCII.
  const to = join(from, 'état/copy');
  const files = (root: string) => ({
    '.venv/pyvenv.cfg': 'home = /usr/bin\n',
    '.venv/bin/activate': `VIRTUAL_ENV="${root}/.venv"\n`,
    '.venv/bin/compiled': `\0${from}/.venv`,
    [`${SITE}/app.pth`]: `${root}\r\n${from}-other/src\n/mirror${from}\n${root}`,
    [`${SITE}/app.egg-link`]: `${root}/src\n.`,
    [`${SITE}/__editable___app_finder.py`]: `MAPPING = {'app': '${root}/app'}\n`,
    [`${SITE}/_editable_impl_app.py`]: `F.map_module('app', '${root}/app/__init__.py')\n`,
    [`${SITE}/app-1.dist-info/direct_url.json`]: `{"url": "file://${root}"}`,
    'node_modules/.bin/tool': `export NODE_PATH="${root}/node_modules:${root}/more"\n`,
  });
  writeFiles(to, files(from));
  for (let times = 0; times < 2; times++) relocate([join(to, '.venv'), join(to, 'node_modules')], [{ from, to }]);
  expect(Object.fromEntries(Object.keys(files(to)).map((path) => [path, read(to, path)]))).toEqual(files(to));
});

test("links are moved, and nothing is written through a link to the user's files", () => {
  const [from, to] = [tempDir(), tempDir()];
  writeFiles(from, { 'bin/tool': from, shared: from });
  for (const dir of ['node_modules/@scope', 'node_modules/.bin']) mkdirSync(join(to, dir), { recursive: true });
  symlinkSync(join(from, 'packages/a'), join(to, 'node_modules/@scope/a'));
  symlinkSync(join(from, 'bin'), join(to, 'node_modules/bin'));
  linkSync(join(from, 'shared'), join(to, 'node_modules/.bin/hard'));
  relocate([join(to, 'node_modules'), join(to, 'absent')], [{ from, to }]);
  expect(readlinkSync(join(to, 'node_modules/@scope/a'))).toBe(join(to, 'packages/a'));
  expect([read(from, 'bin/tool'), read(from, 'shared'), read(to, 'node_modules/.bin/hard')]).toEqual([from, from, to]);
});

test('a script still runs from a path with a space', () => {
  const to = join(tempDir(), 'Application Support');
  writeFiles(to, {
    '.venv/pyvenv.cfg': '',
    '.venv/bin/app': '#!/gone/.venv/bin/python -E\nimport sys\nprint(sys.argv[1])\n',
  });
  symlinkSync('/usr/bin/python3', join(to, '.venv/bin/python'));
  chmodSync(join(to, '.venv/bin/app'), 0o555);
  relocate([join(to, '.venv')], [{ from: '/gone', to }]);
  expect(sh(to, '.venv/bin/app ran').trim()).toBe('ran');
});
