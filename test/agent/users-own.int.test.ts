import { symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { PNG } from 'pngjs';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { type CliHome, cliHome, finishing, PLAN } from '../cli/support';
import { requirePrograms } from '../support/engines';
import { cleanUps, makeProject, sh, tempDir, writeFiles } from '../support/folders';
import { type Reply, scriptedModel, type ScriptedReply } from '../support/model';
import { run, textOf } from './support';

const read = (path: string): Reply => ({ calls: [['read_file', { path }]] });
const write = (path: string, content: string): Reply => ({ calls: [['write_file', { path, content }]] });

describe("the agent gets the user's own", () => {
  requirePrograms('bwrap', 'tmux');
  const { defer, cleanUp } = cleanUps();
  let porch: CliHome;
  beforeAll(async () => void (porch = await cliHome(defer)));
  afterAll(cleanUp);

  async function work(dir: string, replies: ScriptedReply[], task = 'Do it', ...flags: string[]) {
    const { model, baseUrl, requests } = await scriptedModel([PLAN, ...replies]);
    const report = await porch.json('run', task, '--dir', dir, '--model', model.id, '--base-url', baseUrl, ...flags);
    const firstWith = (words: string) => requests.findIndex((request) => textOf(request).includes(words));
    const count = (words: string) => textOf(requests.at(-1)!).split(words).length - 1;
    return { report, requests, firstWith, count };
  }

  test('instructions and skills, each once and when it applies', async () => {
    const dir = makeProject({
      '.gitignore': '.claude\n.env\n',
      'AGENTS.md': 'RULE-agents. See @docs/style.md',
      'docs/style.md': 'RULE-imported',
      '.github/copilot-instructions.md': '\ufeffRULE-copilot\r\n',
      '.cursor/rules/all.mdc': '---\r\ndescription:\r\nglobs:\r\nalwaysApply: true\r\n---\r\nRULE-always',
      '.cursor/rules/web/css.mdc': '---\nglobs: *.{css,less}, *.scss\nalwaysApply: false\n---\nRULE-css',
      '.claude/rules/sql.md': '---\npaths:\n  - "db/**"\n---\nRULE-sql',
      '.claude/skills/ship/SKILL.md': '---\nname: ship\ndescription: >\n  Cuts a\n  release\n---\nRULE-skill',
      'api/CLAUDE.md': 'RULE-api',
      'api/v1/a.css': 'a',
      'cli/AGENTS.md': 'RULE-cli',
      'other/AGENTS.md': 'RULE-other',
      '.env': 'RULE-secret',
    });
    symlinkSync('AGENTS.md', join(dir, 'CLAUDE.md'));
    symlinkSync('.env', join(dir, '.cursorrules'));
    const steps = [read('api/v1/a.css'), run('cd cli && ls'), write('db/new.sql', '1'), read('api/v1/a.css')];
    const { firstWith, count } = await work(dir, [...steps, read('.claude/skills/ship/SKILL.md'), finishing()]);
    const firstSteps = { agents: 0, imported: 0, copilot: 0, always: 0, api: 2, css: 2, cli: 3, sql: 4, skill: 6 };
    for (const [name, step] of Object.entries(firstSteps))
      expect([name, firstWith(`RULE-${name}`), count(`RULE-${name}`)]).toEqual([name, step, 1]);
    expect(firstWith('.claude/skills/ship/SKILL.md: ship: Cuts a release')).toBe(0);
    expect([firstWith('RULE-other'), firstWith('RULE-secret')]).toEqual([-1, -1]);
  });

  test("hooks, once a project's are approved", async () => {
    const hooks = {
      afterEdit: { command: 'sed -i s/one/ONE/ "$@" && echo tidied-$#', files: '*.txt' },
      beforeFinish: '! grep -n TODO "$@"',
    };
    const dir = makeProject({ 'a.txt': 'one\n', '.sandporch.json': JSON.stringify({ hooks }) });
    const replies = [write("it's $b.txt", 'one TODO\n'), write('c.md', 'one\n'), finishing()];
    expect((await work(dir, replies)).count('hook')).toBe(0);
    await porch.cli(['approve', '--dir', dir, '--yes']);
    const { report, firstWith, count } = await work(dir, [...replies, write("it's $b.txt", 'one\n'), finishing()]);
    expect([firstWith('tidied-1'), count('tidied-1'), firstWith('1:ONE TODO')]).toEqual([2, 2, 4]);
    expect(report.outcome).toBe('unchecked');
    expect(sh(dir, `git grep -hi one ${report.branch} -- '*.txt' '*.md'`)).toBe('one\none\nONE');
  });

  test('pictures and files, attached or named, also after a resume', async () => {
    const dir = makeProject({ '.gitignore': '.env\n', '.env': 'SECRET-words', 'src/my cart.js': 'NAMED-words' });
    const outside = tempDir();
    const picture = PNG.sync.write(new PNG({ width: 2, height: 2 }));
    writeFiles(outside, { 'shot.jpg': picture, 'crash.log': 'LOGGED-words', 'data.bin': Buffer.from('\0BINARY') });
    const attach = ['shot.jpg', 'crash.log', 'data.bin'].flatMap((name) => ['--attach', join(outside, name)]);
    const look: ScriptedReply = (request) => run(`tail -c 6 ${/\/\S+data\.bin/.exec(textOf(request))?.[0]}`);
    const task = `See @"src/my cart.js", @.env and @${outside}/crash.log, @alice.`;
    const replies = [look, finishing(), PLAN, look, finishing()];
    const { report, requests, firstWith, count } = await work(dir, replies, task, ...attach);
    const shown = `data:image/png;base64,${picture.toString('base64')}`;
    expect([shown, 'LOGGED', 'NAMED', 'BINARY', 'SECRET'].map(firstWith)).toEqual([0, 0, 0, 2, -1]);
    expect(report.files).toEqual([]);

    await porch.cli(['say', report.session, 'Again, with @src/none.js', '--wait']);
    expect(requests).toHaveLength(6);
    expect([shown, 'LOGGED', 'BINARY'].map(count)).toEqual([1, 1, 2]);
    expect((await porch.cli(['run', 'x', '--attach', 'none.png'])).stderr).toContain('Cannot attach none.png');
  });
});
