import fc from 'fast-check';
import { expect, test } from 'vitest';
import { shells } from '../../companion/system/shell-pool';
import { tempDir } from '../support/folders';
import { isRunning, processesNaming } from '../support/processes';

const run = (script: string, args: string[] = [], more: object = {}) =>
  shells.run({ words: ['/bin/sh', '-c', script, 'sh', ...args], cwd: '/', env: { PATH: '/usr/bin:/bin' }, ...more });

test('arguments and variables stay text, whatever they hold', async () => {
  const piece = fc.oneof(fc.constantFrom(...'\'"`$\\\n;&|*~#! =', '$(echo x)', '\x81', 'é', '😀'), fc.string());
  const text = fc.array(piece).map((pieces) => pieces.join(''));
  await fc.assert(
    fc.asyncProperty(text, text, async (word, value) => {
      const { stdout } = await run('printf "%s\\0%s" "$1" "$VALUE"', [word], { env: { VALUE: value, 'a b': 'c' } });
      expect(stdout.toString()).toBe(`${word}\0${value}`);
    }),
    { seed: 1, numRuns: 60 },
  );
  await expect(run('true', ['a\0b'])).rejects.toThrow('NUL');
});

test('a shell is used again, and keeps nothing of the command before', async () => {
  const cwd = tempDir();
  const first = await run('cat; echo $PPID; pwd >&2; exit 7', [], { cwd, env: { SECRET: 'x' } });
  expect([first.exitCode, first.stderr.toString()]).toEqual([7, `${cwd}\n`]);
  expect((await run('echo $PPID$SECRET; pwd')).stdout.toString()).toBe(`${first.stdout.toString()}/\n`);
  expect((await run('head -c 3000000 /dev/zero')).stdout.equals(Buffer.alloc(3_000_000))).toBe(true);
});

test('a command can be stopped, and a shell that has died is replaced', async () => {
  const [stopping, name] = [new AbortController(), tempDir()];
  const running = run('sleep 60; true', [name], { signal: stopping.signal });
  await expect.poll(() => processesNaming(name)).toHaveLength(1);
  stopping.abort();
  expect((await running).exitCode).toBeNull();
  await expect.poll(() => processesNaming(name)).toEqual([]);

  const shell = Number((await run('echo $PPID')).stdout);
  process.kill(shell, 'SIGKILL');
  await expect.poll(() => isRunning(shell), { interval: 20 }).toBe(false);
  await expect.poll(async () => (await run('true')).exitCode).toBe(0);
});
