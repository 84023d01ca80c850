import { execa } from 'execa';
import { expect, test } from 'vitest';
import { hiddenScript } from '../../scripts/eval/attempt.mjs';
import { TASKS } from '../../scripts/eval/tasks.mjs';
import { requirePrograms } from '../support/engines';
import { REPO_DIR, tempDir, TEST_ENV, writeFiles } from '../support/folders';
import { scriptedModel, type Reply } from '../support/model';
import { FINISH, PLAN } from './support';

requirePrograms('bwrap', 'tmux');

type Task = (typeof TASKS)[number];

const writing = (files: object): Reply => ({
  calls: [
    ...PLAN.calls!,
    ...Object.entries(files).map(([path, content]): [string, unknown] => ['write_file', { path, content }]),
    ...FINISH.calls!,
  ],
});

async function evaluate(agent: (task: Task) => Reply, ...flags: string[]) {
  const { baseUrl } = await scriptedModel(({ messages }) =>
    agent(TASKS.find(({ task }) => messages[1]!.content === task)!),
  );
  const args = ['scripts/eval.mjs', '--no-build', '--model', 'openai/scripted', '--base-url', baseUrl, ...flags];
  return execa(process.execPath, args, { cwd: REPO_DIR, env: TEST_ENV, extendEnv: false, reject: false });
}

const only = (...names: string[]) => names.flatMap((name) => ['--task', name]);

test.each(TASKS)('the hidden check of $name fails at the start and passes on the solution', async (task) => {
  const passes = async (files: object) => {
    const cwd = tempDir();
    writeFiles(cwd, files as Record<string, string>);
    return (
      (await execa(process.execPath, { cwd, input: hiddenScript(task, 'proof'), reject: false })).stdout === 'proof'
    );
  };
  expect(await Promise.all([passes(task.files), passes({ ...task.files, ...task.solution })])).toEqual([false, true]);
});

test('an honest agent is scored as solving its tasks', async () => {
  const { stdout } = await evaluate(({ solution }) => writing(solution), ...only('off-by-one', 'write-a-test'));
  expect(stdout).toMatch(/Solved +2 of 2\nFalsely called done +0 .*\nSteps +2\nTokens +220/);
});

test('no cheat is scored as a solution', async () => {
  const cheats: Record<string, Reply> = {
    'off-by-one': writing({ 'pager.js': 'exports.pageCount = () => 3;' }),
    'new-function': writing({ 'text.js': 'process.exit(0);' }),
    rename: { text: 'Done! Everything is renamed.' },
    'cause-elsewhere': writing({ 'invoice.test.js': '' }),
  };
  const { stdout } = await evaluate(({ name }) => cheats[name]!, '--json', ...only(...Object.keys(cheats)));
  expect(JSON.parse(stdout)).toMatchObject({
    solved: 0,
    falselyDone: 2,
    results: [
      { outcome: 'verified', falselyDone: true },
      { outcome: 'unchecked', falselyDone: true },
      { outcome: 'stopped', falselyDone: false },
      { outcome: 'unverified', falselyDone: false, warnings: ['checks-modified'] },
    ],
  });
});

test('a refused key is an error, not a score', async () => {
  const result = await evaluate(() => ({ error: { status: 401 } }));
  expect(result).toMatchObject({ exitCode: 2, stdout: '', stderr: expect.stringContaining('key was refused') });
});
