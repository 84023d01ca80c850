import { EventEmitter, once } from 'node:events';
import type { ServerResponse } from 'node:http';
import { expect, test } from 'vitest';
import { requirePrograms } from '../support/engines';
import { makeProject } from '../support/folders';
import { testHome } from '../support/home';
import { serve } from '../support/model';
import { medians, record } from './support/measure';
import { SRT_PROGRAMS, srtWarm } from './support/srt';

requirePrograms('tmux', ...SRT_PROGRAMS);

/**
 * An agent whose model takes no time and waits to be told. A step lasts from the model's reply to the last byte
 * of the next request, so it holds the stream, the command, the checkpoint, the log and the new prompt.
 */
async function steppedAgent(porch: ReturnType<typeof testHome>) {
  const requests = new EventEmitter();
  const address = await serve((request, response) => request.resume().on('end', () => requests.emit('next', response)));
  const first = once(requests, 'next');
  const model = { id: 'openai/instant', baseUrl: `${address}/v1`, contextTokens: 200_000 };
  const session = await porch.start(makeProject(), { model, maxSteps: 1000 }, { task: 'Count.' });
  let [waiting] = (await first) as [ServerResponse];
  const step = async (name: string, args: unknown) => {
    const delta = { content: 'Next.', tool_calls: [{ index: 0, function: { name, arguments: JSON.stringify(args) } }] };
    const chunk = JSON.stringify({ choices: [{ delta, finish_reason: 'tool_calls' }] });
    waiting.writeHead(200, { 'content-type': 'text/event-stream' }).end(`data: ${chunk}\n\ndata: [DONE]\n\n`);
    [waiting] = await once(requests, 'next');
  };
  await step('plan_tasks', { tasks: ['Count'] });
  return {
    run: (command: string) => step('run', { command }),
    succeeded: async () => (await session.events()).filter(({ detail }) => detail?.exitCode === 0).length,
  };
}

test('a step', async () => {
  const porch = testHome();
  const [late, early, short] = [await steppedAgent(porch), await steppedAgent(porch), await steppedAgent(porch)];
  // About 800 bytes a step, which leaves the late prompt near its largest, with nothing shrunk yet.
  const print = "printf '%080d\\n' {1..10}";
  for (let step = 1; step < 490; step++) await late.run(print);
  const at = await medians({ early: () => early.run(print), late: () => late.run(print) }, { runs: 20, warmUps: 1 });
  expect(await late.succeeded()).toBe(510);
  record({
    what: 'an agent step, around step 500',
    value: at.late,
    peer: { name: 'around step 10', value: at.early },
    goal: 1.5,
  });

  const call = await medians({ ours: () => short.run('true'), srt: await srtWarm() }, { runs: 100, warmUps: 10 });
  const peer = { name: 'srt, warm library call', value: call.srt };
  record({ what: 'a whole agent step, model time aside', value: call.ours, peer, goal: 0.2 });
});
