import { join } from 'node:path';
import { expect, test } from 'vitest';
import { readBatch } from '../../companion/cli/batch/file';
import { tempDir, writeFiles } from '../support/folders';

function read(name: string, content: string | Buffer) {
  const dir = tempDir();
  writeFiles(dir, { [name]: content });
  return readBatch(join(dir, name));
}

test.each<[string, string | Buffer]>([
  ['a.txt', '\ufeff# a note\r\nFix é\r\n\r\n  Add b  '],
  ['a.txt', Buffer.from('\ufeffFix é\rAdd b\r', 'utf16le')],
  ['a.md', '# Tasks\n- Fix é\n- [ ] Add b\n'],
  ['a.json', '\ufeff[ // a note\r\n "Fix é", {"task": "Add b"}, ]'],
  ['a.JSON', '{"tasks": ["Fix é", "Add b"]}'],
  ['a.jsonl', '"Fix é"\n{"task": "Add b",}\n'],
  ['a.yml', '\ufeff---\r\n- Fix é # a note\r\n- task: |\r\n    Add b\r\n'],
  ['a.txt', 'Things to do\n\n1. Fix é\n2) [x] Old\n   - its detail\n\nLater:\n• Add b\n---\n'],
  ['a.csv', '\ufeffSprint 4;;\r\n;;\r\nOwner;Task ;Status\r\nA;Fix é;open\r\n;;\r\nB;Old;Done\r\n;"Add b";\r\n'],
  ['a.csv', 'Tasks\nFix é\n\n"Add b"\n'],
  ['a.csv', 'Fix é,,\nAdd b,,\n'],
  ['a.txt', Buffer.from('\ufeffSummary\tName\r\nFix é\t\r\nAdd b\tb\r\n', 'utf16le')],
  ['a.md', '| task | name |\n| --- | --- |\n| Fix é | a |\n| Add b | b |\n'],
])('%s is read as people save it', async (name, content) => {
  expect((await read(name, content)).map(({ task }) => task)).toEqual(['Fix é', 'Add b']);
});

test.each([
  ['a.yaml', '- Fix #12, then #fff # a note\n- #34 crashes\n#- Not this #1\n'],
  ['a.yaml', '- task: Fix #12, then #fff\n- task: |\n    #34 crashes\n'],
  ['a.txt', '# 2 tasks\nFix #12, then #fff\n#34 crashes\n'],
  ['a.csv', 'task\nFix #12, then #fff\n#34 crashes\n'],
  ['a.csv', 'task,check\n"Fix #12, then #fff","grep ""a"" b"\n#34 crashes\n'],
])('an issue number in %s is part of the task (%#)', async (name, content) => {
  expect((await read(name, content)).map(({ task }) => task)).toEqual(['Fix #12, then #fff', '#34 crashes']);
});

test('what is indented under an item belongs to it', async () => {
  expect(await read('a.md', '- Fix it\n  - in the parser\n')).toMatchObject([{ task: 'Fix it\n  - in the parser' }]);
});

test('YAML values stay text', async () => {
  expect(await read('a.yaml', '- {task: x, name: 1.10, check: [true]}')).toMatchObject([
    { name: '1.10', checks: ['true'] },
  ]);
});

test.each<[string, string | Buffer, RegExp]>([
  ['a.txt', '# nothing\n', /no tasks/],
  ['a.txt', Buffer.from('Fix é', 'latin1'), /not UTF-8/],
  ['a.txt', 'x\n'.repeat(10_001), /more than 10000/],
  ['a.txt', Buffer.alloc(17 << 20), /at most 16 MB/],
  ['a.json', '[\n"a"\n"b"]', /Line 3 is not JSON/],
  ['a.json', '[{"task": "a", "chek": "b"}]', /Task 1 has the field "chek"/],
  ['a.json', '["a", null]', /Task 2 needs text/],
  ['a.csv', 'what,who\nFix,me\n', /No column is named "task"/],
  ['a.csv', 'task,name\nFix a, then b,n\n', /Line 2 has more cells/],
  ['a.yaml', '- Fix: the parser', /quote a task that has a colon/],
  ['a.yaml', '- {task: a, name: n}\n- {task: b, name: n}', /Two tasks are named n/],
])('a wrong %s is refused with the cause (%#)', async (name, content, cause) => {
  await expect(read(name, content)).rejects.toThrow(cause);
});
