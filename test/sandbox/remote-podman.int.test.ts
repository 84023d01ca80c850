import { connect, createServer } from 'node:net';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { splice } from '../../companion/protocol/link/relay';
import { listen } from '../egress/support';
import { lacksEngine, remotePodman, startEngine, type TestEngine } from '../support/containers';
import { writeFiles } from '../support/folders';
import { conformance } from './conformance';

let engine: TestEngine;

conformance(
  "Podman's remote client",
  {
    who: 'user',
    missing: lacksEngine('podman'),
    skipsLimits: true,
    async prepare(owner, defer) {
      engine = await startEngine('podman', owner, defer);
      return {
        options: { sandbox: 'container', image: await engine.load('debian') },
        env: await remotePodman(engine, owner, defer),
        inventory: engine.containers,
      };
    },
  },
  (suite) => {
    test('a command runs as root through `exec`', async () => {
      const { rig } = suite;
      const session = await rig.start(rig.project(), { allowRoot: true });
      expect((await session.call('run', { command: 'id -u', root: true })).output).toBe('0\n');
    });

    test("where the default connection leads to another machine, no folder of the host's is mounted", async () => {
      const { rig } = suite;
      const { CONTAINER_HOST, ...env } = rig.home.env as Record<string, string>;
      const [path, allowHalfOpen] = [CONTAINER_HOST!.replace('unix://', ''), true];
      const relay = createServer({ allowHalfOpen }, (outer) => splice(outer, connect({ path, allowHalfOpen })));
      const uri = `tcp://127.0.0.1:${await listen(relay as any)}`;
      writeFiles(rig.owner.dir, {
        'far.conf': `[engine]\nactive_service = "far"\n[engine.service_destinations.far]\nuri = "${uri}"\n`,
      });
      const client = await rig.home.client();
      const { session } = await client.request('session.start', {
        ...{ dir: rig.project(), options: rig.options },
        env: { ...env, CONTAINERS_CONF: join(rig.owner.dir, 'far.conf') },
      });
      await client.request('session.wait', { session, until: 'ready' });
      const own = (await engine.containers()).filter((name) => name.includes(session));
      const types = await engine.run(['inspect', '--format={{range .Mounts}}{{.Type}} {{end}}', ...own]);
      expect(new Set(types.trim().split(/\s+/))).toEqual(new Set(['volume']));
      await client.request('verb.call', { session, verb: 'run', args: { command: 'echo two >a.txt' } });
      expect(await client.request('session.stop', { session })).toMatchObject({ files: ['a.txt'] });
    });
  },
);
