import { expect, test } from 'vitest';
import { inEditorWords } from '../../extension/editor-words';
import { lineMapping } from '../../extension/moved-lines';

test.each([
  ['It has the only copy. Pass --force to remove it anyway.', 'It has the only copy.'],
  ['This room has a password. Give it with --password.', 'This room has a password.'],
  ['Check the address, or pass --create-repository.', 'Check the address.'],
  ['It starts with your work. To publish all of it, pass --include-uncommitted.', 'It starts with your work.'],
  ['The new work builds on it. Pass --again to get both: a.txt.', 'The new work builds on it: a.txt.'],
  ['Only on Linux. Use --sandbox container, with Podman.', 'Only on Linux. Use the container sandbox, with Podman.'],
  ['Reopen it with `sandporch resume fix-it`.', 'Reopen it with "Resume Session".'],
])('%s', (message, text) => expect(inEditorWords(message).text).toBe(text));

test.each(['Run `git fetch --unshallow`.', 'The check npm test -- --force cannot run.'])('%s is kept', (message) =>
  expect(inEditorWords(message)).toEqual({ text: message, remedies: [] }),
);

test('a command becomes a button for the session that it names', () => {
  expect(inEditorWords('Run `sandporch download fix-it` first. `sandporch models` lists them.').remedies).toEqual([
    { title: 'Download Artifacts', command: 'download', session: 'fix-it' },
    { title: 'Choose Model', command: 'chooseModel' },
  ]);
});

test.each([
  ['moved down', 'x\ny\na\nb\nc\nz', 3],
  ['moved up, with other line ends', 'b\r\nc', 0],
  ['rewritten', 'x\na\nB\nc', 2],
  ['deleted with all after it', 'a', 0],
])('a comment follows its line when that is %s', (_how, after, line) => {
  expect(lineMapping('a\nb\nc', after)(1)).toBe(line);
});
