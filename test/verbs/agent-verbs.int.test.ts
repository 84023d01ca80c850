import { afterAll, beforeAll, expect, test } from 'vitest';
import { requirePrograms } from '../support/engines';
import { cleanUps, makeProject, sh, writeFiles } from '../support/folders';
import { testHome } from '../support/home';

requirePrograms('bwrap', 'tmux', 'python3');
const { defer, cleanUp } = cleanUps();
let session: Awaited<ReturnType<ReturnType<typeof testHome>['start']>>;

beforeAll(async () => {
  const dir = makeProject({ '.gitignore': 'dist/\n*.log\n', 'odd.js': 'type A = <%= b %>;\n' }, defer);
  writeFiles(dir, { 'dist/kept.js': '// needle', 'kept.log': 'needle' });
  sh(dir, 'git add -f dist kept.log && git commit -qm "Keep what is built"');
  session = await testHome({}, defer).start(dir, { sandbox: 'bubblewrap' });
});
afterAll(cleanUp);

const asAgent = async (verb: string, args: object) =>
  (await session.client.request('verb.call', { session: session.session, verb, args, asAgent: true })).text;

test('history can be read before there is a plan, and several tasks are updated at once or not at all', async () => {
  expect(await asAgent('run', { command: 'git log --oneline | head -1' })).toContain('Keep what is built');
  await expect(asAgent('run', { command: 'git log > log' })).rejects.toThrow('no plan yet');
  await asAgent('plan_tasks', { tasks: ['One', 'Two'] });
  const update = (...ids: number[]) => asAgent('update_task', { updates: ids.map((id) => ({ id, status: 'done' })) });
  const statuses = async () => (await session.status()).tasks.map(({ status }) => status);
  await expect(update(1, 3)).rejects.toThrow('There is no task 3');
  expect(await statuses()).toEqual(['pending', 'pending']);
  await update(1, 2);
  expect(await statuses()).toEqual(['done', 'done']);
});

test('search covers ignored files that are tracked, and no others', async () => {
  await session.exec('echo needle | tee dist/new.js new.log');
  expect(await asAgent('search_files', { pattern: 'needle' })).toBe('dist/kept.js:1:// needle\nkept.log:1:needle');
});

test.each([
  ['a.tsx', 'const a: number = 1;\nexport const b = <p>{(a)}</p>;\n', '(a)', '(a'],
  ['a.py', 'def a():\n    return (1)\n', '(1)', '(1'],
  ['a.json', '{ // comment\n"a": [1] }', '[1]', '[1'],
  ['a.yaml', 'a: 1\nb: c\n', 'b: c', 'b: c: d'],
  ['a.toml', 'a = 1\nb = "c"\n', '"c"', 'c'],
  ['a.sh', 'a=1\nif true; then :; fi\n', 'then', 'do'],
])('an edit that breaks the syntax of %s says so, until it is mended', async (path, content, good, bad) => {
  expect(await asAgent('write_file', { path, content })).not.toContain('syntax');
  expect(await asAgent('edit_file', { path, old: good, new: bad })).toMatch(/now has a syntax error: .*line 2/);
  expect(await asAgent('append_file', { path, content: '\n' })).toContain('still has a syntax error');
  expect(await asAgent('write_file', { path, content })).not.toContain('syntax');
});

test('a file that never parsed is not held against the agent', async () => {
  expect(await asAgent('edit_file', { path: 'odd.js', old: 'A', new: 'B' })).toBe('Edited odd.js at line 1.');
});
