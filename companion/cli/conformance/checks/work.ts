import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Check, Fixture } from '../fixture';

export const work: Check[] = [
  {
    name: "A scripted agent's task ends in a verified branch, with the user's files unchanged",
    async run(fixture: Fixture): Promise<void> {
      const { setting, shell } = fixture;
      const { file, broken, mended, checkFile, checkText, check } = shell.task;
      const calls = [
        { verb: 'plan_tasks', args: { tasks: ['Mend the sum'] } },
        { verb: 'run', args: { command: shell.write(file, mended) } },
        { verb: 'update_task', args: { id: 1, status: 'done' } },
        { verb: 'finish', args: { summary: 'It adds now.' } },
      ];
      const script = JSON.stringify({ version: 1, replies: calls.map((call) => ({ calls: [call] })) });
      const dir = setting.project({ [file]: `${broken}\n`, [checkFile]: `${checkText}\n`, 'script.json': script });
      const model = { id: `scripted/${join(dir, 'script.json')}` };
      const { id: session } = await fixture.open({ model, checks: [check] }, dir, 'Mend the sum.');

      const client = await fixture.client();
      await client.request('session.wait', { session, until: 'settled' });
      const { outcome, sandbox, files, checks, branch } = await client.request('session.report', { session });
      const results = checks.map(({ source, passed, passedBefore }) => ({ source, passed, passedBefore }));
      assert.deepEqual(
        { outcome, sandbox, files, results },
        {
          outcome: 'verified',
          sandbox: fixture.sandbox,
          files: [file],
          results: [{ source: 'user', passed: true, passedBefore: false }],
        },
      );
      assert.equal(setting.git(dir, 'show', `${branch}:${file}`), mended);
      assert.equal(readFileSync(join(dir, file), 'utf8'), `${broken}\n`);
    },
  },
];
