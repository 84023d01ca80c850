import { expect, test } from 'vitest';
import type { EventBody, SessionEvent } from '../../companion/protocol/events';
import type { Row, ToPanel } from '../../companion/protocol/panel';
import type { ProofLevel, TestChanges } from '../../companion/protocol/proof';
import { TEST_LISTS } from '../../companion/protocol/proof-text';
import { foldEvents } from '../../companion/protocol/state';
import { Presenter } from '../../extension/panel/presenter';

const SILENT = { reply: '', answer: '', outputs: {} };

function session(steps: number) {
  const log: SessionEvent[] = [];
  let presenter: Presenter | undefined = undefined;
  const add = (body: EventBody) => {
    log.push({ ...body, seq: log.length + 1, time: '2026-01-01T00:00:00Z' });
    presenter?.take(log.slice(-1));
    return log.length;
  };
  const step = (command: string) => {
    const call = add({ kind: 'verb.started', by: 'agent', verb: 'run', args: { command } });
    return add({ kind: 'verb.finished', call, by: 'agent', verb: 'run', ok: true, text: '', durationMs: 1 });
  };
  const names = { session: 's', name: 'n', root: '/p', dir: '/p', branch: 'b' };
  add({ kind: 'session.created', version: 1, ...names, sandbox: 'bubblewrap', options: {} });
  for (let number = 1; number <= steps; number++) step(`echo ${number}`);
  const opened = (presenter = new Presenter(log));
  const news = (live = SILENT) => opened.news(foldEvents(log)!, live, true);
  return { add, step, news, earlier: () => opened.earlier() };
}

const rowsIn = (...messages: ToPanel[]): Row[] => messages.flatMap((one) => (one.type === 'rows' ? one.rows : []));
const commandsIn = (...messages: ToPanel[]) =>
  rowsIn(...messages).flatMap((row) => (row.kind === 'step' ? row.subject : []));

test('a long session opens with no more rows than a short one, and pages back to its first', () => {
  const long = session(5000);
  const shown = commandsIn(...long.news());
  expect(shown).toHaveLength(commandsIn(...session(100).news()).length);
  while (shown[0] !== 'echo 1') shown.unshift(...commandsIn(long.earlier()));
  expect(shown).toEqual(Array.from({ length: 5000 }, (_, index) => `echo ${index + 1}`));
});

test('streamed words and new steps are sent alone', () => {
  const { news, step } = session(10);
  news();
  expect(news()).toEqual([]);
  const live = { ...SILENT, reply: 'Hello' };
  expect(news(live)).toEqual([{ type: 'live', live }]);
  step('echo new');
  expect(news(live)).toMatchObject([{ type: 'rows', replace: false, rows: [{ subject: 'echo new' }] }]);
});

test('a rewind takes steps away, and its undo brings the steps back', () => {
  const { add, step, news } = session(0);
  const rewind = (to: number) => add({ kind: 'rewound', by: 'owner', to, snapshot: '', tasks: [], setupSteps: [] });
  const kept = step('kept');
  step('undone');
  news();
  rewind(kept);
  const after = news();
  expect(commandsIn(...after)).toEqual(['kept']);
  const note = rowsIn(...after).at(-1);
  rewind((note?.kind === 'note' && note.undoTo) || 0);
  expect(commandsIn(...news())).toEqual(['kept', 'undone']);
});

test('a step that the end of a session cut off does not stay running', () => {
  const { add, news } = session(0);
  add({ kind: 'verb.started', by: 'agent', verb: 'run', args: { command: 'sleep 100' } });
  expect(rowsIn(...news())).toMatchObject([{ state: 'running' }]);
  add({ kind: 'session.ended', reason: 'crashed' });
  expect(rowsIn(...news())).toMatchObject([{ state: 'interrupted' }, { kind: 'note', tone: 'warning' }]);
});

const NO_TESTS = Object.fromEntries(TEST_LISTS.map(({ key }) => [key, []])) as unknown as TestChanges;
const CHECK = { source: 'user', command: 'npm test', exitCode: 0, passed: true, passedBefore: false } as const;

function verdict(level: ProofLevel, tests: Partial<TestChanges>, more: object = {}): EventBody {
  const proof = { level, tests: { ...NO_TESTS, ...tests }, passing: 1, unexercised: [], base: 'b', hasChanges: true };
  const told = { checks: [CHECK], warnings: [], summary: '', artifacts: [] };
  return {
    kind: 'verification.finished',
    accepted: true,
    commit: 'c',
    tree: 't',
    outcome: 'verified',
    proof,
    ...told,
    ...more,
  };
}

const resultIn = (messages: ToPanel[]) => messages.find((one) => one.type === 'state')?.state.result;

test('a refused finish gives its reasons, although every check passed', () => {
  const { add, news } = session(0);
  const warnings = [{ code: 'checks-modified', message: 'No longer run: counts.' }];
  add(verdict('suspect', { gone: [{ name: 'counts' }] }, { accepted: false, outcome: 'unverified', warnings }));
  expect(rowsIn(...news())).toMatchObject([
    {
      text: 'The pass looked gamed, so the work went back to the agent',
      detail: 'Removed 1 test, broke none.\nNo longer run: counts.\nGone: counts',
    },
  ]);
});

test('the card loses its proof with any change, and a rewind or its undo brings that back', () => {
  const { add, news } = session(0);
  const rewind = (to: number, tree: string, verdict?: number) =>
    add({ kind: 'rewound', by: 'owner', to, snapshot: tree, tree, tasks: [], setupSteps: [], verdict });
  const start = add({ kind: 'verification.started', commit: 'c', tree: 't' });
  const proven = add(verdict('proven', { fixed: [{ name: 'counts' }] }));
  const held = { verdict: proven, report: { outcome: 'verified', proof: { level: 'proven' } } };
  expect(resultIn(news())).toMatchObject(held);
  add({ kind: 'checkpoint', snapshot: 'u', tree: 'u', changed: [] });
  expect(resultIn(news())?.report).toMatchObject({ outcome: 'unchecked', proof: undefined });
  rewind(proven, 't', proven);
  expect(resultIn(news())).toMatchObject(held);
  const away = rewind(start - 1, 's');
  expect(resultIn(news())).toBeUndefined();
  rewind(away - 1, 't', proven);
  expect(resultIn(news())).toMatchObject(held);
});
