// What every sandbox has to do. The commands are plain POSIX shell, so that they run on a Mac and in any image.
import assert from 'node:assert/strict';
import { randomBytes } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { messageOf } from '../../protocol/errors';
import { shellWord } from '../../protocol/shell';
import type { Fixture } from './fixture';

export interface CheckResult {
  name: string;
  status: 'passed' | 'failed' | 'skipped';
  detail?: string;
}

interface ConformanceCheck {
  name: string;
  /** A program that the sandbox must have for this check. */
  needs?: string;
  /** Throws what went wrong. */
  run(fixture: Fixture): Promise<void>;
}

const DETAIL_CHARS = 600;
const WAIT_SECONDS = 60;
const MEMORY_HOG = 'head -c 419430400 /dev/zero | tail -c 419430400 >/dev/null';

/** In order. The last ends the session. */
const CHECKS: ConformanceCheck[] = [
  {
    name: 'A command gives its output and exit status',
    async run({ exec }) {
      const { exitCode, output } = await exec('echo héllo; echo err >&2; exit 3');
      assert.deepEqual([exitCode, output], [3, 'héllo\nerr\n']);
      assert.equal((await exec('kill -9 $$')).exitCode, 137);
    },
  },
  {
    name: 'A flood of output keeps its head and its tail',
    async run({ exec }) {
      const { output, truncated } = await exec('seq 300000');
      assert.deepEqual([truncated, output.slice(0, 4), output.slice(-7)], [true, '1\n2\n', '300000\n']);
    },
  },
  {
    name: "A time-out ends the command's processes, and no earlier job",
    async run({ exec, out }) {
      const earlier = await out('nohup sleep 300 >/dev/null 2>&1 & echo $!');
      const { timedOut, output } = await exec("trap '' TERM; sleep 300 & echo $!; wait", 3);
      assert(timedOut, 'The command did not time out.');
      await out(`sleep 1; ! kill -0 ${Number.parseInt(output)} 2>/dev/null && kill ${Number(earlier)}`);
    },
  },
  {
    name: 'Any bytes go in and come out unchanged',
    async run({ client, session, out }) {
      const [bytes, path] = [randomBytes(2 ** 20), 'new folder/é.bin'];
      const [up, down] = [client.openChannel(), client.openChannel()];
      up.end(bytes);
      await client.request('file.put', { session, path, channel: up.id });
      await out(`mv ${shellWord(path)} moved.bin`);
      const get = client.request('file.get', { session, path: 'moved.bin', channel: down.id });
      const [back] = await Promise.all([buffer(down), get]);
      await out('rm moved.bin');
      assert(back.equals(bytes), 'The file came back changed.');
    },
  },
  {
    name: 'git sees the history',
    needs: 'git',
    run: async ({ out }) => assert.equal(await out('git --no-pager log --format=%s'), 'First'),
  },
  {
    name: 'A person answers a prompt, and Ctrl-C ends a command',
    async run({ client, session, exec }) {
      const typeAt = async (pattern: string, text: string, key: string): Promise<void> => {
        const { reason } = await client.request('terminal.watch', { session, pattern, timeoutSeconds: WAIT_SECONDS });
        assert.equal(reason, 'match', 'The prompt did not appear in the terminal.');
        await client.request('terminal.keys', { session, text, keys: [key] });
      };
      const command = 'printf "Name $((40 + 2))? "; read -r name; echo "Hello, $name"; read -r name';
      const type = typeAt('Name 42\\?', 'porch', 'Enter').then(() => typeAt('Hello, porch', '', 'C-c'));
      const [{ exitCode }] = await Promise.all([exec(command), type]);
      assert.equal(exitCode, 130);
    },
  },
  {
    name: "The project's path, the host's files and its processes are as the sandbox declares",
    async run({ capabilities, exec, out, project, outsideFile, socket }) {
      const succeeds = async (command: string): Promise<boolean> => (await exec(command)).exitCode === 0;
      const found = {
        projectAtOwnPath: (await out('pwd')) === project,
        isolated: !(await succeeds(`cat ${shellWord(outsideFile)} || test -e ${shellWord(socket)}`)),
        // The pid alone may also be that of a process inside.
        ownProcesses: !(await succeeds(
          `{ cat /proc/${process.pid}/cmdline || ps -o args= -p ${process.pid}; } | grep -q -e --conformance`,
        )),
      };
      const { projectAtOwnPath, isolated, ownProcesses } = capabilities;
      // A sandbox that shares the process table must still hide what is outside it.
      assert.deepEqual(found, { projectAtOwnPath, isolated, ownProcesses: ownProcesses || isolated });
    },
  },
  {
    name: "The caller's keys and the project's secrets stay outside",
    async run({ out, secret }) {
      const seen = await out('env; cat .env 2>&1; true');
      assert(seen.includes('PATH=') && !seen.includes(secret), 'A command could read the planted secret.');
    },
  },
  {
    name: "The host's loopback is reachable only if the sandbox declares so",
    needs: 'curl',
    async run({ capabilities, exec, servers, secret }) {
      const { output } = await exec(`curl -sS -m 10 --noproxy '*' ${servers.unlisted}`);
      assert.deepEqual({ reachable: output.includes(secret) }, { reachable: capabilities.networkBarrier === 'none' });
    },
  },
  {
    name: 'The proxy passes an allowed host, and refuses another',
    needs: 'curl',
    async run({ out, servers }) {
      const status = (url: string): Promise<string> =>
        out(`curl -sS -o /dev/null -w '%{http_code}' --noproxy '' ${url}`);
      assert.deepEqual([await status(servers.allowed), await status(servers.unlisted)], ['200', '403']);
    },
  },
  {
    name: 'A memory limit holds, or the session says that it does not',
    async run({ client, open }) {
      const { session, exec } = await open({ limits: { memoryMb: 200 } });
      const { exitCode } = await exec(MEMORY_HOG);
      const { events } = await client.request('session.events', { session });
      await client.request('session.stop', { session });
      const isAnnounced = JSON.stringify(events).includes('cannot limit memory');
      assert.equal(exitCode, isAnnounced ? 0 : 137, `400 MB under a limit of 200 MB gave exit status ${exitCode}.`);
    },
  },
  {
    name: "Work is proven in clean sandboxes and lands on a branch, with the user's files unchanged",
    async run({ client, session, out, git, project }) {
      await out(`echo 'echo $(($1 + $2))' >sum.sh`);
      await client.request('verb.call', { session, verb: 'finish', args: { summary: 'It adds now.' } });
      const { outcome, proof, files, branch } = await client.request('session.stop', { session });
      assert.deepEqual([outcome, proof?.level, files], ['verified', 'proven', ['sum.sh']]);
      assert.match(git('show', `${branch}:sum.sh`), /\+/);
      assert.match(readFileSync(join(project, 'sum.sh'), 'utf8'), /-/);
    },
  },
];

export async function runChecks(fixture: Fixture): Promise<CheckResult[]> {
  const results: CheckResult[] = [];
  for (const check of CHECKS) results.push({ name: check.name, ...(await resultOf(check, fixture)) });
  return results;
}

async function resultOf({ needs, run }: ConformanceCheck, fixture: Fixture): Promise<Omit<CheckResult, 'name'>> {
  try {
    if (needs && (await fixture.exec(`command -v ${needs}`)).exitCode !== 0)
      return { status: 'skipped', detail: `The sandbox has no ${needs}.` };
    await run(fixture);
    return { status: 'passed' };
  } catch (error) {
    return { status: 'failed', detail: messageOf(error).trim().slice(0, DETAIL_CHARS) };
  }
}
