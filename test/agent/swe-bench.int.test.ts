import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { execa } from 'execa';
import { expect, test } from 'vitest';
import { openPredictions, readInstances } from '../../scripts/eval/swe-bench-files.mjs';
import { requirePrograms } from '../support/engines';
import { makeProject, REPO_DIR, sh, tempDir, TEST_ENV, writeFiles } from '../support/folders';
import { scriptedModel } from '../support/model';
import { FINISH, PLAN } from './support';

requirePrograms('bwrap', 'tmux');

const ROW = {
  instance_id: 'Acme__calc-1',
  repo: 'acme/calc',
  base_commit: 'a'.repeat(40),
  problem_statement: '-1 is wrong',
};
const lines = (...rows: object[]) => rows.map((row) => `${JSON.stringify(row)}\n`).join('');

function fileOf(content: string | Buffer, name = 'tasks.jsonl') {
  const dir = tempDir();
  writeFiles(dir, { [name]: content });
  return join(dir, name);
}

test('a prediction applies to the base commit, the agent cannot see the fix, and a second run does only the rest', async () => {
  const project = makeProject({ 'calc.py': 'x = 1\r\n' });
  const row = { ...ROW, base_commit: sh(project, 'git rev-parse HEAD'), patch: 'SECRET', hints_text: 'SECRET' };
  const dir = tempDir();
  sh(project, `echo SECRET > calc.py; git commit -qam SECRET; git clone -q . ${dir}/acme/calc`);
  writeFiles(dir, { 'tasks.jsonl': lines({ ...row, instance_id: 'gone-1', repo: 'acme/gone' }, row) });
  const command = `git log --all -p; printf 'x = 2\\r\\n' > calc.py; printf 'caf\\351' > new.txt`;
  const { baseUrl, requests } = await scriptedModel([{ calls: [...PLAN.calls!, ['run', { command }]] }, FINISH]);
  const flags = [
    '--no-build',
    '--json',
    '--model',
    'openai/scripted',
    '--base-url',
    baseUrl,
    '--sandbox',
    'bubblewrap',
  ];
  const args = [join(REPO_DIR, 'scripts/eval.mjs'), ...flags, '--swe-bench', 'tasks.jsonl', '--repos', '.'];
  const evaluate = () => execa(process.execPath, args, { cwd: dir, env: TEST_ENV, extendEnv: false, reject: false });

  for (const { exitCode, stdout } of [await evaluate(), await evaluate()]) {
    expect({ exitCode, ...JSON.parse(stdout) }).toMatchObject({
      ...{ exitCode: 1, tasks: 2, predicted: 1 },
      errors: [{ name: 'gone-1', message: expect.stringContaining('Could not fetch') }],
    });
  }
  expect(requests).toHaveLength(2);
  expect(JSON.stringify(requests[1])).toMatch(/-1 is wrong.*x = 1/);
  expect(JSON.stringify(requests)).not.toContain('SECRET');
  const { model_patch, ...rest } = JSON.parse(readFileSync(join(dir, 'predictions.jsonl'), 'utf8'));
  expect(rest).toEqual({ instance_id: ROW.instance_id, model_name_or_path: 'sandporch/openai/scripted' });
  writeFiles(dir, { 'patch.diff': model_patch });
  sh(project, `git checkout -q ${row.base_commit} && git apply ${dir}/patch.diff`);
  expect(['calc.py', 'new.txt'].map((name) => readFileSync(join(project, name), 'latin1'))).toEqual([
    'x = 2\r\n',
    'café',
  ]);
});

test.for([
  ['lines', lines(ROW)],
  ['a byte order mark, CRLF and blank lines', `\ufeff\r\n${JSON.stringify(ROW)}\r\n\r\n`],
  ['UTF-16', Buffer.from(`\ufeff${lines(ROW)}`, 'utf16le')],
  ['a list', JSON.stringify([ROW], null, 2)],
  ['one object', JSON.stringify(ROW, null, 2)],
] as const)('tasks are read from %s', ([, content]) => {
  const image = 'swebench/sweb.eval.x86_64.acme_1776_calc-1:latest';
  expect(readInstances(fileOf(content))).toEqual([
    { name: ROW.instance_id, repo: ROW.repo, commit: ROW.base_commit, task: ROW.problem_statement, image },
  ]);
});

test.for([
  [`${lines(ROW)}{"instance_id"`, /Line 2 of .* is not valid JSON/],
  [lines(ROW, ROW), /twice/],
  [lines({ ...ROW, instance_id: '../x' }), /no valid "instance_id"/],
  [lines({ ...ROW, base_commit: '--upload-pack=x' }), /no valid "base_commit"/],
  ['', /holds no task/],
] as const)('a wrong file of tasks is refused with the cause (%#)', ([content, message]) => {
  expect(() => readInstances(fileOf(content))).toThrow(message);
});

test("another model's predictions, or the tasks themselves, are never added to", () => {
  for (const row of [{ instance_id: 'a', model_name_or_path: 'other' }, ROW])
    expect(() => openPredictions(fileOf(lines(row)), 'mine')).toThrow('Name another file');
});
