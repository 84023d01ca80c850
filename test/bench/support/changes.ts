import { setTimeout as sleep } from 'node:timers/promises';
import type { testHome } from '../../support/home';
import { medians, record } from './measure';

type Session = Awaited<ReturnType<ReturnType<typeof testHome>['start']>>;

/** From a key that makes a running program write a file, to the event that the panel shows it by. */
export async function recordChangeToPanel(where: string, { client, session, call, exec, status }: Session) {
  await call('open_terminal', { name: 'writer', command: 'while read -r _; do date +%N >written; done' });
  let since = 0;
  const rest = async () => {
    await sleep(2500);
    since = (await status()).lastSeq;
  };
  const change = async () => {
    await client.request('terminal.keys', { session, terminal: 'writer', keys: ['Enter'] });
    for (;;) {
      const { events, lastSeq } = await client.request('session.events', { session, since, wait: true });
      if (events.some(({ kind }) => kind === 'checkpoint')) return;
      since = lastSeq;
    }
  };
  await rest();
  const ms = await medians(
    { change: { run: change, after: rest }, command: { run: () => exec('true'), after: rest } },
    { runs: 7, warmUps: 2 },
  );
  const peer = { name: 'a command there', value: ms.command };
  record({ what: `a change in a ${where} reaches the panel`, value: ms.change, peer, goal: 3 });
}
