import { once } from 'node:events';
import { type AddressInfo, connect, createServer } from 'node:net';
import { expect, test } from 'vitest';
import { splice } from '../../companion/protocol/link/relay';
import { lacksEngine, startEngine, type TestEngine } from '../support/containers';
import { conformance } from './conformance';
import { limitsEnforcedFor } from './conformance/rig';

let engine: TestEngine;

conformance(
  'docker over TCP',
  {
    who: 'root',
    enforces: limitsEnforcedFor('root'),
    missing: lacksEngine('docker'),
    async prepare(owner, defer) {
      engine = await startEngine('docker', owner, defer);
      const socket = (engine.env as Record<string, string>).DOCKER_HOST!.replace('unix://', '');
      const server = createServer((outer) => splice(outer, connect(socket))).listen(0, '127.0.0.1');
      await once(server, 'listening');
      defer(() => server.close());
      const env = { ...engine.env, DOCKER_HOST: `tcp://127.0.0.1:${(server.address() as AddressInfo).port}` };
      return {
        options: { sandbox: 'container', image: await engine.load('debian') },
        env,
        inventory: engine.containers,
      };
    },
  },
  () =>
    test("no folder of the host's is mounted", async () => {
      const types = await engine.run([
        'inspect',
        '--format={{range .Mounts}}{{.Type}} {{end}}',
        ...(await engine.containers()),
      ]);
      expect(new Set(types.trim().split(/\s+/))).toEqual(new Set(['volume']));
    }),
);
