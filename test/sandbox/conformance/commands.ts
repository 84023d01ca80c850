import { expect, test } from 'vitest';
import type { Suite } from '.';
import { detached, sleeper } from './rig';

export function commands(suite: Suite) {
  test.for([
    ['echo out; echo err >&2; exit 3', 3, 'out\nerr\n'],
    ['printf "héllo 世界"', 0, 'héllo 世界'],
    ['kill -9 $$', 137, expect.any(String)],
    ['test -t 0 && test -t 1 && echo "${BASH_VERSION:+bash}"', 0, 'bash\n'],
  ] as const)('%s gives its status and output', async ([command, exitCode, output]) => {
    expect(await suite.session.exec(command)).toMatchObject({ exitCode, output, timedOut: false });
  });

  test('each starts in the project, with nothing kept from the last but its files', async () => {
    const { out } = suite.session;
    const first = await out('pwd');
    await out('echo kept >"$HOME/note"; export LEFT=over; cd /');
    expect(await out('pwd; echo "$LEFT"; cat "$HOME/note"')).toBe(`${first}\n\nkept`);
  });

  test('a flood keeps its head and its tail', async () => {
    const { output, truncated } = await suite.session.exec('seq 400000');
    expect([truncated, output.slice(0, 4), output.slice(-7)]).toEqual([true, '1\n2\n', '400000\n']);
  });

  test('a time-out ends all that the command started, and no earlier background job', async () => {
    const { exec, out, count } = suite.session;
    const [earlier, escaping] = [sleeper(), sleeper()];
    const pid = await out(`nohup ${earlier.command} >/dev/null 2>&1 & echo $!`);
    const result = await exec(`${detached(escaping.command)} & trap '' TERM; ${escaping.command}`, 0.5);
    expect(result).toMatchObject({ exitCode: null, timedOut: true });
    expect([await count(escaping), await count(earlier)]).toEqual([0, 1]);
    await out(`kill ${pid}`);
  });

  test('git sees the history', async () => {
    expect(await suite.session.out('git log --format=%s | tail -1; git show HEAD:a.txt')).toBe('first\none');
  });

  test.runIf(suite.isolated)(
    'git can commit in a new repository, and trusts a folder whoever seems to own it',
    async () => {
      const script =
        'cd "$(mktemp -d)" && git init -q && git commit -q --allow-empty -m x && git config safe.directory';
      expect(await suite.session.out(script)).toBe('*');
    },
  );
}
