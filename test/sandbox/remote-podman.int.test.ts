import { expect, test } from 'vitest';
import { lacksEngine, remotePodman, startEngine } from '../support/containers';
import { conformance } from './conformance';

conformance(
  "Podman's remote client",
  {
    who: 'user',
    missing: lacksEngine('podman'),
    skipsLimits: true,
    async prepare(owner, defer) {
      const engine = await startEngine('podman', owner, defer);
      return {
        options: { sandbox: 'container', image: await engine.load('debian') },
        env: await remotePodman(engine, owner, defer),
        inventory: engine.containers,
      };
    },
  },
  (suite) =>
    test('a command runs as root through `exec`', async () => {
      const { rig } = suite;
      const session = await rig.start(rig.project(), { allowRoot: true });
      expect((await session.call('run', { command: 'id -u', root: true })).output).toBe('0\n');
    }),
);
