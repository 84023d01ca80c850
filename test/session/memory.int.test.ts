import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { requirePrograms } from '../support/engines';
import { afterThisTest, DIST_DIR, makeProject, tempDir, writeFiles } from '../support/folders';
import { testHome } from '../support/home';

requirePrograms('bwrap', 'tmux');

/** Answers each message with a snapshot of the heap, which collects the garbage first. */
const PRELOAD = `process.on('message', (file) => process.send(require('node:v8').writeHeapSnapshot(file)));
  process.channel.unref();`;

function countInstances(file: string, className: string) {
  const { snapshot, nodes, strings } = JSON.parse(readFileSync(file, 'utf8'));
  const [fields, [types]] = [snapshot.meta.node_fields, snapshot.meta.node_types];
  let count = 0;
  for (let at = 0; at < nodes.length; at += fields.length)
    if (types[nodes[at]] === 'object' && strings[nodes[at + 1]] === className) count++;
  return count;
}

test('the companion frees a session that has ended', async () => {
  const [porch, dir] = [testHome(), tempDir()];
  writeFiles(dir, { 'preload.cjs': PRELOAD });
  const companion = spawn(process.execPath, ['-r', join(dir, 'preload.cjs'), join(DIST_DIR, 'companion.cjs')], {
    env: porch.env,
    stdio: ['ignore', 'ignore', 'inherit', 'ipc'],
  });
  const exited = once(companion, 'exit');
  afterThisTest(() => (companion.kill(), exited));
  await expect.poll(() => existsSync(porch.home.socket)).toBe(true);
  const sessionsInMemory = async () => {
    companion.send(join(dir, 'heap.json'));
    return countInstances((await once(companion, 'message'))[0], 'OpenSession');
  };

  const session = await porch.start(makeProject(), { checks: ['test -f made'] });
  await session.exec('touch made');
  await session.call('finish', { summary: 'Done.' });
  expect(await sessionsInMemory()).toBe(1);
  await session.stop();
  await expect.poll(sessionsInMemory).toBe(0);
});
