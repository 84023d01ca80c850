import { chmodSync, copyFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { requirePrograms } from '../support/engines';
import { tempDir, writeFiles } from '../support/folders';
import { runSample } from './support';

requirePrograms('bwrap', 'tmux');

/**
 * A stand-in, since no registry that the tests use has Electron. It follows Electron's docs in two things: it is Node
 * only with ELECTRON_RUN_AS_NODE, and without ELECTRON_NO_ASAR its `fs` shows an `.asar` file as a folder.
 */
function makeEditor() {
  const dir = tempDir();
  writeFiles(dir, {
    code: `#!/bin/sh
      [ -n "$ELECTRON_RUN_AS_NODE" ] || { echo 'An editor window opened.' >&2; exit 1; }
      exec "\${0%/*}/engine" --require "\${0%/*}/electron.cjs" "$@"`,
    'archive/inside.js': '',
    'electron.cjs': `const fs = require('fs');
      process.execPath = __dirname + '/code';
      Object.defineProperty(process.versions, 'electron', { value: '37.0.0' });
      const inArchive = (path) => typeof path === 'string' ? path.replace(/.*\\.asar(?=\\/|$)/, __dirname + '/archive') : path;
      if (!process.env.ELECTRON_NO_ASAR) for (const api of [fs, fs.promises]) {
        for (const name of Object.keys(api).filter((name) => /^(l?stat|open|readdir|readFile|copyFile)(Sync)?$/.test(name))) {
          const plain = api[name];
          api[name] = (path, ...rest) => plain(inArchive(path), ...rest);
        }
      }`,
  });
  copyFileSync(process.execPath, join(dir, 'engine'));
  chmodSync(join(dir, 'code'), 0o755);
  return join(dir, 'code');
}

test.each(['bubblewrap', 'host'])(
  'under Electron as Node, a project with .asar files is verified in %s',
  async (sandbox) => {
    const code = makeEditor();
    const { report, cli } = await runSample({
      node: [code],
      env: { ELECTRON_RUN_AS_NODE: '1' },
      files: {
        'app.asar': 'tracked',
        'node_modules/electron/default_app.asar': 'installed',
        '.gitignore': 'node_modules\n',
      },
      flags: [
        ...['--sandbox', sandbox],
        ...['--check', 'grep tracked app.asar && grep installed node_modules/electron/default_app.asar'],
        ...['--check', '! env | grep ^ELECTRON_'],
      ],
    });
    expect(report).toMatchObject({ outcome: 'verified', files: ['src/cart.js'] });
    const setUp = JSON.parse((await cli('mcp', '--config')).stdout);
    expect(setUp).toMatchObject({ command: code, env: { ELECTRON_RUN_AS_NODE: '1' } });
  },
);
