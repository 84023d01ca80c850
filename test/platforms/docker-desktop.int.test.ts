import { chmodSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { readInfo } from '../../companion/sandbox/container/engine';
import { findProgram } from '../../companion/system/programs';
import { setUp } from '../sandbox/conformance/rig';
import { lacksEngine, startEngine } from '../support/containers';
import { requireEngine } from '../support/engines';
import { afterThisTest, TEST_ENV, writeFiles } from '../support/folders';

describe("an engine that shows the user's files as root's", () => {
  requireEngine(lacksEngine('docker'));

  // Rootless Docker maps owners as Docker Desktop for Linux does. Only what it says of itself is changed here.
  test('works if it is Docker Desktop, and is refused at the start if it is unknown', async () => {
    const rig = await setUp(
      {
        who: 'user',
        async prepare(owner, defer) {
          const engine = await startEngine('docker', owner, defer);
          return { options: { sandbox: 'container', image: await engine.load('busybox') }, env: engine.env };
        },
      },
      afterThisTest,
    );
    const startOn = (system: string) => {
      const [bin, docker] = [join(rig.owner.dir, system), findProgram('docker', TEST_ENV)];
      const edits = `s/name=rootless/name=other/; s/"OperatingSystem":"[^"]*"/"OperatingSystem":"${system}"/`;
      writeFiles(bin, {
        docker: `#!/bin/sh\n[ "$1" = info ] || exec ${docker} "$@"\n${docker} "$@" | sed '${edits}'\n`,
      });
      chmodSync(join(bin, 'docker'), 0o755);
      rig.home.env.PATH = `${bin}:${TEST_ENV.PATH}`;
      return rig.start(rig.project());
    };
    await expect(startOn('Another')).rejects.toThrow(/under another owner/);
    const session = await startOn('Docker Desktop');
    await session.out('echo two >a.txt');
    expect(await session.stop()).toMatchObject({ files: ['a.txt'] });
  });
});

test('on a Mac and in WSL, Docker Desktop keeps the owner', () => {
  const limits = { MemoryLimit: true, PidsLimit: true, CpuCfsQuota: true };
  const info = { ServerVersion: '28', OSType: 'linux', Architecture: 'aarch64', OperatingSystem: 'Docker Desktop' };
  expect(readInfo(JSON.stringify({ ...info, ...limits }), false)).toMatchObject({ showsUserAsRoot: false });
});
