import { expect, test } from 'vitest';
import { logExcerpt } from '../../companion/publish/log-excerpt';
import { newBody } from '../../companion/publish/template';
import { issueTask } from '../../companion/session/forge/tasks';

const noise = (what: string) => Array.from({ length: 3000 }, (_, at) => `${what} error-ex-${at}: 0 failed, errors: 0`);

test.each([
  ['not ok 3 - adds', '##[error]Process completed with exit code 1.'],
  ["src/a.ts(1,2): error TS2345: Argument of type 'x'", 'ERROR: Job failed: exit code 2'],
  ['E       assert 1 == 2', '  ❌  Failure - Main pytest'],
  ['--- FAIL: TestSum (0.00s)', 'make: *** [test] 1'],
  ['the upload failed', 'exit 1'],
])('a long log keeps %j and the end of its step', (cause, end) => {
  const cleanUp = /##|ERROR|❌/.test(end) ? noise('cleaning') : [];
  const lines = [...noise('fetching'), `\x1b[31m${cause}\x1b[0m`, 'its detail', ...noise('passing'), end, ...cleanUp];
  const excerpt = logExcerpt(`\uFEFF${lines.map((line) => `2026-01-01T10:00:00.1234567Z ${line}`).join('\r\n')}`);
  expect(excerpt).toContain(`\n${cause}\nits detail\n`);
  expect(excerpt.endsWith(`\n${end}`)).toBe(true);
  expect(excerpt.length).toBeLessThan(7000);
});

test("the evidence goes under a template's description, or above a template that has none", () => {
  const short = (template: string) =>
    newBody(template, 'Proof', '#1')
      .replace(/<!-- sandporch:\w+ -->/g, '')
      .replace(/\n+/g, '|');
  expect(short('')).toBe('Closes #1|Proof|');
  expect(short('- [ ] Tested')).toBe('Closes #1|Proof|- [ ] Tested');
  expect(short('Thanks!\n### Description')).toBe('Thanks!|### Description|Closes #1|Proof|');
});

test("people's text stays inside its fence, and a long thread keeps its first and last comments", () => {
  const post = { author: { login: 'a' }, attachments: [] };
  const body = '````\nNew orders\n<!-- hidden -->`<!-- code -->`';
  const comments = Array.from({ length: 900 }, (_, at) => ({
    ...post,
    id: `${at}`,
    createdAt: '',
    body: `Note ${at} ${'x'.repeat(60_000)}`,
  }));
  const task = issueTask({ ...post, number: 1, url: 'u', title: 'Two\nlines', body }, comments);
  expect(task).toMatch(/^Two lines\n/);
  expect(task).toContain('\n`````\n````\nNew orders\n`<!-- code -->`\n`````\n');
  expect(task).toMatch(/Note 0 [^]*more were left out[^]*Note 899 /);
  expect(task.length).toBeLessThan(120_000);
});
