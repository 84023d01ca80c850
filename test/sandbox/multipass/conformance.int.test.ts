// Runs on the real Multipass if it is on PATH, and otherwise on the stand-in.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { IS_ROOT } from '../../support/accounts';
import { conformance } from '../conformance';
import { type Engine, GATEWAY_URLS, lacksStandIn, REAL_MULTIPASS, realMultipass, standIn } from './engine';

let engine: Engine;

conformance(
  REAL_MULTIPASS ? 'Multipass' : 'the stand-in for Multipass',
  {
    who: IS_ROOT ? 'root' : 'user',
    missing: !REAL_MULTIPASS && lacksStandIn(),
    enforces: REAL_MULTIPASS ? ['memoryMb', 'processes', 'cpus'] : [],
    async prepare(_account, defer) {
      engine = REAL_MULTIPASS ? realMultipass(defer) : await standIn(defer);
      const usersOwn = await engine.instances();
      const inventory = async () => (await engine.instances()).filter((name) => !usersOwn.includes(name));
      return { options: { sandbox: 'multipass' }, env: engine.env, inventory };
    },
  },
  (suite) =>
    describe('its own', () => {
      const inInstance = async (script: string) =>
        engine.run('exec', (await suite.rig.inventory())[0]!, '--', 'bash', '-c', script);

      test.skipIf(REAL_MULTIPASS).for(GATEWAY_URLS)('the instance reaches %s, and a command does not', async (url) => {
        const fetch = `curl -sS -m 20 --noproxy '*' '${url}'`;
        expect(await inInstance(fetch)).toBe('gateway');
        expect((await suite.session.exec(fetch)).exitCode).toBe(7);
      });

      test.for([
        ['connect to its SSH port', ': </dev/tcp/127.0.0.1/22'],
        ['see a route', 'ip route | grep -q default'],
        ['use sudo', 'sudo -n true'],
        ["see snapd's socket", 'test -S /run/snapd.socket'],
        ["see the instance user's keys", 'test -e /home/ubuntu/.ssh'],
        ["see the sandboxes' folders", 'test -e /srv/sandporch'],
      ])("the instance's own user can %s, and a command cannot", async ([, script]) => {
        expect(await inInstance(`${script} && echo yes`)).toBe('yes');
        expect((await suite.session.exec(script!)).exitCode).toBe(1);
      });

      test('commands have Node and npm', async () => {
        expect(await suite.session.out('node --version; npm --version')).toMatch(/^v\d\d\.\S+\n\d+\.\S+$/);
      });

      test("with allowRoot a package is installed, for this sandbox alone, and root's files become the user's", async () => {
        const { rig } = suite;
        const session = await rig.start(rig.project(), { allowRoot: true });
        await session.out(`mkdir -p /tmp/deb/{DEBIAN,usr/bin} && cd /tmp && echo 'echo installed' >deb/usr/bin/porch
          chmod +x deb/usr/bin/porch
          printf 'Package: porch\\nVersion: 1\\nArchitecture: all\\nMaintainer: test\\nDescription: test\\n' >deb/DEBIAN/control
          dpkg-deb --root-owner-group --build deb`);
        const asRoot = (command: string) => session.call('run', { command, root: true });
        expect(await asRoot('dpkg -i /tmp/deb.deb && touch by-root')).toMatchObject({ exitCode: 0 });
        expect(await session.out('porch; stat -c %U by-root')).toBe('installed\nsandporch');
        const { output } = await asRoot(
          'id -u; ip route; ls /srv; ! test -w /proc/sys/vm/swappiness && ip link set lo up',
        );
        expect(output).toMatch(/^0\n[^\n]*not permitted\n$/);
        for (const name of await rig.inventory())
          expect(await engine.run('exec', name, '--', 'sh', '-c', 'command -v porch || :')).toBe('');
        await expect(suite.session.call('run', { command: 'true', root: true })).rejects.toThrow(/[Rr]oot/);
      });

      test("a proof's clean sandboxes use the session's instance, and see nothing that the agent left", async () => {
        const { rig } = suite;
        const check = '[ ! -e /tmp/left ] && [ ! -e ~/left ] && [ "$(sh sum.sh 2 3)" = 5 ]\n';
        const dir = rig.project({ 'sum.sh': 'echo $(($1 - $2))\n', 'check.sh': check });
        const session = await rig.start(dir, { checks: ['sh check.sh'] });
        const before = await rig.inventory();
        await session.out('touch /tmp/left ~/left; sed -i "s/ - / + /" sum.sh');
        const seen = new Set<string>();
        let isDone = false;
        const finished = session.call('finish', { summary: 'It adds now.' }).finally(() => (isDone = true));
        while (!isDone) for (const name of await rig.inventory()) seen.add(name);
        expect(await finished).toMatchObject({ accepted: true });
        expect([...seen].sort()).toEqual(before.sort());
        expect((await session.stop()).outcome).toBe('verified');

        expect((await rig.cli('resume', session.session)).exitCode).toBe(0);
        expect(await session.out('sh check.sh && pwd')).toBe(dir);
        expect(readFileSync(join(dir, 'sum.sh'), 'utf8')).toContain('-');
      });
    }),
);
