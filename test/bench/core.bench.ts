import { execFile } from 'node:child_process';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';
import { build } from 'esbuild';
import { expect, test } from 'vitest';
import { requirePrograms } from '../support/engines';
import { DIST_DIR, makeProject, tempDir } from '../support/folders';
import { testHome } from '../support/home';
import { cpuMs, medians, memoryMb, record } from './support/measure';
import { sparesMade } from './support/spares';
import { SRT_PROGRAMS, srtCli, srtWarm } from './support/srt';

requirePrograms('tmux', ...SRT_PROGRAMS);

const IDLE_MS = 20_000;

function thousandFiles() {
  const entry = (index: number) => [`src/${index % 40}/${index}.js`, `export const n = ${index};\n`.repeat(40)];
  return makeProject(Object.fromEntries(Array.from({ length: 1000 }, (_, index) => entry(index))));
}

function node(env: Record<string, string>, ...args: string[]) {
  return promisify(execFile)(process.execPath, args, { env });
}

/** Shows what client/light-socket.ts saves. It can go once this variant meets the goal too. */
async function buildCliWithWs() {
  const outfile = join(tempDir(), 'cli.cjs');
  const contents = "export { openWebSocket as openLightSocket } from './web-socket';";
  await build({
    ...{
      entryPoints: [join(DIST_DIR, '../companion/cli/exec-alone.ts')],
      outfile,
      bundle: true,
      minifyWhitespace: true,
    },
    ...{ platform: 'node', external: ['bufferutil', 'utf-8-validate'] },
    plugins: [{ name: 'ws', setup: ({ onLoad }) => onLoad({ filter: /light-socket\.ts$/ }, () => ({ contents })) }],
  });
  return outfile;
}

test('a command', async () => {
  const porch = testHome();
  const { session, exec } = await porch.start(thousandFiles());
  await sparesMade(porch, 2);
  expect(await exec('echo real')).toMatchObject({ exitCode: 0, output: 'real\n' });
  const call = await medians({ ours: () => exec('true'), srt: await srtWarm() }, { runs: 200, warmUps: 20 });
  const peer = { name: 'srt, warm library call', value: call.srt };
  record({ what: 'a command through the protocol', value: call.ours, peer, goal: 0.1 });

  const withWs = await buildCliWithWs();
  const whole = await medians(
    {
      withWs: () => node(porch.env, withWs, 'exec', session, '--', 'true'),
      ours: () => node(porch.env, join(DIST_DIR, 'cli.cjs'), 'exec', session, '--', 'true'),
      bare: () => node(porch.env, '-e', '0'),
    },
    { runs: 60 },
  );
  const bare = { name: 'node -e 0', value: whole.bare };
  record({ what: 'sandporch exec S -- true, whole process', value: whole.ours, peer: bare, goal: 2 });
  record({ what: 'the same, if it connected with the ws package', value: whole.withWs, peer: bare });
});

test('a start', async () => {
  const porch = testHome();
  const dir = thousandFiles();
  const client = await porch.client();
  const remove = (session: string) =>
    client.request('session.remove', { session, force: true }).then(() => sparesMade(porch, 2));
  const times = await medians(
    {
      srt: srtCli(),
      protocol: {
        async run() {
          const { session } = await client.request('session.start', { dir, env: porch.env });
          await client.request('session.wait', { session, until: 'ready' });
          return session;
        },
        after: remove,
      },
      cli: {
        run: () => node(porch.env, join(DIST_DIR, 'cli.cjs'), 'start', '--dir', dir, '--json'),
        after: ({ stdout }) => remove(JSON.parse(stdout).session),
      },
    },
    { runs: 12 },
  );
  const peer = { name: 'srt true', value: times.srt };
  record({ what: 'session start through the protocol, 1,000 files', value: times.protocol, peer, goal: 0.25 });
  record({ what: 'sandporch start, 1,000 files', value: times.cli, peer, goal: 1 });
});

test('50 sessions', async () => {
  const dir = makeProject();
  const [crowded, quiet] = [testHome(), testHome()];
  const alone = await quiet.start(dir);
  let last = await crowded.start(dir);
  for (let open = 1; open < 50; open++) {
    await last.exec('true');
    last = await crowded.start(dir);
  }
  const times = await medians(
    { many: () => last.exec('true'), one: () => alone.exec('true') },
    { runs: 200, warmUps: 100 },
  );
  const peer = { name: 'with one', value: times.one };
  record({ what: 'a command with 50 sessions open', value: times.many, peer, goal: 1.5 });

  const { pid, openSessions } = JSON.parse((await crowded.cli(['companion', 'status', '--json'])).stdout);
  expect(openSessions).toBe(50);
  // Node collects the garbage of the starts some seconds after them.
  await sleep(IDLE_MS * 1.5);
  const before = cpuMs(pid);
  await sleep(IDLE_MS);
  const share = (100 * (cpuMs(pid) - before)) / IDLE_MS;
  record({ what: 'the companion with 50 idle sessions, processor', value: share, unit: '% of a core', goal: 1 });
  record({ what: 'the companion with 50 idle sessions, memory', value: memoryMb(pid), unit: 'MB', goal: 300 });
});
