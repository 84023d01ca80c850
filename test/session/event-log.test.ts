import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { EventLog } from '../../companion/session/log/event-log';
import { tempDir } from '../support/folders';

const notice = (text: string) => ({ kind: 'notice', level: 'info', text }) as const;
const texts = (log: EventLog) => log.events.map((event: any) => event.text);

function logOf(...lines: string[]) {
  const file = join(tempDir(), 'events.jsonl');
  const log = EventLog.create(file);
  for (const line of lines) log.append(notice(line));
  log.release();
  return file;
}

test('a log that is cut at any byte keeps its whole lines, and can be added to', () => {
  const file = logOf('one', 'zwei ü\n', 'three');
  const bytes = readFileSync(file);
  for (let length = 0; length <= bytes.length; length++) {
    writeFileSync(file, bytes.subarray(0, length));
    const whole = bytes.subarray(0, length).filter((byte) => byte === 0x0a).length;
    const log = EventLog.read(file);
    expect(log.append(notice('next')).seq).toBe(whole + 1);
    log.release();
    expect(texts(EventLog.read(file))).toEqual([...['one', 'zwei ü\n', 'three'].slice(0, whole), 'next']);
  }
});

test('a damaged line in the middle costs that event alone', () => {
  const file = logOf('one', 'two', 'three');
  writeFileSync(file, readFileSync(file, 'utf8').replace('"two"', '\0\0'));
  const log = EventLog.read(file);
  expect(texts(log)).toEqual(['one', 'Event 2 is damaged.', 'three']);
  expect(log.events.map(({ seq }) => seq)).toEqual([1, 2, 3]);
});

test('a block that the disk lost leaves the later events their numbers', () => {
  const file = logOf('one', 'two', 'three', 'four', 'five');
  const bytes = readFileSync(file);
  writeFileSync(file, bytes.fill(0, bytes.indexOf('two'), bytes.indexOf('four')));
  const { events, isDamaged } = EventLog.read(file);
  expect([isDamaged, events.length, events[4]]).toMatchObject([true, 5, { seq: 5, text: 'five' }]);
});

test('a log of a later format is refused and left as it is', () => {
  const file = logOf();
  writeFileSync(file, `${JSON.stringify({ seq: 1, kind: 'session.created', version: 99 })}\n`);
  expect(() => EventLog.read(file)).toThrow(/newer Sandporch/);
});

test('an event that could not be written is not acknowledged', () => {
  const log = EventLog.create(join(tempDir(), 'missing', 'events.jsonl'));
  log.append(notice('one'));
  expect(() => log.flush()).toThrow();
});
