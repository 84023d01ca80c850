import { existsSync, readdirSync } from 'node:fs';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { listenOnLoopback } from '../../../companion/protocol/link/relay';
import { createSandboxes } from '../../../companion/sandbox';
import { FixedPorts } from '../../../companion/sandbox/seatbelt/fixed-ports';
import { reservePorts } from '../../../companion/sandbox/seatbelt/ports';
import { requireEngine, requirePrograms } from '../../support/engines';
import { DIST_DIR, tempDir } from '../../support/folders';
import { scriptAsSandboxExec, whyStandInIsUnsafe } from './stand-in';

requirePrograms('lsof');
requireEngine(whyStandInIsUnsafe());

/** A Mac with no container engine, whose sandbox-exec is this script. */
function macWith(script: string) {
  const dir = tempDir();
  vi.stubEnv('SANDPORCH_SANDBOX_EXEC', scriptAsSandboxExec(dir, script).SANDPORCH_SANDBOX_EXEC);
  onTestFinished(() => void vi.unstubAllEnvs());
  const folders = { distDir: DIST_DIR, cacheDir: join(dir, 'cache'), imagesDir: dir, runDir: dir };
  return {
    dir,
    sandboxes: createSandboxes({ ...folders, homeId: dir, hiddenPaths: [] }, 'darwin'),
    env: { PATH: dir },
  };
}

describe('a sandbox-exec that does not confine', () => {
  const RUNS_ANYTHING = 'while [ "${1#-}" != "$1" ]; do shift 2; done; exec "$@"';
  const ESCAPES = /could read a file outside it, write a file outside it, reach a port .* and signal a process/;

  test("is not a Mac's default, and doctor says why", async () => {
    const { dir, sandboxes, env } = macWith(RUNS_ANYTHING);
    await expect(sandboxes.choose(undefined, env)).rejects.toThrow(ESCAPES);
    const [row] = await sandboxes.diagnose(env);
    expect(row).toMatchObject({ name: 'seatbelt', status: 'missing', fix: 'Use --sandbox container.' });
    expect(readdirSync(join(dir, 'cache'))).toEqual([]);
  });

  test('is caught at every start, whatever an earlier trial found', async () => {
    const { dir, sandboxes, env } = macWith(RUNS_ANYTHING);
    const [root, scratchDir] = [tempDir(), join(dir, 'scratch')];
    const launching = sandboxes.launch({
      ...{ id: 'one', kind: 'seatbelt', root, dir: root, copyDir: tempDir(), scratchDir, objectDirs: [], options: {} },
      ...{ clientEnv: { ...env, HOME: tempDir() }, onProgress: () => undefined, signal: new AbortController().signal },
    });
    await expect(launching).rejects.toThrow(ESCAPES);
    expect(existsSync(scratchDir)).toBe(false);
  });
});

test('inside another sandbox, the error gives the way out', async () => {
  const { sandboxes, env } = macWith('echo "sandbox-exec: sandbox_apply: Operation not permitted" >&2; exit 71');
  await expect(sandboxes.choose('seatbelt', env)).rejects.toThrow(/sandbox_apply.*ordinary terminal/);
});

test("a block of ports holds neither a server of the user's nor another sandbox's ports", async () => {
  const first = await reservePorts();
  const index = (first.block.first - 20_000) / 100;
  const reserveAgain = async () => {
    const { block, release } = await reservePorts(index);
    release();
    return block.first;
  };
  expect(await reserveAgain()).not.toBe(first.block.first);
  const server = createServer();
  onTestFinished(() => void server.close());
  await listenOnLoopback(server, first.block.first + 50);
  first.release();
  expect(await reserveAgain()).not.toBe(first.block.first);
});

test("two sessions' checks take turns on a fixed port, and nothing else waits", async () => {
  const { block, release } = await reservePorts();
  onTestFinished(release);
  const fixed = new FixedPorts();
  const lease = (session: string, role: 'main' | 'other', port: number, signal = new AbortController().signal) =>
    fixed.lease({ session, role, options: { ports: [port] }, signal });
  const first = await lease('a', 'other', block.first);
  const cancel = new AbortController();
  const cancelled = lease('c', 'other', block.first, cancel.signal);
  let hasTurn = false;
  const second = lease('b', 'other', block.first).finally(() => (hasTurn = true));
  await lease('b', 'main', block.first);
  await lease('d', 'other', block.last);
  (await lease('a', 'other', block.first)).release();
  cancel.abort();
  await expect(cancelled).rejects.toThrow(/aborted/);
  expect(hasTurn).toBe(false);
  first.release();
  expect(await second).toMatchObject({ open: [block.first], closed: [] });
});
