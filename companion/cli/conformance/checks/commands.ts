import assert from 'node:assert/strict';
import { type Check, eventually, type Fixture, newJob } from '../fixture';

export const commands: Check[] = [
  {
    name: 'A command gives its output and exit status',
    async run({ main, shell }: Fixture): Promise<void> {
      const { exitCode, output, timedOut } = await main.exec(shell.failLoudly('héllo 世界', 'err'));
      assert.deepEqual({ exitCode, output, timedOut }, { exitCode: 3, output: 'héllo 世界\nerr\n', timedOut: false });
    },
  },
  {
    name: 'A killed command gives its signal, and a last line needs no line end',
    appliesTo: ({ posix }) => posix,
    async run({ main }: Fixture): Promise<void> {
      assert.equal((await main.exec('kill -9 $$')).exitCode, 137);
      assert.equal((await main.exec('printf last')).output, 'last');
    },
  },
  {
    name: 'Commands run in bash, on a terminal',
    appliesTo: ({ posix }) => posix,
    needs: ['bash'],
    run: async ({ main }) =>
      assert.equal(await main.out('test -t 0 && test -t 1 && echo "${BASH_VERSION:+bash}"'), 'bash'),
  },
  {
    name: 'Each command starts in the project, with nothing kept from the last but its files',
    async run({ main: { out }, shell, traits }: Fixture): Promise<void> {
      // In host mode the home folder is the user's own.
      const note = traits.isolated ? '~/note' : 'note';
      const first = await out(shell.folder);
      await out(`${shell.write(note, 'kept')}; ${shell.wander}`);
      const found = await out([shell.folder, shell.variable, shell.read(note), shell.remove(note)].join('; '));
      assert.equal(found, `${first}\n[]\nkept`);
    },
  },
  {
    name: 'A flood of output keeps its head and its tail',
    async run({ main, shell }: Fixture): Promise<void> {
      const { output, truncated } = await main.exec(shell.countTo(400_000));
      assert.deepEqual([truncated, output.slice(0, 4), output.slice(-7)], [true, '1\n2\n', '400000\n']);
    },
  },
  {
    name: 'A time-out ends all that the command started, and no earlier background job',
    async run(fixture: Fixture): Promise<void> {
      const { main, shell, traits } = fixture;
      const [earlier, escaping] = [newJob(), newJob()];
      await main.out(shell.background(earlier));
      await eventually(() => fixture.count(main, earlier), 1);
      // PowerShell takes seconds to start anything.
      const { exitCode, timedOut } = await main.exec(shell.runStubborn(escaping), traits.posix ? 0.5 : 10);
      assert.deepEqual({ exitCode, timedOut }, { exitCode: null, timedOut: true });
      const left = { escaping: await fixture.count(main, escaping), earlier: await fixture.count(main, earlier) };
      assert.deepEqual(left, { escaping: 0, earlier: 1 });
    },
  },
  {
    name: 'git sees the history',
    needs: ['git'],
    async run({ main }: Fixture): Promise<void> {
      const found = await main.out('git --no-pager log --max-parents=0 --format=%s; git --no-pager show HEAD:a.txt');
      assert.equal(found, 'first\none');
    },
  },
  {
    name: 'git can commit in a new repository, and trusts a folder whoever seems to own it',
    appliesTo: ({ posix, isolated }) => posix && isolated,
    needs: ['git'],
    async run({ main }: Fixture): Promise<void> {
      const commit = 'git init -q && git commit -q --allow-empty -m x && git config safe.directory';
      assert.equal(await main.out(`cd "$(mktemp -d "\${TMPDIR:-/tmp}/XXXXXX")" && ${commit}`), '*');
    },
  },
];
