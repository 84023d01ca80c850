import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { Engines } from '../../companion/sandbox/container/engine';
import { Images } from '../../companion/sandbox/container/images';
import { guestRuntime, RUNTIME_DIR, RUNTIME_NODE } from '../../companion/sandbox/runtime';
import { account, cannotBe, type Who } from '../support/accounts';
import { type EngineName, lacksEngine, startEngine, type TestEngine } from '../support/containers';
import { DIST_DIR, REPO_DIR, sh, tempDir, TEST_ENV, writeFiles } from '../support/folders';
import { serve } from '../support/model';
import { conformance, type Suite } from './conformance';
import { limitsEnforcedFor, sleeper } from './conformance/rig';

/** The conformance suite on an image that has no Node, and what only containers do. */
export function containerTests(name: EngineName, who: Who, daemon = who) {
  const started = {} as { engine: TestEngine; busybox: string };
  conformance(
    `${daemon === 'root' ? '' : 'rootless '}${name} as ${who}`,
    {
      who,
      missing: lacksEngine(name) || cannotBe(daemon),
      enforces: limitsEnforcedFor(daemon),
      async prepare(owner, defer) {
        const daemonOwner = daemon === who ? owner : account(daemon, defer);
        const engine = (started.engine = await startEngine(name, owner, defer, daemonOwner));
        started.busybox = await engine.load(
          'busybox',
          'ENV NODE_OPTIONS=--no-such-flag',
          'ENV GOPATH=/var/tmp',
          'ENTRYPOINT ["/bin/false"]',
        );
        const image = await engine.load('debian');
        return { options: { sandbox: 'container', image }, env: engine.env, inventory: engine.containers };
      },
    },
    (suite) => {
      // These do not depend on whether the engine is rootless, so once for each is enough.
      if (daemon === 'root') describe('images', () => images(suite, started));
      if (who === 'root') hostWithoutNode(started);
      describe('root', () => root(suite, name === 'docker' && daemon === 'user'));
    },
  );
}

function images(suite: Suite, started: { engine: TestEngine; busybox: string }) {
  test('one with only a shell works, keeps its variables, and has no network device but the loopback', async () => {
    const { rig } = suite;
    const session = await rig.start(rig.project(), { image: started.busybox });
    expect(await session.out('cat a.txt; echo $NODE_OPTIONS; ls /sys/class/net')).toMatch(
      /^one\n.*--no-such-flag\nlo$/,
    );
  });

  test("one that keeps Go's modules elsewhere is sent to the project's own", async () => {
    const { rig } = suite;
    writeFiles(rig.owner.env.HOME, { 'go/pkg/mod/cache/download/a.com/b/@v/v1.0.0.mod': 'kept' });
    const dir = rig.project({ 'go.mod': 'module app\n', 'go.sum': 'a.com/b v1.0.0/go.mod h1:x\n' });
    expect(
      await (await rig.start(dir, { image: started.busybox })).out('cat $GOMODCACHE/cache/download/a.com/b/@v/*'),
    ).toBe('kept');
  });

  test('one with no shell is refused with what it lacks', async () => {
    const { rig } = suite;
    const image = await started.engine.load('noShell');
    await expect(rig.start(rig.project(), { image })).rejects.toThrow(/has no working \/bin\/sh/);
  });

  test('one that cannot be pulled is refused by name', async () => {
    const { rig } = suite;
    const registry = new URL(await serve((_request, response) => response.writeHead(404).end())).host;
    await expect(rig.start(rig.project(), { image: `${registry}/absent` })).rejects.toThrow(
      /absent and could not pull/,
    );
    await expect(rig.start(rig.project(), { image: '--privileged' })).rejects.toThrow(/not an image's name/);
  });

  const mounts = () => readFileSync('/proc/mounts', 'utf8').split(suite.rig.owner.dir).length;
  const recipe = (steps: string) => {
    const dir = tempDir();
    writeFiles(dir, { Containerfile: `FROM ${started.busybox}\n${steps}\n`, greeting: 'built in' });
    return { image: undefined, build: { file: join(suite.rig.owner.give(dir), 'Containerfile') } };
  };

  test('one is built from a Containerfile', async () => {
    const { rig } = suite;
    const session = await rig.start(rig.project(), recipe('COPY greeting /greeting'));
    expect(await session.out('cat /greeting')).toBe('built in');
  });

  test('a build shows its progress and can be cancelled', async () => {
    const { rig } = suite;
    const job = sleeper();
    const mountsBefore = mounts();
    const client = await rig.home.client();
    const options = { ...rig.options, ...recipe(`RUN echo step-$((6 * 7)) && ${job.command}`) };
    const { session } = await client.request('session.start', { dir: rig.project(), env: rig.home.env, options });
    await expect
      .poll(async () => JSON.stringify(await client.request('session.events', { session })))
      .toContain('step-42');
    await client.request('session.stop', { session });
    await expect.poll(job.runsOnHost).toBe(false);
    await expect.poll(mounts).toBe(mountsBefore);
  });
}

/** What happens on a Mac. The base image is stood in for by Debian with this machine's Node. */
function hostWithoutNode(started: { engine: TestEngine; busybox: string }) {
  test("the runtime can be taken from the default image's base, and runs in another image", async () => {
    const { engine, busybox } = started;
    const dir = tempDir();
    const base = sh(REPO_DIR, "sed -n 's/^FROM //p' media/container/Containerfile");
    await engine.run(['create', '--name=base', 'localhost/debian:test', 'true']);
    await engine.run(['cp', process.execPath, 'base:/usr/bin/node']);
    await engine.run(['commit', '--change=ENV PATH=/usr/bin', 'base', base]);
    await engine.run(['rm', 'base']);

    const host = { distDir: DIST_DIR, cacheDir: dir, homeId: 'test', hiddenPaths: [] };
    const found = await new Engines().find({ ...TEST_ENV, ...engine.env });
    const watch = { onProgress: () => undefined, signal: new AbortController().signal };
    const runtime = await guestRuntime(host, await new Images(host).defaultNode(found, watch));
    const run = [
      'run',
      '--rm',
      '--network=none',
      `--volume=${runtime}:${RUNTIME_DIR}:ro`,
      `--entrypoint=${RUNTIME_NODE}`,
    ];
    expect(await engine.run([...run, busybox, '-p', 'process.version'])).toBe(process.version);
  });
}

function root(suite: Suite, mapsUserToZero: boolean) {
  test('is not who commands are, unless that is the user, and the user has a name', async () => {
    const { uid } = suite.rig.owner;
    expect(await suite.session.out('id -un >/dev/null && id -u')).toBe(String(mapsUserToZero ? 0 : uid));
  });

  test('is refused unless it is allowed', async () => {
    await expect(suite.session.call('run', { command: 'id', root: true })).rejects.toThrow(/allowRoot/);
  });

  test("installs a package for later commands, and its files in the project are the user's", async () => {
    const { rig } = suite;
    const dir = rig.project({
      'hello/DEBIAN/control': 'Package: hello\nVersion: 1\nArchitecture: all\nMaintainer: Test\nDescription: Test\n',
      'hello/usr/share/hello': 'installed',
      '.gitignore': 'made/\n',
    });
    const setup = 'mkdir made && dpkg-deb --root-owner-group -b hello made/hello.deb && dpkg -i made/hello.deb';
    const session = await rig.start(dir, { allowRoot: true, setup });
    expect((await session.events()).filter(({ level }) => level === 'warning')).toEqual([]);
    expect(await session.out('cat /usr/share/hello && touch made/more')).toBe('installed');
    expect(sh('/', `find ${rig.home.home.stateDir} ! -uid ${rig.owner.uid}`)).toBe('');
    if (mapsUserToZero || rig.owner.uid === 0) return;
    expect((await session.exec('touch /usr/share/hello')).output).toContain('Permission denied');
    expect(await session.out('grep CapPrm /proc/self/status')).toMatch(/\s0+$/);
    expect((await session.call('run', { command: 'id -u', root: true })).output).toBe('0\n');
  });
}
