import { chmodSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { readProcessTable } from '../../../companion/sandbox/host-processes';
import { findProgram } from '../../../companion/system/programs';
import { tempDir, TEST_ENV, writeFiles } from '../../support/folders';
import { testHome } from '../../support/home';

/** A home in which `bwrap` first runs this script. */
export function homeWith(script = (_TMPDIR: string) => '') {
  const [bin, TMPDIR] = [tempDir(), tempDir()];
  writeFiles(bin, { bwrap: `#!/bin/bash\n${script(TMPDIR)}\nexec ${findProgram('bwrap', TEST_ENV)} "$@"\n` });
  chmodSync(join(bin, 'bwrap'), 0o755);
  const { cli, home } = testHome({ PATH: `${bin}:${TEST_ENV.PATH}`, TMPDIR });

  const leftovers = async () => [
    ...[...readdirSync(home.stateDir), ...readdirSync(TMPDIR)].filter((name) => /conformance/.test(name)),
    ...(await readProcessTable()).filter(({ text }) => text.includes(bin)).map(({ pid }) => `process ${pid}`),
  ];

  /** Sends the signal as a group of checks starts. */
  const runUntil = (group: string, signal: NodeJS.Signals) => {
    const running = cli(['doctor', '--conformance']);
    running.stderr.on('data', (text) => `${text}`.includes(`Checking: ${group}`) && running.kill(signal));
    return running;
  };
  return { cli, leftovers, runUntil };
}
