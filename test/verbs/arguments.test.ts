import { expect, test } from 'vitest';
import { VERB_TABLE } from '../../companion/verbs';
import { parseArguments } from '../../companion/verbs/arguments';

const parse = (verb: string, args: unknown) => parseArguments(VERB_TABLE.get(verb)!, args);

test('a value in the wrong wrapping is unwrapped', () => {
  expect(parse('update_task', { id: '2', status: 'done', note: null })).toEqual({ id: 2, status: 'done' });
  expect(parse('read_output', { stop: 'True' })).toEqual({ stop: true });
  expect(parse('plan_tasks', { tasks: '["a", "b"]' })).toEqual({ tasks: ['a', 'b'] });
  expect(parse('finish', { summary: 's', verification: '{"command": "true"}' }).verification).toEqual({
    command: 'true',
  });
});

test('text that only looks like JSON stays text', () => {
  expect(parse('finish', { summary: '42', verification: 'true' })).toEqual({ summary: '42', verification: 'true' });
  expect(parse('write_file', { path: 'a.json', content: '{"a": 1}' }).content).toBe('{"a": 1}');
});

test('an error names the field and shows how to call', () => {
  expect(() => parse('update_task', { id: 1, status: 'finished' })).toThrow(
    /status.*Call it as update_task \{"id"\?: integer, "status"\?: "pending"/,
  );
  expect(() => parse('run', '{"command": "ls')).toThrow(/cut off or malformed/);
});

test.each([
  ['read_file', { path: 'a', startLine: 3 }, '"startLine". Did you mean "start_line"?'],
  ['read_file', { file_path: 'a' }, '"file_path". Did you mean "path"?'],
  ['edit_file', { path: 'a', edits: [{ old_string: 'a', new: 'b' }] }, '"old_string". Did you mean "old"?'],
  ['run', { command: 'ls', timeout_z: 1 }, 'Did you mean "timeout_s"?'],
  ['run', { command: 'ls', constructor: 1, cwd: 'src' }, 'There is no argument "cwd". Call it as run'],
  ['read_file', { path: 'a', start_line: 2, offset: 5 }, 'but not both'],
  ['edit_file', { path: 'a', old: 'a' }, 'Give old and new, or else edits'],
  ['update_task', { id: 1 }, 'Give id and status, or else updates'],
])('%s refuses %j', (verb, args, message) => expect(() => parse(verb, args)).toThrow(message));

test('a field that only explains the call, or is null, is left out', () => {
  expect(parse('run', { command: 'ls', explanation: 'To look', cwd: null })).toEqual({ command: 'ls' });
});
