// On a Mac this runs the real sandbox-exec. Elsewhere it runs a stand-in that enforces the same profile.
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { detached } from '../../companion/cli/conformance/shells';
import { sh, writeFiles } from '../support/folders';
import { scriptedModel, serve } from '../support/model';
import { conformance, type Suite } from './conformance';
import { sleeper } from './conformance/rig';
import { sandboxExecIn, whySeatbeltIsMissing } from './seatbelt/stand-in';

conformance(
  'seatbelt',
  {
    who: 'user',
    missing: whySeatbeltIsMissing(),
    sharesSystem: true,
    prepare: async ({ dir }) => ({ options: { sandbox: 'seatbelt' }, env: sandboxExecIn(dir) }),
  },
  (suite) => {
    describe('ports', () => ports(suite));
    describe('a copy at another path', () => anotherPath(suite));
    describe('stopping', () => stopping(suite));

    test('there is no /proc, and neither ps nor /tmp can be used', async () => {
      const script = 'ls /proc; ps -p $$; touch /tmp/porch-$$';
      const statuses = script.split('; ').map((command) => `${command} >/dev/null 2>&1 && echo '${command}'`);
      expect(await suite.session.out(`${statuses.join('; ')}; true`)).toBe('');
    });

    test('an installed agent is told the rules, and its work is verified', async () => {
      const { rig } = suite;
      const agent = 'grep "On localhost, only the ports" >made.txt';
      const flags = ['--agent', agent, '--check', 'test -s made.txt', '--sandbox', 'seatbelt', '--json'];
      const { stdout } = await rig.cli('run', 'Make the file', '--dir', rig.project(), ...flags);
      expect(JSON.parse(stdout)).toMatchObject({ outcome: 'verified', files: ['made.txt'] });
    });

    test('doctor --conformance passes', async () => {
      const { stdout } = await suite.rig.cli('doctor', '--conformance', '--sandbox', 'seatbelt', '--json');
      expect(stdout).toContain('"passed"');
      expect(stdout).not.toMatch(/"(failed|skipped)"/);
    });
  },
);

const node = (code: string) => `${process.execPath} -e '${code}'`;
const server = (port: string, reply: string) =>
  node(`require("http").createServer((_, response) => response.end("${reply}")).listen(${port}, "127.0.0.1")`);

function ports(suite: Suite) {
  test('a server on $PORT is reached inside, is offered as a preview, and is closed to another session', async () => {
    const { rig } = suite;
    const session = await rig.start(rig.project());
    const port = Number(await session.out(`${server('process.env.PORT', 'mine')} & echo $PORT`));
    await expect.poll(session.events).toContainEqual(expect.objectContaining({ kind: 'port.opened', port }));
    expect(await session.out('curl -sS http://127.0.0.1:$PORT')).toBe('mine');
    const forwarded = await session.client.request('network.forward', { session: session.session, port });
    expect(await (await fetch(`http://127.0.0.1:${forwarded.port}`)).text()).toBe('mine');
    expect((await suite.session.exec(`curl -sS http://127.0.0.1:${port}`)).exitCode).toBe(7);
  });

  test('Node programs that ask for any port get different ones that work', async () => {
    const code = `const servers = [0, 1, 2, 3].map((n) => require("http").createServer((_, r) => r.end("" + n)).listen(0));
      Promise.all(servers.map(async (s) => (await fetch("http://127.0.0.1:" + s.address().port)).text()))
        .then((all) => { console.log(all.join()); process.exit(); })`;
    expect(await suite.session.out(node(code))).toBe('0,1,2,3');
  });

  test("Node's own connections go through the proxy", async () => {
    const { rig } = suite;
    const { port } = new URL(await serve((_request, response) => response.end('allowed')));
    const host = `host.sandporch.internal:${port}`;
    const session = await rig.start(rig.project(), { modelServers: [host] });
    const code = `fetch("http://${host}").then((response) => response.text()).then(console.log)`;
    expect(await session.out(node(code))).toBe('allowed');
  });

  test('another port is refused with the way out, and works once it is in the settings', async () => {
    const { rig, session } = suite;
    const port = Number(await session.out('echo $PORT')) + 10_000;
    const listen = node(`require("net").createServer().listen(${port}, "127.0.0.1", () => process.exit())`);
    const refused = await session.exec(listen);
    expect(refused).toMatchObject({ exitCode: 1, output: expect.stringMatching(/Sandporch: .*\$PORT.*"ports"/) });
    expect((await session.exec('echo broken; exit 1')).output).toBe('broken\n');
    await (await rig.start(rig.project(), { ports: [port] })).out(listen);
  });

  test("a check cannot pass on the user's own server, though that has the project's port", async () => {
    const { rig } = suite;
    const address = await serve((_request, response) => response.end('original'));
    const session = await rig.start(rig.project(), {
      ports: [Number(new URL(address).port)],
      checks: [`curl -sS ${address}`],
    });
    await session.out('echo work >work.txt');
    await session.call('finish', { summary: 'Done.' });
    const report = await session.stop();
    expect(report.checks).toMatchObject([{ passed: false }]);
    expect(JSON.stringify(await session.events())).toContain('another program was using it');
  });

  test("the agent is told its ports, and a check's service answers from the code under test", async () => {
    const { rig } = suite;
    const dir = rig.project({ 'serve.sh': server('process.env.PORT', 'old') });
    const { model, requests } = await scriptedModel([
      { calls: [['plan_tasks', { tasks: ['Change the reply'] }]] },
      { calls: [['edit_file', { path: 'serve.sh', old: 'old', new: 'new' }]] },
      { calls: [['update_task', { id: 1, status: 'done' }]] },
      { calls: [['finish', { summary: 'It says new.' }]] },
    ]);
    const ask = 'curl -sS http://127.0.0.1:$PORT';
    const options = { model, services: [{ command: 'sh serve.sh', ready: ask }], checks: [`${ask} | grep new`] };
    const report = await (await rig.start(dir, options, { task: 'Change the reply.' })).result();
    expect(report).toMatchObject({ outcome: 'verified', checks: [{ passed: true, passedBefore: false }] });
    expect(JSON.stringify(requests.at(-1))).toMatch(/Sandbox: On localhost, only the ports \d+ to \d+/);
  });
}

function anotherPath(suite: Suite) {
  test("an editable install and its scripts run the copy's code, in the session and in a check", async () => {
    const { rig } = suite;
    const dir = rig.project({ 'src/answer.py': 'VALUE = "old"\n', '.gitignore': '.venv\n__pycache__\n' });
    sh(
      dir,
      '/usr/bin/python3 -m venv --without-pip .venv && echo "$PWD/src" >"$(echo .venv/lib/*/site-packages)/app.pth"',
    );
    const script = `#!${dir}/.venv/bin/python\nimport answer\nprint(answer.VALUE)\n`;
    writeFiles(dir, { '.venv/bin/answer': script });
    sh(dir, 'chmod +x .venv/bin/answer');
    rig.owner.give(dir);

    const session = await rig.start(dir, { checks: ['.venv/bin/answer | grep newer'] });
    expect(await session.out(`echo 'VALUE = "newer"' >src/answer.py; .venv/bin/answer`)).toBe('newer');
    expect((await session.exec(`cat ${dir}/src/answer.py`)).exitCode).toBe(1);
    await session.call('finish', { summary: 'It is newer.' });
    expect(await session.stop()).toMatchObject({
      outcome: 'verified',
      checks: [{ passed: true, passedBefore: false }],
    });
    expect(readFileSync(join(dir, '.venv/bin/answer'), 'utf8')).toBe(script);
  });

  test('so does an environment that setup made, which is not taken from an earlier copy', async () => {
    const { rig } = suite;
    const dir = rig.project({
      'answer.py': 'VALUE = "old"\n',
      'requirements.txt': '',
      '.gitignore': '.venv\n__pycache__\n',
    });
    const link = 'pwd >"$(echo .venv/lib/*/site-packages)/app.pth"';
    const setup = `[ -d .venv ] || { /usr/bin/python3 -m venv --without-pip .venv && ${link}; }`;
    await (await rig.start(dir, { setup })).stop();
    const session = await rig.start(dir, { setup });
    expect(await session.out(`.venv/bin/python -I -c 'import answer; print(answer.VALUE)'`)).toBe('old');
  });

  test('so does an environment that is kept outside the project', async () => {
    const { rig } = suite;
    const dir = rig.project({ 'answer.py': 'VALUE = "old"\n' });
    const venv = join(rig.owner.env.HOME, '.virtualenvs/app');
    sh(
      dir,
      `/usr/bin/python3 -m venv --without-pip ${venv}; pwd | tee ${venv}/.project >"$(echo ${venv}/lib/*/site-packages)/app.pth"`,
    );
    rig.owner.give(rig.owner.env.HOME);
    const session = await rig.start(dir);
    const command = `echo 'VALUE = "newer"' >answer.py; cd; python -c 'import answer; print(answer.VALUE)'`;
    expect(await session.out(`${command}; touch "$VIRTUAL_ENV/installed"`)).toBe('newer');
    expect(existsSync(join(venv, 'installed'))).toBe(false);
  });
}

function stopping(suite: Suite) {
  /** A daemon with no parent, session or variable to know it by. */
  const sessionWithDaemon = async () => {
    const session = await suite.rig.start(suite.rig.project(), { checks: ['true'] });
    const job = sleeper();
    await session.out(`(env -i PATH=/usr/bin:/bin ${detached(job.command)} </dev/null >/dev/null 2>&1 &); sleep 0.2`);
    await expect.poll(job.runsOnHost).toBe(true);
    return { session, job, tmp: await session.out('echo $TMPDIR') };
  };

  test("a stop finds a daemon that hid itself, removes the temporary folder, and spares another session's", async () => {
    const [one, other] = [await sessionWithDaemon(), await sessionWithDaemon()];
    await one.session.stop();
    expect([one.job.runsOnHost(), existsSync(one.tmp), other.job.runsOnHost()]).toEqual([false, false, true]);

    // It could otherwise answer a check.
    await other.session.call('finish', { summary: 'Nothing changed.' });
    expect(other.job.runsOnHost()).toBe(false);
  });

  test('it is found after the helper was killed', async () => {
    const { session, job } = await sessionWithDaemon();
    const waiter = sleeper();
    const running = session.exec(`exec ${waiter.command}`).catch(() => undefined);
    await expect.poll(waiter.runsOnHost).toBe(true);
    // The helper is the parent of the process that leads a command's terminal.
    const parentOf = (pid: number) => Number(sh('/', `ps -o ppid= -p ${pid}`));
    process.kill(parentOf(parentOf(waiter.pidsOnHost()[0]!)), 'SIGKILL');
    await running;
    await expect.poll(job.runsOnHost).toBe(false);
  });
}
