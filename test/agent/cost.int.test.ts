import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { type CliHome, cliHome, finishing, PLAN, WRITE } from '../cli/support';
import { requirePrograms } from '../support/engines';
import { cleanUps, makeProject, sh } from '../support/folders';
import { type Reply, scriptedModel } from '../support/model';
import { textOf } from './support';

const costing = (cost: number, reply: Reply): Reply => ({
  ...reply,
  usage: { prompt_tokens: 100, completion_tokens: 10, cost },
});
const LOOK: Reply = { calls: [['list_dir']] };

describe('a cost limit', () => {
  requirePrograms('bwrap', 'tmux');
  const { defer, cleanUp } = cleanUps();
  let porch: CliHome;
  beforeAll(async () => void (porch = await cliHome(defer)));
  afterAll(cleanUp);

  test('stops before the request that would pass it, and resume goes on under the present settings', async () => {
    const dir = makeProject();
    const echo: Reply = { calls: [['run', { command: 'echo "colour=$COLOUR"' }]] };
    const { model, baseUrl, requests } = await scriptedModel(
      [PLAN, WRITE, echo, finishing()].map((reply) => costing(0.4, reply)),
    );
    const flags = ['--dir', dir, '--name', 'dear', '--model', model.id, '--base-url', baseUrl];
    const report = await porch.json('run', 'Write b', ...flags, '--check', 'test -f b.txt', '--max-cost', '1');
    expect(report).toMatchObject({ outcome: 'stopped', usage: { costUsd: 0.8 } });
    expect(report.reason).toMatch(/limit of \$1\.00.*resume dear --max-cost/);
    expect(sh(dir, 'git show sandporch/dear:b.txt')).toBe('two');
    expect((await porch.cli(['list'])).stdout).toMatch(/COST[^]*\$0\.80/);

    const goOn = () => porch.cli(['say', 'dear', 'Continue', '--wait']);
    expect((await goOn()).exitCode).toBe(1);
    expect(requests).toHaveLength(2);
    await porch.cli(['stop', 'dear']);
    writeFileSync(join(dir, '.sandporch.json'), '{ "env": { "COLOUR": "teal" } }');
    expect((await porch.cli(['resume', 'dear', '--max-cost', '2'])).exitCode).toBe(0);
    expect(await goOn()).toMatchObject({ exitCode: 0, stdout: expect.stringContaining('Verified') });
    expect(textOf(requests[3]!)).toContain('colour=teal');
    expect(await porch.json('stop', 'dear')).toMatchObject({ outcome: 'verified', usage: { costUsd: 1.6 } });
  });

  test('covers children, and a group of sessions, even if each reply is as long as it may be', async () => {
    let billed = 0;
    const { model, requests } = await scriptedModel((request) => {
      const tokens = Math.min(3000, (request as { max_tokens?: number }).max_tokens ?? Infinity);
      billed += tokens / 10_000;
      const isFirst = !request.messages.some(({ role }) => role === 'assistant');
      const delegates = isFirst && textOf(request).includes('Delegate it');
      const spawn = ['spawn', { objective: 'Look around', start: true }] as const;
      const reply: Reply = delegates ? { calls: [...PLAN.calls!, [...spawn], ['wait', { seconds: 1 }]] } : LOOK;
      return { ...reply, usage: { prompt_tokens: 100, completion_tokens: tokens } };
    });
    const client = await porch.client();
    const options = { model: { ...model, price: { input: 0, output: 100 } }, maxCostUsd: 20 };
    const reports = await Promise.all(
      ['Delegate it', 'Do it alone'].map(async (task) => {
        const start = { dir: makeProject(), env: porch.env, options, task, costGroup: 'pair' };
        const { session } = await client.request('session.start', start);
        await client.request('session.wait', { session, until: 'ended' });
        return client.request('session.report', { session });
      }),
    );
    expect(billed).toBeLessThanOrEqual(20);
    expect(billed).toBeGreaterThan(19);
    expect(reports[0]!.usage.costUsd! + reports[1]!.usage.costUsd!).toBeCloseTo(billed);
    expect(reports[0]!.steps + reports[1]!.steps).toBeLessThan(requests.length);
  });

  test('goes by the list price behind a gateway, and is not dropped in silence for a model with no price', async () => {
    const { baseUrl, requests } = await scriptedModel(() => LOOK);
    const run = (model: string, limit: string) =>
      porch.json('run', 'Look', '--dir', makeProject(), '--model', model, '--base-url', baseUrl, '--max-cost', limit);
    expect((await run('openai/gpt-4o', '0.001')).reason).toMatch(/limit of \$0\.001 is reached/);
    expect(requests).toHaveLength(0);
    expect((await run('openai/home-made', '5')).reason).toMatch(/price of openai\/home-made is not known/);
    expect(requests).toHaveLength(1);
  });
});
