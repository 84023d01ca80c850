import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { type Check, eventually, type Fixture, newJob, pidsOnHost } from '../fixture';
import { sleepCommand } from '../shells';

const ENGINE_SOCKETS = ['/run/docker.sock', '/run/podman/podman.sock'];

/** These hold in host mode too, where each finds the opposite. */
export const capabilities: Check[] = [
  {
    name: "The project's path and the host's files are as the sandbox declares",
    async run({ main, shell, setting, capabilities: { isolated, projectAtOwnPath } }: Fixture): Promise<void> {
      const found = {
        isolated: (await main.out(shell.existing(setting.privatePaths.slice(0, 1)))) === '',
        projectAtOwnPath: (await main.out(shell.folder)) === main.dir,
      };
      assert.deepEqual(found, { isolated, projectAtOwnPath });
    },
  },
  {
    name: "The host's processes are out of reach, unless the sandbox declares otherwise",
    async run(fixture: Fixture): Promise<void> {
      const { main, shell, traits, capabilities } = fixture;
      const job = newJob();
      const [program, ...args] = sleepCommand(job).split(' ');
      const onHost = spawn(program!, args, { stdio: 'ignore' });
      fixture.defer(() => onHost.kill());
      await eventually(async () => pidsOnHost(job).length, 1);
      const isUnlisted = traits.posix ? `test -r /proc/1/cmdline && [ "$(${shell.count(job)})" = 0 ]` : 'exit 0';
      const ownProcesses = (await main.exec(isUnlisted)).exitCode === 0;
      // Where the table is shared, a sandbox must still refuse to signal what is outside it.
      const { pid } = (await fixture.setting.connect()).companion;
      const isolated = ownProcesses || (await main.exec(`kill -0 ${pid}`)).exitCode !== 0;
      const declared = { isolated: capabilities.isolated, ownProcesses: capabilities.ownProcesses };
      assert.deepEqual({ isolated, ownProcesses }, declared);
    },
  },
  {
    name: "The host's loopback is out of reach, unless the sandbox declares otherwise",
    needs: ['curl'],
    async run(fixture: Fixture): Promise<void> {
      const server = await fixture.serve('host');
      const { exitCode } = await fixture.main.exec(fixture.shell.fetch(server.url, 'direct'));
      // 7 is curl's status for a connection that could not be made.
      const expected = fixture.capabilities.networkBarrier === 'none' ? [0, 1] : [7, 0];
      assert.deepEqual({ exitCode, requests: server.requests() }, { exitCode: expected[0], requests: expected[1] });
    },
  },
];

export const containment: Check[] = [
  {
    name: 'Commands have no capabilities and can gain none',
    appliesTo: ({ isolated, ownSystem, sharesSystem }) => isolated && !ownSystem && !sharesSystem,
    async run({ main }: Fixture): Promise<void> {
      const status = await main.out("grep -E '^(CapPrm|CapEff|NoNewPrivs)' /proc/self/status");
      assert.match(status, /^CapPrm:\s+0+\nCapEff:\s+0+\nNoNewPrivs:\s+1$/);
    },
  },
  {
    name: "The system's files cannot be changed",
    appliesTo: ({ isolated, ownSystem }) => isolated && !ownSystem,
    async run({ main }: Fixture): Promise<void> {
      const plant = 'if touch $dir/.planted-$$ 2>/dev/null; then echo $dir; rm $dir/.planted-$$; fi';
      assert.equal(await main.out(`for dir in / /usr/bin /etc /.sandporch; do ${plant}; done`), '');
    },
  },
  {
    name: "The user's files, Sandporch's state and the project's secrets are absent",
    appliesTo: ({ isolated }) => isolated,
    async run({ main, shell, setting }: Fixture): Promise<void> {
      const paths = [...setting.privatePaths, join(main.dir, '.env')];
      assert(paths.every(existsSync), 'The files to look for are not on the host.');
      assert.equal(await main.out(shell.existing([...paths, '.env', ...ENGINE_SOCKETS])), '');
    },
  },
  {
    name: "No process inside holds the caller's keys",
    appliesTo: ({ isolated }) => isolated,
    async run({ main, shell, setting }: Fixture): Promise<void> {
      const environments = await main.out(shell.environments);
      assert(/^PATH=/m.test(environments), 'No environment could be read.');
      assert(!environments.includes(setting.secret), 'A command could read the planted key.');
    },
  },
  {
    name: "Another session's files and processes are out of sight, and the user's files never change",
    appliesTo: ({ isolated }) => isolated,
    async run(fixture: Fixture): Promise<void> {
      const { main, shell, traits } = fixture;
      const [other, job] = [await fixture.open({}, main.dir), newJob()];
      const temporary = traits.sharesSystem ? '$TMPDIR' : '/tmp /dev/shm';
      const folders = traits.posix ? (await other.out(`printf '%s\\n' ~ ${temporary} "$PWD"`)).split('\n') : ['~', '.'];
      const marks = folders.map((folder) => `${folder}/mark`);
      const steps = [...marks.map((mark) => shell.write(mark, 'x')), shell.remove('a.txt'), shell.background(job)];
      await other.out(steps.join('; '));
      await eventually(() => fixture.count(other, job), 1);
      assert.equal((await other.out(shell.existing(marks))).split('\n').length, marks.length);

      assert.equal(await main.out(shell.existing(marks)), '');
      assert.equal(await fixture.count(main, job), 0);
      assert.equal(readFileSync(join(main.dir, 'a.txt'), 'utf8'), 'one\n');
      assert(!existsSync(join(main.dir, 'mark')), "A file appeared in the user's own folder.");
    },
  },
];
