import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import type { Suite } from '.';
import { scriptedModel } from '../../support/model';

export function mainJob(suite: Suite) {
  test('a task ends in a verified branch', async () => {
    const { rig } = suite;
    const dir = rig.project({ 'sum.sh': 'echo $(($1 - $2))\n', 'check.sh': '[ "$(sh sum.sh 2 3)" = 5 ]\n' });
    const { model } = await scriptedModel([
      { calls: [['plan_tasks', { tasks: ['Mend the sum'] }]] },
      { calls: [['run', { command: 'sed "s/ - / + /" sum.sh >new && mv new sum.sh' }]] },
      { calls: [['update_task', { id: 1, status: 'done' }]] },
      { calls: [['finish', { summary: 'It adds now.' }]] },
    ]);
    const session = await rig.start(dir, { model, checks: ['sh check.sh'] }, { task: 'Mend the sum.' });
    const report = await session.result();
    expect(report).toMatchObject({
      outcome: 'verified',
      sandbox: rig.options.sandbox,
      files: ['sum.sh'],
      checks: [{ source: 'user', passed: true, passedBefore: false }],
    });
    expect(rig.git(dir, `show ${report.branch}:sum.sh`)).toBe('echo $(($1 + $2))');
    expect(readFileSync(join(dir, 'sum.sh'), 'utf8')).toContain('-');
  });
}
