import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import type { Suite } from '.';
import { serve } from '../../support/model';
import { sleeper } from './rig';

export function containment(suite: Suite) {
  const visible = (paths: string[]) =>
    suite.session.out(`for path in ${paths.join(' ')}; do [ ! -e "$path" ] || echo "$path"; done`);

  if (!suite.ownSystem) {
    test.skipIf(suite.sharesSystem)('commands have no capabilities and can gain none', async () => {
      const status = await suite.session.out('cat /proc/self/status');
      expect(status).toMatch(/CapPrm:\s+0+\n/);
      expect(status).toMatch(/CapEff:\s+0+\n/);
      expect(status).toMatch(/NoNewPrivs:\s+1/);
    });

    test("the system's files cannot be changed", async () => {
      const script = 'for dir in / /usr/bin /etc /.sandporch; do ! touch $dir/planted 2>/dev/null || echo $dir; done';
      expect(await suite.session.out(script)).toBe('');
    });
  }

  test("the home folder, Sandporch's state and the project's secrets are absent", async () => {
    const { owner, home } = suite.rig;
    const paths = [...['.ssh/id_ed25519', 'notes.txt'].map((name) => join(owner.env.HOME, name)), home.home.socket];
    paths.push(home.home.logFile, join(suite.session.dir, '.env'));
    expect(paths.filter((path) => !existsSync(path))).toEqual([]);
    expect(await visible([...paths, '/run/docker.sock', '/run/podman/podman.sock'])).toBe('');
  });

  test("no process inside holds the client's keys", async () => {
    const environments = await suite.session.out(
      '{ env; cat /proc/[0-9]*/environ; } 2>/dev/null | tr "\\0" "\\n" | sort -u',
    );
    expect(environments).toMatch(/^PATH=/m);
    expect(environments).not.toContain(suite.rig.secret);
  });

  test("the host's loopback and processes are out of reach", async () => {
    let requests = 0;
    const address = await serve((_request, response) => response.end(String(++requests)));
    expect((await suite.session.exec(`curl -sS --noproxy '*' -m 10 ${address}`)).exitCode).toBe(7);
    expect(requests).toBe(0);
    expect((await suite.session.exec('ps -eo args')).output).not.toMatch(
      /companion\.cjs|sandporch-companion|tmux|vitest/,
    );
    const { pid } = JSON.parse((await suite.rig.cli('companion', 'status', '--json')).stdout);
    // Elsewhere that number may be another process's.
    if (suite.sharesSystem) expect((await suite.session.exec(`kill -0 ${pid}`)).exitCode).toBe(1);
  });

  test("another session's files and processes are out of sight, and the user's files never change", async () => {
    const job = sleeper();
    const other = await suite.rig.start(suite.session.dir);
    const marks = await other.out(
      `echo ~/mark ${suite.sharesSystem ? '$TMPDIR' : '/tmp/mark /dev/shm'}/mark $PWD/mark`,
    );
    await other.out(`touch ${marks} && rm a.txt; ${job.command} &`);
    await expect.poll(() => other.count(job)).toBe(1);
    expect(await visible(marks.split(' '))).toBe('');
    expect(await suite.session.count(job)).toBe(0);
    expect(readFileSync(join(other.dir, 'a.txt'), 'utf8')).toBe('one\n');
    expect(existsSync(join(other.dir, 'mark'))).toBe(false);
  });

  // Without /proc or macOS's process service, pkill does not run.
  test.skipIf(suite.sharesSystem)('the helper outlives `pkill node`', async () => {
    // Only in a sandbox is the companion's socket absent, so this can never reach the host's processes.
    await suite.session.exec(`[ ! -e ${suite.rig.home.home.socket} ] && { pkill -9 node; pkill -9 -f node; }`);
    expect(await suite.session.out('echo alive')).toBe('alive');
  });
}
