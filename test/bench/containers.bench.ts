import { expect, test } from 'vitest';
import { account, IS_ROOT } from '../support/accounts';
import { lacksEngine, startEngine } from '../support/containers';
import { requireEngine } from '../support/engines';
import { afterThisTest, makeProject } from '../support/folders';
import { testHome } from '../support/home';
import { medians, record } from './support/measure';

requireEngine(lacksEngine('podman'));

test('containers', async () => {
  const engine = await startEngine('podman', account(IS_ROOT ? 'root' : 'user', afterThisTest), afterThisTest);
  const image = await engine.load('debian');
  const home = testHome(engine.env);
  const dir = makeProject();
  const open = () => home.start(dir, { sandbox: 'container', image });

  let session = await open();
  const [container] = await engine.containers();
  const command = await medians(
    { ours: () => session.exec('true'), peer: () => engine.run(['exec', container!, 'true']) },
    { runs: 30 },
  );
  record({
    what: 'a command in a container',
    value: command.ours,
    peer: { name: 'podman exec', value: command.peer },
    goal: 0.1,
  });
  await session.stop();

  let fromCli = '';
  const start = await medians(
    {
      ours: { run: async () => void (session = await open()), after: () => session.stop() },
      cli: {
        async run() {
          const opened = await home.json('start', '--dir', dir, '--sandbox', 'container', '--image', image);
          expect(opened).toHaveProperty('session');
          fromCli = opened.session;
        },
        after: () => home.cli(['stop', fromCli]),
      },
      peer: () => engine.run(['run', '--rm', '--network=none', image, 'true']),
    },
    { runs: 10 },
  );
  const peer = { name: 'podman run', value: start.peer };
  record({ what: 'a container session starts', value: start.ours, peer, goal: 1.5 });
  record({ what: 'a container session starts, from the command line', value: start.cli, peer, goal: 1.5 });
});
