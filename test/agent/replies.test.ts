import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { readReply } from '../../companion/agent/replies';
import cases from '../cases/model-replies.json';
import { scriptedModel } from '../support/model';
import { deskSession, FINISH, PLAN, textOf } from './support';

const read = (text: string, hasTools = true) =>
  readReply({ text, calls: [], cutOff: false }, { actsByBlocks: !hasTools, hasPlan: true, isIdTaken: () => false });
const commandsIn = (text: string, hasTools = true) =>
  read(text, hasTools).calls.flatMap(({ verb, args }) => (verb === 'run' && (args as any).command) || []);
const json = (command: string) => JSON.stringify({ name: 'run', arguments: { command } });
const tagged = (command: string) => `<function=run>\n<parameter=command>\n${command}\n</parameter>\n</function>`;
const block = (label: string, body: string) => `\`\`\`${label}\n${body}\n\`\`\``;

test.each(cases)('$name', async ({ content, tool_calls, runs }) => {
  const { model } = await scriptedModel([PLAN, { text: content, rawCalls: tool_calls }, FINISH]);
  const session = deskSession({ model });
  expect(await session.work()).toEqual({ reason: 'finished' });
  expect(session.ran).toEqual(runs);
});

test('a broken call is answered with how to call, and stays out of the history', async () => {
  const { model, requests } = await scriptedModel([PLAN, { rawCalls: [{ name: 'run', arguments: '{"comm' }] }, FINISH]);
  await deskSession({ model }).work();
  const [reply, result] = requests[2]!.messages.slice(-2);
  expect(reply!.tool_calls![0].function.arguments).toBe('{}');
  expect(result!.content).toContain('Call it as run {"command": string');
});

describe('calls written in the text', () => {
  test.each([
    ['two tagged calls', `<tool_call>${json('a')}</tool_call>\n<tool_call>${json('b')}</tool_call>`, ['a', 'b']],
    ['a list of calls', `[TOOL_CALLS][${json('a')}, ${json('b')}]`, ['a', 'b']],
    ['a name before its arguments', '[TOOL_CALLS]run[ARGS]{"command": "a"}', ['a']],
    ['a whole call whose tag is not closed', `<tool_call>\n${json('a')}`, ['a']],
    [
      "the API's own shape",
      '{"tool_calls":[{"function":{"name":"run","arguments":"{\\"command\\":\\"a\\"}"}}]}',
      ['a'],
    ],
    ['a function tag around JSON', '<function=run>{"command": "a"}</function>', ['a']],
    ['invoke tags', '<invoke name="run"><parameter name="command">a</parameter></invoke>', ['a']],
    ['key and value tags', '<tool_call>run\n<arg_key>command</arg_key><arg_value>a</arg_value></tool_call>', ['a']],
    ['a raw line break and a trailing comma', '{"name": "run", "arguments": {"command": "a,}\nb",},}', ['a,}\nb']],
    ['single quotes and a missing comma', "{'name': 'run' 'arguments': {'command': 'a'}}", ['a']],
    ['an escape that JSON lacks', '{"name": "run", "arguments": {"command": "grep \\d+ log"}}', []],
    ['quotes in a string that are not escaped', '{"name": "run", "arguments": {"command": "echo "a" b"}}', []],
    ['a call after a thought', `<think>${json('a')}</think>${json('b')}`, ['b']],
    ['a thought whose opening is in the template', `Perhaps ${json('a')}\n</think>\n\n${json('b')}`, ['b']],
    ['a thought that ends in mid-quote', `${json('a')} or: "so</think>\n${json('b')}`, ['b']],
    ['a thought that leaves a fence open', `${json('a')}\n\`\`\`\nx\n</think>\n${json('b')}`, ['b']],
    ...[
      '<THINK> </THINK>',
      '<seed:think> </seed:think>',
      '◁think▷ ◁/think▷',
      '<|channel|>analysis<|message|> <|end|>',
    ].map((tags): [string, string, string[]] => [tags, `${tags.replace(' ', json('a'))}\n${json('b')}`, ['b']]),
    ['a thought that never ends', `<think>Perhaps ${json('a')}`, []],
    ['think tags inside a command', json('echo "<think>x</think>"'), ['echo "<think>x</think>"']],
    ['a closing think tag inside a command', json("grep '</think><b>' log"), ["grep '</think><b>' log"]],
    ['a call inside a command', tagged(`echo '${json('b')}'`), [`echo '${json('b')}'`]],
    ['a call after a stray brace', `The text has {"a in it.\n<tool_call>${json('a')}</tool_call>`, ['a']],
    ['a mention in a sentence', `I could use \`${json('a')}\` later.`, []],
    ['a call inside data', `{"example": ${json('a')}}`, []],
    ['a call inside a broken call', `{"name": "write_file", "arguments": {"content": "${json('a')}`, []],
    ['a shell block from a model that has tools', block('sh', 'a'), []],
  ])('%s', (_name, text, commands) => expect(commandsIn(text)).toEqual(commands));

  test('data is not a call, and a call leaves the words around it', () => {
    expect(read(block('json', '{"name": "porch", "version": "1.0.0"}')).calls).toEqual([]);
    expect(read(`Now this.\n${block('json', json('a'))}`).text).toBe('Now this.');
  });

  const commands = fc.string({ minLength: 1, unit: fc.constantFrom(...'a {}[]",\\\n`<>é', '<think>', '</think>') });

  test('any command survives whole, and no cut of its call runs anything else', () => {
    const property = fc.property(commands, fc.nat(), (command, at) => {
      const text = `<tool_call>\n${json(command)}\n</tool_call>`;
      expect(commandsIn(text)).toEqual([command]);
      expect([[], [command]]).toContainEqual(commandsIn(text.slice(0, at % text.length)));
      const tags = tagged('rm -r build/cache');
      expect(commandsIn(tags.slice(0, at % tags.length))).toEqual([]);
    });
    fc.assert(property, { seed: 7, numRuns: 1000 });
  });

  test('no cut of the arguments that a provider sends is repaired into a call', () => {
    const tricky = fc.string({ minLength: 1, unit: fc.constantFrom(...'a {}[]"\',:\\\n') });
    const property = fc.property(tricky, fc.boolean(), (command, hasRawLines) => {
      const strict = JSON.stringify({ command });
      const whole = hasRawLines ? strict.replace(/\\[^]/g, (escape) => (escape === '\\n' ? '\n' : escape)) : strict;
      const argsOf = (args: string) =>
        readReply(
          { text: '', calls: [{ id: 'a', verb: 'run', args }], cutOff: false },
          { actsByBlocks: false, hasPlan: true, isIdTaken: () => false },
        ).calls[0]!.args;
      expect([{ command }, whole]).toContainEqual(argsOf(whole));
      for (let end = 1; end < whole.length; end++) expect(argsOf(whole.slice(0, end))).toBeTypeOf('string');
    });
    fc.assert(property, { seed: 7, numRuns: 300 });
  });

  test.each(['{"', '<function=run>', '<t', '[', ' ', '```\n', '<think>', '{"a":1}', '"<think>'])(
    'a reply that is %j over and over is read without a call',
    (piece) => {
      const text = piece.repeat(500_000 / piece.length);
      expect(commandsIn(text)).toEqual([]);
      expect(commandsIn(text, false)).toEqual([]);
      expect(commandsIn(`${json('a')}\n${text}.`).length).toBeLessThan(2);
    },
  );
});

describe('plain mode', () => {
  const noTools = { error: { status: 400, message: 'library/tiny does not support tools' } };

  test('a model with no tools plans, runs and finishes through the same gates', async () => {
    const texts = [
      block('sh', 'touch early'),
      `${block('plan', '1. Look\n2. Mend')}\n${block('bash', 'exit 3')}`,
      `${block('tasks', '1 done\n2: skipped - not needed')}\n${block('finish', 'Mended.\ncheck: `npm test`')}`,
    ];
    const { model, requests } = await scriptedModel([noTools, ...texts.map((text) => ({ text }))]);
    const session = deskSession({ model }, { output: () => ({ text: 'the output' }) });
    expect(await session.work()).toEqual({ reason: 'finished' });
    expect(session.ran).toEqual(['exit 3']);
    expect(session.all('verb.started').at(-1)!.args).toEqual({ summary: 'Mended.', verification: 'npm test' });
    expect(session.all('notice')[0]!.text).toContain('plain mode');
    const last = requests.at(-1)!;
    expect(last.tools).toBeUndefined();
    expect(last.messages.map(({ role }) => role[0]).join('')).toBe('suauau');
    expect(textOf(last)).toMatch(/no plan yet.*the output/);
  });

  test("a shell block in an adviser's reply is part of its advice", async () => {
    const text = `Run this:\n${block('sh', 'npm ci')}`;
    const session = deskSession({ model: (await scriptedModel([noTools, { text }])).model, adviceOnly: true });
    await session.work();
    expect(session.all('verb.started')).toMatchObject([{ verb: 'finish', args: { summary: text } }]);
  });

  const lines = (count: number) => Array.from({ length: count }, (_, index) => `echo ${index}`).join('\n');
  const readme = `cat > README.md <<'END'\n${block('sh', lines(30))}\nEND`;
  const shift = "python3 -c '\nprint(1<<n)\n'";
  const quoted = `echo '${block('', 'x')}\n' > notes.md`;

  test.each(['sh', ''])('code in a finish block, labelled %j, is part of the summary', (label) => {
    const summary = `Use it so:\n${block(label, 'porch --fast')}`;
    expect(read(block('finish', `${summary}\ncheck: npm test`), false).calls).toMatchObject([
      { verb: 'finish', args: { summary, verification: 'npm test' } },
    ]);
  });

  test('a prompt is answered or interrupted with a block', () => {
    expect(read(`${block('answer', 'yes')}\n${block('answer', 'C-c')}`, false).calls).toMatchObject([
      { verb: 'answer_command', args: { text: 'yes' } },
      { verb: 'answer_command', args: { keys: ['C-c'] } },
    ]);
  });

  test.each([
    ['twenty commands', block('sh', lines(20)), [lines(20)], undefined],
    ['more, on one line', block('sh', lines(21).replaceAll('\n', '; ')), [], /at most 20 commands/],
    ['over 8 KB', block('sh', `echo ${'é'.repeat(4100)}`), [], /8 KB/],
    ['a here-document with a fence in it', block('sh', readme), [readme], undefined],
    ['a shift that looks like a here-document', block('sh', 'echo $((1<<n))'), ['echo $((1<<n))'], undefined],
    ['a shift in a string of several lines', block('sh', shift), [shift], undefined],
    ['a fence in a string', block('sh', quoted), [quoted], undefined],
    ['a mistake that the shell will name', block('sh', 'echo )\nfi'), ['echo )\nfi'], undefined],
    ['a quote that is never closed', block('sh', "echo it's"), [], /End every quote/],
    ['a block that is cut off', '```sh\nrm -r build/', [], /no closing/],
    ['a second block', `${block('sh', 'a')}\n${block('sh', 'b')}`, ['a'], /first shell block/],
    ['a block that is only thought about', `<think>\n${block('sh', 'a')}\n</think>No.`, [], undefined],
    ['another language', block('python', 'print(1)'), [], undefined],
  ])('%s', (_name, text, commands, problem) => {
    expect(commandsIn(text, false)).toEqual(commands);
    expect(read(text, false).problem).toEqual(problem && expect.stringMatching(problem));
  });
});
