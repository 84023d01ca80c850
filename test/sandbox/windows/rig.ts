import { spawnSync } from 'node:child_process';
import { chmodSync, mkdirSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { shellWord } from '../../../companion/protocol/shell';
import { devDir, hasProgram } from '../../support/engines';
import { type Defer, REPO_DIR, sh, tempDir, TEST_ENV, writeFiles } from '../../support/folders';
import { testHome } from '../../support/home';
import { missingWindows, startWindows, WINE_SERVER } from '../../support/windows';
import { CONSUMER, DISC_PROGRAMS, virtioIso, windowsIso } from './discs';

export function lacksWindowsRig() {
  const absent = [...DISC_PROGRAMS, 'qemu-system-x86_64', 'mcopy', 'gcc'].filter((name) => !hasProgram(name));
  return missingWindows() || (absent.length > 0 && `${absent.join(', ')} not installed`);
}

/** A home whose QEMU is real, and has machine.mjs beside it whenever it is not installing. */
export async function windowsRig(defer: Defer) {
  const dir = tempDir(defer);
  const wine = await startWindows(defer);
  // Wine lists only the drives that had a link when its server started, and PowerShell knows no others.
  sh(join(wine.env.WINEPREFIX!, 'dosdevices'), 'for letter in {e..y}; do ln -s /nonexistent $letter:; done');
  spawnSync(WINE_SERVER, ['-w'], { env: wine.env });
  const qemu = sh('/', 'command -v qemu-system-x86_64');
  const config = { qemu, env: wine.env, bridge: join(REPO_DIR, 'test/support/windows-port.mjs') };
  const machine = [process.execPath, join(REPO_DIR, 'test/sandbox/windows/machine.mjs'), join(dir, 'machine.json')];
  writeFiles(dir, {
    'machine.json': JSON.stringify(config),
    'bin/qemu-system-x86_64': `#!/bin/sh
      case "$*" in *id=install*) ;; *id=runtime*) exec ${machine.map(shellWord).join(' ')} "$@"; esac
      exec ${qemu} "$@"`,
  });
  chmodSync(join(dir, 'bin/qemu-system-x86_64'), 0o755);

  const discs = join(dir, 'My discs, new');
  mkdirSync(discs);
  const drivers = virtioIso(join(discs, 'virtio-win.iso'));
  const home = testHome({ PATH: `${dir}/bin:${TEST_ENV.PATH}`, OPENAI_API_KEY: 'test-key' }, defer);
  return {
    home,
    wine,
    discs,
    images: join(home.home.stateDir, 'images'),
    /** The arguments that build an image from a new disc. */
    building: (name: string, setup?: 'works' | 'stuck') => [
      ...['image', 'build', name, '--iso', windowsIso(join(discs, `${name}.iso`), CONSUMER, { setup })],
      ...['--virtio-iso', drivers, '--edition', 'pro', '--node', join(devDir('windows'), 'node.exe')],
    ],
    leftovers: () => readdirSync(join(home.home.stateDir, 'images')).filter((name) => name.startsWith('.')),
  };
}
