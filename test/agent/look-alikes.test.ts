// Servers that only resemble OpenAI's: how they cut up calls, and what reasoning they want back.
import { json } from 'node:stream/consumers';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { CallAssembler } from '../../companion/agent/models/apis/chat/calls';
import { quirksOf } from '../../companion/agent/models/apis/chat/quirks';
import type { ModelChoice } from '../../companion/protocol/shapes';
import { serve, type Reply } from '../support/model';
import { startService } from './services';
import { deskSession, FINISH, PLAN, run } from './support';

const TOOLS = ['run', 'read_file', 'list_dir'];

function assemble(fragments: object[]) {
  const assembler = new CallAssembler(TOOLS);
  for (const fragment of fragments) assembler.add(fragment as any);
  return assembler.whole().map(({ name, args }) => [name, args]);
}

const part = (index: unknown, id: unknown, name: unknown, args: unknown) => ({
  index,
  id,
  function: { name, arguments: args },
});
const _ = undefined;

describe('calls', () => {
  test('are put together however they are cut, numbered and named', () => {
    const value = fc.oneof(
      fc.string({ unit: fc.constantFrom(...'a {}"\\[],:é') }),
      fc.constant({ inner: { deep: [{ a: 1 }] } }),
    );
    const call = fc.record({ name: fc.constantFrom(...TOOLS), value, cuts: fc.array(fc.nat(40), { maxLength: 5 }) });
    const style = fc.record({
      index: fc.constantFrom('right', 'from 1', 'none', 'zero', 'on the first', 'counts fragments'),
      id: fc.constantFrom('first', 'every', 'none', 'empty', 'shared', 'fresh', 'last'),
      name: fc.constantFrom('first', 'every', 'last'),
      hasHeader: fc.boolean(),
    });
    const property = fc.property(
      fc.array(call, { minLength: 1, maxLength: 4 }),
      style,
      (calls, { index, id, name, hasHeader }) => {
        // Nothing tells such fragments from calls of their own.
        fc.pre(id !== 'fresh' || !['counts fragments', 'on the first'].includes(index));
        const expected = calls.map((one, at) => [one.name, JSON.stringify({ at, value: one.value })] as const);
        let count = 0;
        const fragments = expected.flatMap(([verb, args], at) => {
          const ends = [
            ...new Set([...calls[at]!.cuts.filter((cut) => cut > 0 && cut < args.length), args.length]),
          ].sort((a, b) => a - b);
          const pieces = [...(hasHeader ? [''] : []), ...ends.map((end, n) => args.slice(ends[n - 1] ?? 0, end))];
          return pieces.map((piece, n) => {
            const when: Record<string, boolean> = { first: n === 0, every: true, last: n === pieces.length - 1 };
            const indexes = {
              right: at,
              'from 1': at + 1,
              none: null,
              zero: 0,
              'on the first': n === 0 ? at : _,
              'counts fragments': count++,
            };
            const ids: Record<string, string> = { empty: '', shared: 'call', fresh: `call${count}` };
            return part(indexes[index], when[id] ? `call${at}` : ids[id], when[name] ? verb : '', piece);
          });
        });
        expect(assemble(fragments)).toEqual(expected);
      },
    );
    fc.assert(property, { seed: 17, numRuns: 2000 });
  });

  test.each<[string, object[], string[][]]>([
    [
      'interleaved by index',
      [part(0, 'a', 'run', '{"a"'), part(1, 'b', 'run', '{"b"'), part(0, _, _, ':1}'), part(1, _, _, ':2}')],
      [
        ['run', '{"a":1}'],
        ['run', '{"b":2}'],
      ],
    ],
    [
      'interleaved by id',
      [
        part(_, 'a', 'run', ''),
        part(_, 'b', 'run', ''),
        part(_, 'b', _, '{"b"'),
        part(_, 'a', _, '{"a":1}'),
        part(_, 'b', _, ':2}'),
      ],
      [
        ['run', '{"a":1}'],
        ['run', '{"b":2}'],
      ],
    ],
    [
      'out of order',
      [part(1, 'b', 'run', '{"b":2}'), part(0, 'a', 'run', '{"a":1}')],
      [
        ['run', '{"a":1}'],
        ['run', '{"b":2}'],
      ],
    ],
    [
      'a name after its arguments',
      [part(_, _, _, '{"a":1}'), part(_, _, 'run', _), part(_, _, _, '{"b":2}'), part(_, _, 'list_dir', _)],
      [
        ['run', '{"a":1}'],
        ['list_dir', '{"b":2}'],
      ],
    ],
    ['a name in pieces', [part(0, 'a', 'read', ''), part(0, _, '_file', '{}')], [['read_file', '{}']]],
    [
      'a call with no arguments before another',
      [part(0, _, 'list_dir', ''), part(0, _, 'run', '{"a":1}')],
      [
        ['list_dir', ''],
        ['run', '{"a":1}'],
      ],
    ],
    [
      'the same name, first with no arguments',
      [part(0, 'a', 'list_dir', ''), part(1, 'b', 'list_dir', '{"a":1}')],
      [
        ['list_dir', ''],
        ['list_dir', '{"a":1}'],
      ],
    ],
    [
      'the same call twice',
      [part(0, 'a', 'run', '{"a":1}'), part(0, 'b', 'run', '{"a":1}')],
      [
        ['run', '{"a":1}'],
        ['run', '{"a":1}'],
      ],
    ],
    [
      'arguments as an object',
      [part(_, _, 'run', { a: 1 }), part(_, _, 'run', { b: 2 })],
      [
        ['run', '{"a":1}'],
        ['run', '{"b":2}'],
      ],
    ],
    [
      'empty arguments first',
      [part(0, 'a', 'run', '{}'), part(0, _, _, '{"a"'), part(0, _, _, ':1}')],
      [['run', '{"a":1}']],
    ],
    ['empty arguments last', [part(0, 'a', 'run', '{"a":1}'), part(0, _, _, '{}')], [['run', '{"a":1}']]],
    ['the name again at the end', [part(0, 'a', 'run', '{"a":1}'), part(0, 'a', 'run', '')], [['run', '{"a":1}']]],
    [
      'all of it again at the end',
      [part(0, 'a', 'run', '{"a"'), part(0, _, _, ':1}'), part(0, 'a', 'run', '{"a": 1}')],
      [['run', '{"a": 1}']],
    ],
    [
      'all so far, each time',
      [part(0, 'a', 'run', '{"a'), part(0, _, _, '{"a":"x'), part(0, _, _, '{"a":"xy"}')],
      [['run', '{"a":"xy"}']],
    ],
    [
      'a call that was cut off, which swallows no other',
      [part(0, 'a', 'run', '{"a":"rm '), part(1, 'b', 'run', '{"b":2}')],
      [
        ['run', '{"a":"rm '],
        ['run', '{"b":2}'],
      ],
    ],
    ['an empty fragment', [part(0, 'a', 'run', '{}'), part(1, '', '', '')], [['run', '{}']]],
  ])('%s', (_title, fragments, calls) => expect(assemble(fragments)).toEqual(calls));
});

/** A server whose every reply begins with `deltas`, and whose first call has the fields of `onCall`. */
async function reasoningServer(replies: Reply[], deltas: (step: number) => object[], onCall: object = {}) {
  const requests: any[] = [];
  const address = await serve(async (request, response) => {
    const step = requests.push(await json(request));
    const { calls = [], text } = replies[step - 1]!;
    const tool_calls = calls.map(([name, args], index) =>
      part(index, `call_${step}_${index}`, name, JSON.stringify(args)),
    );
    Object.assign(tool_calls[0] ?? {}, onCall);
    const chunks = [...deltas(step), { content: text, tool_calls }].map((delta) =>
      JSON.stringify({ choices: [{ delta }] }),
    );
    response.end([...chunks, '[DONE]'].map((data) => `data: ${data}\n\n`).join(''));
  });
  const model: ModelChoice = { id: 'openai/thinker', baseUrl: `${address}/v1` };
  const repliesIn = (step = -1) => requests.at(step).messages.filter(({ role }: any) => role === 'assistant');
  return { model, requests, repliesIn };
}

describe('reasoning', () => {
  const details = (...blocks: object[]) => ({ reasoning_details: blocks });
  const text = (words: string, more = {}) => ({ type: 'reasoning.text', text: words, ...more });
  const sealed = (data: string) => ({ type: 'reasoning.encrypted', data, index: 0 });
  const summary = (words: string) => ({ type: 'reasoning.summary', summary: words, index: 0 });
  const thinking = (words: string) => ({ type: 'thinking', thinking: [{ type: 'text', text: words }] });

  test.each<[object[], object]>([
    [
      [{ reasoning_content: 'ha' }, { reasoning_content: null }, { reasoning_content: 'ha' }],
      { reasoning_content: 'haha' },
    ],
    [[{ reasoning: 'a' }, { reasoning: 'b' }], { reasoning: 'ab' }],
    [[{ reasoning_content: '' }], { reasoning_content: '' }],
    [
      [{ reasoning_text: 'a', reasoning_opaque: 'o' }, { reasoning_opaque: 'o' }],
      { reasoning_text: 'a', reasoning_opaque: 'o' },
    ],
    [
      [
        details(text('a', { signature: null })),
        details(text('b')),
        details(text('', { signature: 's' })),
        details(text('c')),
      ],
      details(text('ab', { signature: 's' }), text('c')),
    ],
    [
      [details(text('a', { index: 0 }), text('x', { index: 1 })), details(text('b', { index: 0 }))],
      details(text('ab', { index: 0 }), text('x', { index: 1 })),
    ],
    [
      [
        details(summary('a')),
        details(summary('b')),
        details(sealed('1')),
        details(sealed('1'), sealed('2')),
        details(),
      ],
      details(summary('ab'), sealed('1'), sealed('2')),
    ],
    [
      [
        { thinking_blocks: [{ type: 'thinking', thinking: 'a' }] },
        { thinking_blocks: [{ type: 'thinking', thinking: '', signature: 's' }] },
      ],
      { thinking_blocks: [{ type: 'thinking', thinking: 'a', signature: 's' }] },
    ],
    [
      [{ extra_content: { google: { thought: true } } }, { extra_content: { google: { thought_signature: 's' } } }],
      { extra_content: { google: { thought: true, thought_signature: 's' } } },
    ],
    [[{ role: 'assistant', annotations: [], audio: null }], {}],
  ])('%j comes back as %j, with calls or without, and in a later run', async (deltas, fields) => {
    const { model, repliesIn } = await reasoningServer([PLAN, { text: 'Hm.' }, FINISH, FINISH], () => deltas);
    const session = deskSession({ model });
    await session.work();
    session.say('Once more.');
    expect(await session.work()).toEqual({ reason: 'finished' });
    expect(repliesIn().map(({ role, content, tool_calls, ...rest }: any) => rest)).toEqual([fields, fields, fields]);
  });

  test("Mistral's thinking goes back in the content, and is not shown", async () => {
    const { model, repliesIn } = await reasoningServer([{ ...PLAN, text: 'So.' }, FINISH], () => [
      { content: [thinking('a')] },
      { content: [thinking('b')] },
    ]);
    const session = deskSession({ model });
    await session.work();
    expect(repliesIn()[0].content).toEqual([thinking('ab'), { type: 'text', text: 'So.' }]);
    expect(session.shown.map(({ text }) => text)).toEqual(['So.']);
  });

  test('a signature stays on its call, and an id that holds one stays as it is', async () => {
    const onCall = {
      extra_content: { google: { thought_signature: 's' } },
      id: `call__thought__${'c2ln+/'.repeat(20)}`,
    };
    const both = { calls: [...PLAN.calls!, ...run('a').calls!] };
    const { model, requests } = await reasoningServer([both, FINISH], () => [], onCall);
    await deskSession({ model }).work();
    const [reply, ...results] = requests[1].messages.slice(2);
    expect(reply.tool_calls.map(({ id, extra_content }: any) => ({ id, extra_content }))).toEqual([
      onCall,
      { id: 'call_1_1' },
    ]);
    expect(results.map(({ tool_call_id }: any) => tool_call_id)).toEqual([onCall.id, 'call_1_1']);
  });

  test("another model gets none of it, and one that sends reasoning_content gets the field on the other's replies too", async () => {
    const first = await reasoningServer([PLAN], () => [details(sealed('1'))]);
    const second = await reasoningServer([run('a'), FINISH], () => [{ reasoning_content: 'mine' }]);
    const session = deskSession({ model: first.model, maxSteps: 1 });
    await session.work();
    session.emit({ kind: 'model.changed', role: 'task', model: { ...second.model, id: 'openai/other' } });
    await session.work();
    await session.work();
    expect(second.repliesIn().map((one: any) => [one.reasoning_details, one.reasoning_content])).toEqual([
      [_, ''],
      [_, 'mine'],
    ]);
  });

  test('reasoning that alone would fill the context is left out, rather than the work stopped', async () => {
    const { model, repliesIn } = await reasoningServer([PLAN, FINISH], () => [{ reasoning: 'hm '.repeat(20_000) }]);
    expect(await deskSession({ model: { ...model, contextTokens: 8000 } }).work()).toEqual({ reason: 'finished' });
    expect(repliesIn()[0].reasoning).toBeUndefined();
  });

  test('when a server refuses what another signed, that is said and left out, and new reasoning is still carried', async () => {
    const signed = (step: number) => [details(text('Hm.', { signature: `by-${step}` }))];
    const { model, repliesIn } = await reasoningServer([PLAN, run('a'), FINISH], signed);
    const strict = await serve(async (request, response) => {
      const body = JSON.stringify(await json(request));
      if (body.includes('by-1'))
        return void response.writeHead(400).end('{"error": "Invalid `signature` in `thinking` block"}');
      response.end(await (await fetch(`${model.baseUrl}/chat/completions`, { method: 'POST', body })).text());
    });
    const session = deskSession({ model: { ...model, baseUrl: strict } });
    expect(await session.work()).toEqual({ reason: 'finished' });
    expect(repliesIn().map((one: any) => one.reasoning_details?.[0].signature)).toEqual([_, 'by-2']);
    expect(session.all('notice')).toMatchObject([
      { level: 'warning', text: expect.stringContaining('earlier reasoning') },
    ]);
  });
});

describe('reasoning as release 0.1.0 logged it', () => {
  function resume(model: ModelChoice, data: unknown) {
    const session = deskSession({ model, maxSteps: 1 });
    const calls = [{ id: 'old', verb: 'list_dir', args: {} }];
    session.emit({ kind: 'agent.reply', text: 'Looking.', calls, reasoning: { model: model.id, data } });
    return session.work();
  }

  test('goes back to a Chat Completions server', async () => {
    const { model, repliesIn } = await reasoningServer([PLAN], () => []);
    await resume(model, { content: 'Hm.', extras: [{ google: { thought_signature: 's' } }] });
    expect(repliesIn()).toMatchObject([
      { reasoning_content: 'Hm.', tool_calls: [{ extra_content: { google: { thought_signature: 's' } } }] },
    ]);
  });

  test('goes back to Anthropic', async () => {
    const { address, requests } = await startService('messages', [PLAN]);
    const block = (text: string, anthropic: object) => ({ type: 'reasoning', text, providerOptions: { anthropic } });
    await resume({ id: 'anthropic/claude-sonnet-4-5', baseUrl: address }, [
      block('Hm.', { signature: 's' }),
      block('', { redactedData: 'sealed' }),
    ]);
    expect(requests[0]!.body.messages[1].content).toMatchObject([
      { thinking: 'Hm.', signature: 's' },
      { data: 'sealed' },
      { text: 'Looking.' },
      { id: 'old' },
    ]);
  });

  test('is passed over by the Responses API, which now serves the same model', async () => {
    const { address, requests } = await startService('responses', []);
    const session = deskSession({ model: { id: 'openai/gpt-5', baseUrl: address, api: 'responses' }, maxSteps: 1 });
    const calls = [{ id: 'old', verb: 'list_dir', args: {} }];
    session.emit({
      kind: 'agent.reply',
      text: '',
      calls,
      reasoning: { model: 'openai/gpt-5', data: { content: 'Hm.', extras: [] } },
    });
    await session.work();
    expect(requests[0]!.body.input.slice(2).map(({ type }: any) => type)).toEqual([
      'function_call',
      'function_call_output',
    ]);
  });
});

test.each([
  ['api.mistral.ai', 'refusesStreamOptions'],
  ['api.deepseek.com', 'needsReasoningContent'],
  ['generativelanguage.googleapis.com', 'needsSignatures'],
] as const)('%s, and no host that only ends like it, %s', (host, quirk) => {
  const hosts = [host, `not${host.split('.').slice(-2).join('.')}`];
  expect(hosts.map((one) => quirksOf(one, 'gemini-3', undefined, false)[quirk])).toEqual([true, false]);
});
