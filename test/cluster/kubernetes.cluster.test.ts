import { chmodSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import type { Options } from '../../companion/protocol/options';
import { conformance, type Suite } from '../sandbox/conformance';
import { makeProject, tempDir, writeFiles } from '../support/folders';
import { testHome } from '../support/home';
import { type Cluster, lacksCluster, ON_CLUSTER, startCluster } from './support/cluster';
import { IMAGES } from './support/images';

let cluster: Cluster;
let fenced: Awaited<ReturnType<Cluster['namespace']>>;

conformance(
  'a pod, with the shipped role, at the restricted level',
  {
    who: 'root',
    missing: lacksCluster(),
    enforces: ['memoryMb', 'cpus'],
    async prepare(_owner, defer) {
      cluster = await startCluster(defer);
      fenced = await cluster.namespace('fenced');
      return { options: ON_CLUSTER, env: fenced.env, inventory: fenced.pods };
    },
  },
  (suite) => {
    describe('pods', () => pods(suite));
    describe('faults', () => faults(suite));
    describe('refusals', refusals);
  },
);

const podOf = async (session: string) => (await fenced.pods()).find((name) => name.includes(session))!;
const withSettings = (kubernetes: Options['kubernetes']): Options => ({
  kubernetes: { ...ON_CLUSTER.kubernetes, ...kubernetes },
});

function pods(suite: Suite) {
  test("a pod has no token, has requests, limits and a deadline, and takes the user's settings", async () => {
    await cluster.kubectl(
      ['create', '-f', '-'],
      JSON.stringify({
        apiVersion: 'node.k8s.io/v1',
        kind: 'RuntimeClass',
        metadata: { name: 'plain' },
        handler: 'runc',
      }),
    );
    const tolerations = [{ key: 'agents', operator: 'Exists' as const }];
    const settings = {
      runtimeClassName: 'plain',
      nodeSelector: { 'kubernetes.io/hostname': 'node' },
      tolerations,
      imagePullSecrets: ['pull'],
    };
    const session = await suite.rig.start(suite.rig.project(), { ...withSettings(settings), image: IMAGES.busybox });
    expect(await session.out('ls /var/run/secrets 2>/dev/null; cat a.txt')).toBe('one');
    expect(JSON.parse(await fenced.kubectl(['get', await podOf(session.session), '-o', 'json'])).spec).toMatchObject({
      ...{ ...settings, tolerations: expect.arrayContaining(tolerations), imagePullSecrets: [{ name: 'pull' }] },
      activeDeadlineSeconds: 86_400,
      containers: [{ resources: { limits: { cpu: '2', memory: '4Gi' }, requests: { cpu: '50m', memory: '512Mi' } } }],
    });
  });

  test('twenty sessions work at once, from a batch', async () => {
    const dir = suite.rig.project();
    writeFiles(suite.rig.home.home.configDir, { 'settings.jsonc': JSON.stringify(ON_CLUSTER) });
    const file = join(tempDir(), 'tasks.txt');
    writeFiles(join(file, '..'), { 'tasks.txt': [...Array(20).keys()].map((n) => `Task ${n}`).join('\n') });
    const agent = 'head -n 1 >done.txt; until [ -e go ]; do sleep 1; done';
    const batch = suite.rig.home.json('batch', file, '--dir', dir, '--parallel', '20', '--agent', agent);
    const working = async () =>
      (await suite.session.client.request('session.list', {})).filter(({ state }) => state === 'working');
    await expect.poll(working, { timeout: 400_000, interval: 1000 }).toHaveLength(20);
    for (const { session } of await working())
      await suite.session.client.request('verb.call', { session, verb: 'run', args: { command: 'touch go' } });
    expect((await batch).map(({ outcome, files }: any) => `${outcome} ${files}`)).toEqual(
      Array(20).fill('unchecked done.txt,go'),
    );
    writeFiles(suite.rig.home.home.configDir, { 'settings.jsonc': '{}' });
  }, 600_000);

  test("a credential program gets the caller's environment, and the settings choose the namespace", async () => {
    const program = join(tempDir(), 'credentials');
    const answer =
      '{"apiVersion": "client.authentication.k8s.io/v1", "kind": "ExecCredential", "status": {"token": "%s"}}';
    writeFiles(join(program, '..'), { credentials: `#!/bin/sh\nprintf '${answer}' "$WHO"\n` });
    chmodSync(program, 0o755);
    const home = testHome();
    const client = await home.client();
    const env = { ...home.env, WHO: 'developer', KUBECONFIG: cluster.kubeconfig({ exec: { command: program } }) };
    const options = { ...ON_CLUSTER, ...withSettings({ namespace: 'fenced' }) };
    const { session } = await client.request('session.start', { dir: makeProject(), env, options });
    expect((await client.request('session.wait', { session, until: 'ready' })).state).toBe('ready');
  });

  test("a new companion removes its own orphans, and nobody else's pods", async () => {
    const other = testHome(fenced.env);
    const { session, client } = await other.start(makeProject(), ON_CLUSTER);
    process.kill((await other.json('companion', 'status')).pid, 'SIGKILL');
    await client.closed;
    expect(await podOf(session)).toBeDefined();
    await other.cli(['list'], { env: { KUBECONFIG: '' } });
    expect(await podOf(session)).toBeUndefined();
    expect(await suite.session.out('echo still here')).toBe('still here');
  });
}

function faults(suite: Suite) {
  const counting = (session: Suite['session']) =>
    session.out('echo once >>count; for n in $(seq 30); do echo $n; sleep 0.1; done; cat count');
  const hasBegun = (session: Suite['session']) =>
    expect.poll(async () => JSON.stringify(await session.events())).toContain('"path":"count"');
  const whole = `${[...Array(30).keys()].map((n) => n + 1).join('\n')}\nonce`;

  test.each<[string, () => unknown]>([
    ['is cut', () => cluster.wire.cut()],
    ['falls silent', () => cluster.wire.silence()],
    ['loses its API server', async () => (await cluster.stopApiServer(), await cluster.startApiServer())],
  ])('a stream that %s comes back, with no output lost and no command run twice', async (_how, fault) => {
    const session = await suite.rig.start(suite.rig.project());
    const output = counting(session);
    await hasBegun(session);
    await fault();
    expect(await output).toBe(whole);
    expect((await session.status()).state).toBe('ready');
  });

  test('a pod that is deleted in mid-command loses at most that step, and resume gets a new one', async () => {
    const session = await suite.rig.start(suite.rig.project());
    await session.out('echo before >kept.txt; rm a.txt');
    const command = session.exec('touch count; sleep 600').catch(String);
    await hasBegun(session);
    await fenced.kubectl(['delete', await podOf(session.session), '--wait=false']);
    expect(await command).toMatch(/pod was deleted/);
    await session.client.request('session.wait', { session: session.session, until: 'ended' });
    expect(await session.stop()).toMatchObject({
      files: ['a.txt', 'count', 'kept.txt'],
      reason: expect.stringMatching(/deleted/),
    });
    await suite.rig.cli('resume', session.session);
    expect(await session.out('cat kept.txt; ls')).toMatch(/^before\ncount\s+kept.txt$/);
  });

  test.each<[string, Options, RegExp]>([
    ['runs out of memory', { limits: { memoryMb: 150 } }, /out of memory.*limits\.memoryMb/],
    ['reaches its deadline', withSettings({ deadlineSeconds: 15 }), /deadline/],
  ])('a pod that %s says so', async (how, options, cause) => {
    const session = await suite.rig.start(suite.rig.project(), options);
    // Memory that no process holds leaves the kernel only the helper to end.
    if (how.includes('memory')) await session.exec('cat /dev/zero >/dev/shm/full').catch(String);
    await session.client.request('session.wait', { session: session.session, until: 'ended' });
    expect((await session.stop()).reason).toMatch(cause);
  });
}

function refusals() {
  const start = (KUBECONFIG: string, options: Options = {}) =>
    testHome({ KUBECONFIG }).start(makeProject(), { ...ON_CLUSTER, ...options });

  test('a cluster that ignores policies is refused, unless the user accepts that', async () => {
    const open = await cluster.namespace('open');
    await expect(start(open.env.KUBECONFIG)).rejects.toThrow(/does not enforce them.*--accept-open-network/);
    expect(await open.pods()).toEqual([]);
    const accepted = await start(open.env.KUBECONFIG, { acceptOpenNetwork: true });
    expect((await accepted.stop()).warnings).toMatchObject([{ code: 'open-network' }]);
  });

  test('a missing policy is made by one who may, and another that lets pods out is refused', async () => {
    const { env, kubectl } = await cluster.namespace('fenced-later');
    await kubectl(['delete', 'networkpolicy', '--all']);
    await expect(start(env.KUBECONFIG)).rejects.toThrow(/cannot create resource "networkpolicies".*sandporch\.yaml/);
    await (await start(cluster.kubeconfig('admin', 'fenced-later'))).stop();
    const spec = { podSelector: {}, policyTypes: ['Egress'], egress: [{}] };
    await kubectl(
      ['create', '-f', '-'],
      JSON.stringify({
        apiVersion: 'networking.k8s.io/v1',
        kind: 'NetworkPolicy',
        metadata: { name: 'way-out' },
        spec,
      }),
    );
    await expect(start(env.KUBECONFIG)).rejects.toThrow(/way-out.*lets Sandporch's pods out/);
  });

  test.each<[string, Options, RegExp]>([
    [
      'no node fits',
      withSettings({ nodeSelector: { gpu: 'yes' }, pendingSeconds: 3 }),
      /No node can take the pod: .*selector/,
    ],
    [
      'the image cannot be pulled',
      { image: 'localhost:1/none:test' },
      /localhost:1\/none:test cannot be pulled.*imagePullSecrets/s,
    ],
    ['the image has no shell', { image: IMAGES.noShell }, /needs \/bin\/sh/],
    ['the runtime image has no Node', withSettings({ runtimeImage: IMAGES.busybox }), /runtimeImage" needs Node/],
    ['the runtime class is unknown', withSettings({ runtimeClassName: 'gvisor' }), /runtimeClassName/],
    ['the context is unknown', withSettings({ context: 'other' }), /no context other.*It has: test/],
  ])('when %s, that is the error, and no pod stays', async (_what, options, cause) => {
    const before = await fenced.pods();
    await expect(start(fenced.env.KUBECONFIG, options)).rejects.toThrow(cause);
    expect(await fenced.pods()).toEqual(before);
  });

  test('a quota, a missing right and wrong credentials each show as their cause and fix', async () => {
    const { env, kubectl } = await cluster.namespace('fenced-full');
    await kubectl(['create', 'quota', 'none', '--hard=pods=0']);
    await expect.poll(() => kubectl(['get', 'quota', 'none', '-o', 'jsonpath={.status.hard}'])).toContain('pods');
    await expect(start(env.KUBECONFIG)).rejects.toThrow(/quota of fenced-full is used up/);
    await expect(start(cluster.kubeconfig('stranger', 'fenced'))).rejects.toThrow(/forbids it.*sandporch\.yaml/);
    await expect(start(cluster.kubeconfig({ token: 'wrong' }))).rejects.toThrow(/Log in again/);
  });
}
