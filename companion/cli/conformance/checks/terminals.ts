import assert from 'node:assert/strict';
import type { Check, Fixture } from '../fixture';

const WAIT_SECONDS = 60;

async function type(fixture: Fixture, text: string | undefined, key: string): Promise<void> {
  await (await fixture.client()).request('terminal.keys', { session: fixture.main.id, text, keys: [key] });
}

async function waitFor(fixture: Fixture, pattern: string): Promise<void> {
  const watch = { session: fixture.main.id, pattern, timeoutSeconds: WAIT_SECONDS };
  const { reason } = await (await fixture.client()).request('terminal.watch', watch);
  assert.equal(reason, 'match', `The terminal did not show ${pattern}.`);
}

export const terminals: Check[] = [
  {
    name: "A person answers a command's prompt",
    async run(fixture: Fixture): Promise<void> {
      const answered = waitFor(fixture, 'Name 42\\?').then(() => type(fixture, 'porch', 'Enter'));
      const [{ output }] = await Promise.all([fixture.main.exec(fixture.shell.ask), answered]);
      assert.match(output, /Hello, porch/);
    },
  },
  {
    name: 'Ctrl-C ends a command',
    async run(fixture: Fixture): Promise<void> {
      const interrupted = waitFor(fixture, 'waiting 42').then(() => type(fixture, undefined, 'C-c'));
      const [{ exitCode }] = await Promise.all([fixture.main.exec(fixture.shell.wait), interrupted]);
      if (fixture.traits.posix) assert.equal(exitCode, 130);
      else assert(exitCode, `The command ended with exit status ${exitCode}.`);
    },
  },
  {
    name: "The people's shell is in the same sandbox",
    async run(fixture: Fixture): Promise<void> {
      const { main, shell, traits } = fixture;
      const path = traits.isolated ? '~/between' : 'between';
      // The command that writes it is shown too, so it must not hold the text.
      await main.call('write_file', { path: 'source', content: 'shared-49\n' });
      await main.out(`${shell.read('source')} >${path}`);
      await type(fixture, shell.read(path), 'Enter');
      await waitFor(fixture, 'shared-49');
    },
  },
];
