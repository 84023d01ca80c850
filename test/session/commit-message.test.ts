import { expect, test } from 'vitest';
import { conventionOf, formatMessage, messageFromSummary } from '../../companion/session/commit-message';

const PLAIN = ['Add a cart', 'Fix the total'];
const TYPED = ['feat(cart): add a cart', 'fix: round the total', 'Initial commit'];
const format = (text: string, history: string[], more: object = {}) =>
  formatMessage(text, { convention: conventionOf(history), files: ['src/a.js'], ...more });

test.each([
  ['Fix the sum.', PLAIN, {}, 'Fix the sum'],
  ['Fix the sum', TYPED, {}, 'fix: fix the sum'],
  ['Add a JSON export', TYPED, {}, 'feat: add a JSON export'],
  ['README gets a table', TYPED, { files: ['README.md'] }, 'docs: README gets a table'],
  ['perf(db)!: drop the index', TYPED, {}, 'perf(db)!: drop the index'],
  ['Add a cart', ['feat: one'], {}, 'Add a cart'],
])('the subject %j follows the history, case %#', (text, history, more, subject) => {
  expect(format(text, history, more)).toBe(subject);
});

test('the whole summary is kept, under its own first line or the task', () => {
  expect(messageFromSummary('Fix the sum\r\n\r\nIt subtracted.', 'Task')).toBe('Fix the sum\n\nIt subtracted.');
  expect(messageFromSummary('Done.', 'Fix the sum\nPlease.')).toBe('Fix the sum\n\nDone.');
  const long = 'word '.repeat(30).trim();
  expect(format(messageFromSummary(long, undefined), PLAIN).split('\n\n')).toEqual([expect.stringMatching(/…$/), long]);
});

test('trailers name the agent, and sign off only where the history does', () => {
  const who = { agent: 'a <b>\nc', author: 'Me <me@example.com>' };
  const trailer = 'Co-authored-by: a b c <agent@sandporch.invalid>';
  expect(format('Fix', PLAIN, who)).toBe(`Fix\n\n${trailer}`);
  const signed = PLAIN.map((subject) => `${subject}\n\nSigned-off-by: Someone <a@example.com>`);
  expect(format('Fix', signed, who)).toBe(`Fix\n\n${trailer}\nSigned-off-by: Me <me@example.com>`);
});

test("an agent's words neither skip CI nor close another issue", () => {
  expect(format('Tidy [skip ci]\n\nFixes #7, closes #8, resolves a/b#7.', PLAIN, { issue: 7 })).toBe(
    'Tidy (skip ci)\n\nFixes #7, closes (#8), resolves (a/b#7).',
  );
});
