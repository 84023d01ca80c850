import { describe, expect, test } from 'vitest';
import { mergeAdditions } from '../../companion/attempts/merge-tests';
import { namesAskedFor, namesNeededBy, namesOnlyIn } from '../../companion/attempts/private-names';
import { Queue } from '../../companion/attempts/queue';
import { type Contender, rank } from '../../companion/attempts/ranking';
import { sizeOf } from '../../companion/attempts/size';
import { stalledSince } from '../../companion/attempts/stall';
import type { Cell } from '../../companion/protocol/attempts';

const CELLS: Record<string, Cell> = { y: 'passed', n: 'failed', '?': 'cannotRun' };

/** A row is its author and its cells, such as "a:yn". Of equals, the first wins. */
function ranking(rows: string[], ...traits: Partial<Contender>[]) {
  const count = rows[0] ? rows[0].length - 2 : traits.length;
  const contenders = Array.from({ length: count }, (_, at): Contender => {
    return {
      at,
      name: 'abc'[at]!,
      level: 'proven',
      unexercised: 0,
      codeLines: 5,
      codeTokens: 9,
      testLines: 5,
      ...traits[at],
    };
  });
  const grid = rows.map((row) => ({
    name: row,
    author: 'abc'.indexOf(row[0]!),
    cells: [...row.slice(2)].map((cell) => CELLS[cell]!),
  }));
  return rank(contenders, grid);
}

describe('the winner', () => {
  test.each<[string, string[], Partial<Contender>[]]>([
    ['passes a test that the smaller one fails', ['a:yy', 'b:ny'], [{ codeLines: 1 }]],
    ['passes a test that two others fail', ['a:yyy', 'b:nyn', 'c:yyy'], [{ codeLines: 1 }]],
    ['is not the one with many copies of a test', ['a:yn', 'a:yn', 'a:yn', 'b:ny'], [{ codeLines: 6 }]],
    ['is not the one whose lone test stands against a shared one', ['a:ynn', 'b:nyy'], [{ codeLines: 1 }]],
    ['is not the one that tests a private name', ['a:y?', 'b:yy'], [{ codeLines: 6 }]],
    ['has the name that two attempts have', ['b:?yy'], [{ codeLines: 1 }]],
    ['left the old tests alone', [], [{ level: 'changed', codeLines: 1 }, {}]],
    ['leaves less unexercised, before being small', [], [{ unexercised: 1, codeLines: 1 }, {}]],
    ['has less code, however long its tests', [], [{}, { codeLines: 4, testLines: 90 }]],
    ['changes less in as many lines, however long its tests', [], [{}, { codeTokens: 8, testLines: 90 }]],
    ['has a test, where the code is as small', ['b:yy'], [{ level: 'unproven', testLines: 0 }]],
  ])('%s', (_, rows, traits) => {
    const { ranked, why } = ranking(rows, ...traits);
    expect(ranked[0]?.name).toBe('b');
    expect(why).toMatch(/^b was chosen because [^.]+\.$/);
  });

  test('is not said to be beyond doubt, and the disagreements come first', () => {
    const { grid, why } = ranking(['a:yy', 'a:y?', 'a:yn', 'b:ny']);
    expect(grid.map(({ name }) => name)).toEqual(['a:yn', 'b:ny', 'a:yy', 'a:y?']);
    expect(why).toContain('although it fails 1 test that another attempt passes');
  });
});

describe("a name that only a test's author has", () => {
  const names = namesOnlyIn(
    new Map([['lib.js', { before: 'total(price)', after: 'total(price, count, LIMIT, round, map)' }]]),
  );
  test.each([
    ['t.js', "const { round } = require('./lib');\ntest('x', () => eq(round(1), 1));", '', ['round']],
    ['t.js', "import * as lib from './lib';\ntest('x', () => eq(lib.LIMIT, 5));", '', ['LIMIT']],
    [
      't.py',
      'from lib import (\n  Cart,\n)\ndef x():\n  Cart().round()',
      "'Cart' object has no attribute 'round'",
      ['round'],
    ],
    ['t.js', "const lib = require('./lib');\ntest('x', () => eq(lib.total({ count: 2 }), 4));", '2 == 4', []],
    ['t.js', "const { total } = require('./lib');\ntest('x', () => total(1));", 'items.map is not a function', []],
  ])('in %s: %j', (file, text, message, needed) => {
    const failed = { id: '', runner: '', file, suite: [], title: 'x', status: 'failed' as const, message };
    expect(namesNeededBy(failed, text, names)).toEqual(needed);
  });

  test('is no excuse if the task spells it as code', () => {
    expect([...namesAskedFor('Add `median` and mode(), round with toCents')]).toEqual(['median', 'mode', 'toCents']);
  });
});

test('additions to one file of tests are merged, and ours stand where both changed a line', () => {
  const base = 'import a\r\nold';
  expect(mergeAdditions(base, 'import a, b\r\nold\r\nours\r\n', 'import a, c\r\nold\r\ntheirs')).toBe(
    'import a, b\r\nold\r\nours\r\ntheirs\r\n',
  );
  expect(mergeAdditions('a\nb\n', 'x\na\nb\n', 'x\na\nnew\nb\n')).toBe('x\na\nnew\nb\n');
});

test('the queue admits in order, and passes over one that gave up', async () => {
  const [queue, never, givingUp] = [new Queue(), new AbortController().signal, new AbortController()];
  const leave = await queue.enter(1, never);
  const admitted: string[] = [];
  const quitter = queue.enter(1, givingUp.signal);
  const waiting = ['second', 'third'].map((name) => queue.enter(1, never).then(() => admitted.push(name)));
  givingUp.abort(new Error('Gave up.'));
  await expect(quitter).rejects.toThrow('Gave up.');
  expect(admitted).toEqual([]);
  leave();
  leave();
  await waiting[0];
  expect(admitted).toEqual(['second']);
});

test.each<[string, string[], number, number | undefined]>([
  ['waits out a rate limit', ['retrying', 'retrying'], 8, 0],
  ['is being answered after one', ['retrying'], 60, undefined],
  ['has been answered after one', ['retrying', 'reply'], 2, undefined],
  ['has a model that thinks for long', ['paused'], 200, undefined],
  ['has a model that is gone', ['paused'], 400, 0],
])('an attempt that %s', (_, kinds, seconds, since) => {
  const events: any[] = kinds.map((kind, at) => ({
    kind: `agent.${kind}`,
    time: new Date(at * 1000).toISOString(),
    waitMs: 10_000,
  }));
  expect(stalledSince(events, seconds * 1000)).toBe(since);
});

test('size is that of the code, without comments, blank lines or documentation', () => {
  const texts = new Map([
    [
      'a.py',
      { before: 'def f():\n  return 1\n', after: 'def f():\n  """Why.\n\n  At length."""\n\n  # So.\n  return 2\n' },
    ],
    ['CHANGELOG.md', { after: 'Fixed f.\n' }],
    ['logo.png', {}],
    ['test_a.py', { after: 'assert f() == 2\n' }],
  ]);
  const changes = [...texts.keys()].map((path) => ({
    path,
    role: path.startsWith('test') ? ('test' as const) : ('code' as const),
  }));
  expect(sizeOf(changes, texts)).toEqual({ codeLines: 3, codeTokens: 2, testLines: 1 });
});
