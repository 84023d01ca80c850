import '@vscode/codicons/dist/codicon.css';
import './style.css';
import { render, type VNode } from 'preact';
import type { ToPanel } from '../companion/protocol/panel';
import { Dock } from './dock';
import { Header } from './header';
import { ResultCard } from './result';
import { Scroller } from './scroller';
import { post, receive, run, useStore } from './store';
import { LiveWords, Timeline } from './timeline';
import { Button } from './toolkit';
import { VerificationPage } from './verification';

function Panel(): VNode | null {
  const state = useStore((store) => store.state);
  const unavailable = useStore((store) => store.unavailable);
  const verification = useStore((store) => store.verification);
  if (verification) return <VerificationPage key={verification.time} {...verification} />;
  if (!state) return unavailable ? <Unavailable reason={unavailable} /> : null;
  return (
    <>
      <Header state={state} />
      <Scroller>
        <History />
      </Scroller>
      <Dock state={state} />
    </>
  );
}

function History(): VNode {
  const rows = useStore((store) => store.rows);
  const earlier = useStore((store) => store.earlier);
  const result = useStore((store) => store.state?.result);
  const split = result?.after ?? Infinity;
  const before = rows.filter(({ id }) => id <= split);
  const last = before.at(-1);
  if (result && last?.kind === 'note' && last.isResult) before.pop();
  return (
    <>
      {earlier > 0 && (
        <button type="button" class="link earlier" onClick={() => post({ type: 'earlier' })}>
          Show earlier ({earlier.toLocaleString('en')})
        </button>
      )}
      <Timeline rows={before} />
      {result && <ResultCard key={result.verdict} result={result} />}
      <Timeline rows={rows.filter(({ id }) => id > split)} />
      <LiveWords of="reply" />
      <LiveWords of="answer" />
    </>
  );
}

function Unavailable({ reason }: { reason: string }): VNode {
  return (
    <main>
      <div class="column">
        <p>{reason}</p>
        <div class="actions">
          <Button primary onClick={run('connect')}>
            Reconnect
          </Button>
        </div>
      </div>
    </main>
  );
}

/** The second click of a double click would act again, or press whatever button has taken the first one's place. */
function ignoreRepeatedClick(event: MouseEvent): void {
  const pressed = (event.target as Element).closest('vscode-button, button:not([aria-expanded]), a');
  if (event.detail < 2 || !pressed) return;
  event.preventDefault();
  event.stopImmediatePropagation();
}

addEventListener('message', ({ data, origin }: MessageEvent<ToPanel>) => {
  // A preview of a sandbox's page lives in the same window, and could post here too.
  if (origin === location.origin) receive(data);
});
addEventListener('click', ignoreRepeatedClick, { capture: true });
render(<Panel />, document.getElementById('app')!);
post({ type: 'ready' });
