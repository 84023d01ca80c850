import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { lacksCluster, ON_CLUSTER, startCluster } from '../cluster/support/cluster';
import { requireEngine } from '../support/engines';
import { afterThisTest, makeProject } from '../support/folders';
import { testHome } from '../support/home';
import { recordChangeToPanel } from './support/changes';
import { cpuMs, medians, memoryMb, record } from './support/measure';

requireEngine(lacksCluster());

const SESSIONS = 20;
const IDLE_MS = 20_000;

test('pods', async () => {
  const namespace = await (await startCluster(afterThisTest)).namespace('fenced');
  const [porch, dir] = [testHome(namespace.env), makeProject()];
  const session = await porch.start(dir, ON_CLUSTER);
  const { exec } = session;
  expect((await exec('echo real')).output).toBe('real\n');
  const [pod] = await namespace.pods();
  const kubectl = () => namespace.kubectl(['exec', pod!, '--container=session', '--', 'true']);
  const ms = await medians({ ours: () => exec('true'), kubectl }, { runs: 60, warmUps: 20 });
  record({ what: 'a command in a pod', value: ms.ours, peer: { name: 'kubectl exec', value: ms.kubectl }, goal: 0.1 });
  await recordChangeToPanel('pod', session);

  const { pid } = await porch.json('companion', 'status');
  const before = memoryMb(pid);
  const others = await Promise.all(Array.from({ length: SESSIONS - 1 }, () => porch.start(dir, ON_CLUSTER)));
  for (const other of others) expect((await other.exec('true')).exitCode).toBe(0);
  await sleep(IDLE_MS / 4);
  const used = cpuMs(pid);
  await sleep(IDLE_MS);
  const what = `each of ${SESSIONS} idle pod sessions in the companion`;
  record({ what: `${what}, processor`, value: (100 * (cpuMs(pid) - used)) / IDLE_MS / SESSIONS, unit: '% of a core' });
  record({ what: `${what}, memory`, value: (memoryMb(pid) - before) / others.length, unit: 'MB' });
});
