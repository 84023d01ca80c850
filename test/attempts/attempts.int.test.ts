import { existsSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { requirePrograms } from '../support/engines';
import { cleanUps, makeProject, sh, tempDir, writeFiles } from '../support/folders';
import { testHome } from '../support/home';
import { serve } from '../support/model';
import { CHECK, hasWritten, PROJECT, workers } from './support';

describe('several attempts at one task', { timeout: 240_000 }, () => {
  requirePrograms('bwrap', 'tmux');
  const { defer, cleanUp } = cleanUps();
  let porch: ReturnType<typeof testHome>;
  beforeAll(() => void (porch = testHome({}, defer)));
  afterAll(cleanUp);

  const run = (dir: string, name: string, baseUrl: string, models: string[], ...flags: string[]) =>
    porch.cli([
      ...['run', 'Fix slug', '--dir', dir, '--name', name, '--base-url', baseUrl, '--json'],
      ...['--attempts', `${models.length}`, ...models.flatMap((model) => ['--model', `openai/${model}`])],
      ...(flags.includes('--check') ? flags : ['--check', CHECK, ...flags]),
    ]);
  const fields = (report: any, key: string) => report.attempts.map((attempt: any) => attempt[key]);
  const HANG = { cut: 'hang' } as const;

  test("the tests choose, over one run on the old code, and the winner can take the others' tests", async () => {
    const dir = makeProject(PROJECT);
    writeFiles(dir, { 'notes.txt': 'Not committed.\n' });
    const { baseUrl } = await workers();
    let onOldCode = 0;
    const counter = await serve((_request, response) => void response.end(`${++onOldCode}`));
    const count = `git diff --quiet HEAD && grep -q "replace(' '" slug.js && curl -s --noproxy '' ${counter}`;
    const access = ['--check', `${count}; ${CHECK}`, '--allow', new URL(counter).host, '--allow-private'];
    const { exitCode, stdout } = await run(dir, 'slug', baseUrl, ['loud', 'partial', 'whole', 'broken'], ...access);
    const report = JSON.parse(stdout);
    expect(fields(report, 'level')).toEqual(['proven', 'proven', 'proven', 'failed']);
    expect(fields(report, 'chosen')).toEqual([false, false, true, false]);
    expect(fields(report, 'model')[2]).toBe('openai/whole');
    expect(report).toMatchObject({ outcome: 'verified', session: report.attempts[2].session, summary: 'I am whole.' });
    expect(report.why).toMatch(/^slug-c was chosen because/);
    expect([exitCode, onOldCode]).toEqual([0, 1]);
    expect(new Set(sh(dir, 'git rev-parse sandporch/slug-{a,b,c,d}^').split('\n')).size).toBe(1);

    const shown = (await porch.cli(['attempts', 'slug'])).stdout;
    expect(shown).toMatch(/★ +slug-c +openai\/whole +Verified \(proven\) +passes 3 of 4/);
    expect(shown).toMatch(/✗ +✗ +✓ +· +c +folds spaces/);
    expect(shown).toMatch(/✓ +✗ +✗ +· +a +drops word 2.*counted with it/);
    expect(shown).toMatch(/✓ +\? +\? +· +a +has glue.*not counted/);
    const client = await porch.client();
    const changes = await client.request('attempts.changes', { session: 'slug-b', other: 'slug-c' });
    expect(changes.map(({ path }) => path)).toEqual(['slug.js', 'test/slug.test.js']);

    const kept = await porch.json('keep', 'slug', '--with-tests', '--remove-others');
    expect(kept).toMatchObject({ brought: ['joins four words'], leftOut: [], removed: ['slug-a', 'slug-b', 'slug-d'] });
    expect(kept.report.proof.tests.added).toHaveLength(3);
    await porch.cli(['apply', 'slug']);
    expect(sh(dir, 'node --test | grep "^. pass"; cat notes.txt')).toMatch(/pass 4\nNot committed/);
    await porch.cli(['remove', 'slug-c']);
    await expect.poll(() => readdirSync(join(porch.home.stateDir, 'attempts'))).toEqual([]);
  });

  test('none is good enough, and one cap holds for all', async () => {
    let spent = 0;
    const usage = { prompt_tokens: 300_000, completion_tokens: 0 };
    const { baseUrl } = await workers(({ model }) =>
      model === 'spender' ? { calls: [['list_dir', { path: `${++spent}` }]], usage } : undefined,
    );
    const dir = makeProject({ ...PROJECT, '.gitignore': 'node_modules\n' });
    sh(dir, 'git commit -qm second --allow-empty');
    const flags = [
      '--setup',
      'mkdir -p node_modules/x',
      '--price',
      '1,1',
      '--max-cost',
      '1',
      '--parallel',
      '1',
      '--base',
      'HEAD^',
      '--context-tokens',
      '900000',
    ];
    const { exitCode, stdout } = await run(dir, 'none', baseUrl, ['idle', 'broken', 'spender', 'spender'], ...flags);
    const report = JSON.parse(stdout);
    expect(report.why).toBe('No attempt is good enough: 1 changed nothing, 1 failed a check, 2 did not finish.');
    expect([exitCode, report.outcome, fields(report, 'chosen').includes(true)]).toEqual([1, 'unverified', false]);
    expect(report.attempts[3].reason).toContain('The cost limit of $1.00 is reached: $0.60 is spent');
    expect(sh(dir, 'git log --format=%s sandporch/none-b^; git branch --list "*/none"')).toBe('first');
    expect((await porch.json('apply', 'none')).error.message).toContain('none of them is chosen');
    const installed = () => sh(porch.home.stateDir, 'find sessions -path "*/node_modules/x"');
    expect(installed()).toBe('');
    await porch.cli(['resume', 'none-a']);
    expect(installed()).not.toBe('');
    await porch.cli(['remove', 'none']);
    expect([await porch.json('list'), await porch.json('attempts')]).toEqual([[], []]);
  });

  test('--first waits neither for one that hangs nor for one that is rate-limited, in a plain folder', async () => {
    const dir = tempDir();
    writeFiles(dir, PROJECT);
    const limited = { error: { status: 429, headers: { 'retry-after': '600' } } };
    const { baseUrl } = await workers(({ model }) => ({ hangs: HANG, limited })[model]);
    const { exitCode, stdout } = await run(
      dir,
      'first',
      baseUrl,
      ['hangs', 'limited', 'partial'],
      '--first',
      '--parallel',
      '2',
    );
    const report = JSON.parse(stdout);
    expect([exitCode, ...fields(report, 'outcome')]).toEqual([0, 'cancelled', 'cancelled', 'verified']);
    await porch.cli(['remove', 'first-a', '--force']);
    await porch.cli(['apply', 'first']);
    expect(readFileSync(join(dir, 'slug.js'), 'utf8')).toContain('replaceAll');
  });

  test('Ctrl-C stops all, and neither that nor a killed companion loses an attempt', async () => {
    const dir = makeProject(PROJECT);
    let hung = 0;
    const { baseUrl } = await workers((request) => (hasWritten(request) && hung < 2 ? (hung++, HANG) : undefined));
    const running = run(dir, 'cut', baseUrl, ['partial', 'whole'], '--parallel', '1');
    await expect.poll(() => hung, { timeout: 60_000 }).toBe(1);
    running.kill('SIGINT');
    const stopped = JSON.parse((await running).stdout);
    expect([stopped.outcome, ...fields(stopped, 'outcome')]).toEqual(['cancelled', 'cancelled', 'cancelled']);
    expect((await porch.json('list')).filter(({ state }: any) => state !== 'ended')).toEqual([]);

    // An attempt that starts later still starts from the group's commit.
    writeFileSync(join(dir, 'later.txt'), 'later\n');
    const resumed = porch.cli(['attempts', 'cut', '--resume', '--json']);
    await expect.poll(() => hung, { timeout: 60_000 }).toBe(2);
    process.kill((await porch.json('companion', 'status')).pid, 'SIGKILL');
    const report = JSON.parse((await resumed).stdout);
    expect([...fields(report, 'level'), report.name]).toEqual(['proven', 'proven', 'cut-b']);
    expect(report.attempts[0].session).toBe(stopped.attempts[0].session);
    expect(sh(dir, 'git ls-tree --name-only sandporch/cut-b')).not.toContain('later.txt');
  });

  test.each([
    [['--first'], 'Add --attempts N'],
    [['--attempts', '0'], 'from 1 to 16'],
    [['--attempts', '1', '--model', 'ollama/a', '--model', 'ollama/b'], 'Ask for more attempts'],
    [['--attempts', '2', '--model', 'ollama/a', '--model', 'anthropic/b'], 'ANTHROPIC_API_KEY'],
    [
      ['--attempts', '2', '--model', 'openai/a', '--model', 'anthropic/b', '--base-url', 'http://127.0.0.1:1/v1'],
      'one provider',
    ],
  ])('%j is refused before anything starts', async (flags, words) => {
    const dir = makeProject();
    const { exitCode, stderr } = await porch.cli(['run', 'Fix it', '--dir', dir, ...flags]);
    expect([exitCode, stderr]).toEqual([2, expect.stringContaining(words)]);
    expect(existsSync(join(dir, '.git/refs/heads/sandporch'))).toBe(false);
  });
});
