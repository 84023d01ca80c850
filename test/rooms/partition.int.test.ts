import { join } from 'node:path';
import { execa } from 'execa';
import { expect, onTestFinished, test } from 'vitest';
import { requireEngine, requirePrograms } from '../support/engines';
import { DIST_DIR, makeProject } from '../support/folders';
import { testHome } from '../support/home';
import { startRelay } from './support';

requirePrograms('bwrap', 'tmux', 'ip', 'nsenter');
requireEngine(process.getuid?.() !== 0 && 'only root can make network namespaces');

/** A network namespace that lasts as long as the test. Gives the words that run a command in it. */
async function machine() {
  const holder = execa('unshare', ['--net', 'sh', '-c', 'echo made; exec cat'], { reject: false });
  onTestFinished(async () => void (holder.kill(), await holder));
  await new Promise((made) => holder.stdout.once('data', made));
  const enter = ['nsenter', `--net=/proc/${holder.pid}/ns/net`];
  const run = (...command: string[]) => execa(enter[0]!, [enter[1]!, ...command]);
  return { pid: holder.pid, enter, ip: (line: string) => run('ip', ...line.split(' ')) };
}

test('across three networks and a partition, no event is lost or doubled, and no command runs twice', async () => {
  const middle = await machine();
  await middle.ip('link set lo up');
  const [ownerHome, member] = await Promise.all(
    [1, 2].map(async (n) => {
      const side = await machine();
      await middle.ip(`link add to${n} type veth peer name out netns ${side.pid}`);
      await middle.ip(`address add 192.0.2.1 peer 192.0.2.1${n} dev to${n}`);
      await middle.ip(`link set to${n} up`);
      await side.ip(`address add 192.0.2.1${n} peer 192.0.2.1 dev out`);
      await side.ip('link set out up');
      const home = testHome();
      // The companion stays in the network of the client that starts it.
      await execa(side.enter[0]!, [side.enter[1]!, process.execPath, join(DIST_DIR, 'cli.cjs'), 'list'], {
        env: home.env,
        extendEnv: false,
      });
      return home;
    }),
  );
  const { url } = await startRelay(['--host', '192.0.2.1', '--port', '0'], undefined, middle.enter);
  const owner = await ownerHome!.start(makeProject());
  const { invite } = await ownerHome!.json('share', owner.session, '--relay', url);
  const { session } = await member!.json('join', invite, '--as', 'far');
  await ownerHome!.cli(['grant', owner.session, 'far', 'driver']);

  const running = member!.cli(['exec', session, '--', 'echo once >>count; sleep 2; cat count']);
  await expect.poll(async () => JSON.stringify(await owner.events())).toContain('>>count');
  await middle.ip('link set to2 down');
  await ownerHome!.cli(['say', owner.session, 'said during the cut']);
  const client = await member!.client();
  await expect
    .poll(async () => (await client.request('session.list', {}))[0]?.room?.connected, { timeout: 60_000 })
    .toBe(false);
  await middle.ip('link set to2 up');

  expect((await running).stdout).toBe('once');
  const theirs = (await client.request('session.events', { session })).events.slice(1);
  expect(theirs).toEqual((await owner.events()).slice(1, theirs.length + 1));
  expect(theirs.filter(({ kind }) => kind === 'chat')).toHaveLength(1);
});
