import '@vscode/codicons/dist/codicon.css';
import '../style.css';
import './style.css';
import { render, type VNode } from 'preact';
import type { ToGrid } from '../../companion/protocol/attempts-panel';
import { groupLook, isUnderWay } from '../../companion/protocol/attempts-text';
import type { GroupStatus } from '../../companion/protocol/methods/attempts';
import { Icon } from '../icon';
import { PressGuard } from '../press-guard';
import { Button } from '../toolkit';
import { AttemptCard } from './card';
import { post } from './editor';
import { Grid } from './grid';

function Page({ group }: { group: GroupStatus }): VNode {
  const { task, state, why, notices, attempts, grid } = group;
  const look = groupLook(group);
  return (
    <main tabIndex={0} aria-label="Attempts">
      <div class="column">
        <h1 aria-live="polite">
          <Icon icon={look.icon} tone={look.tone} /> {look.label}
        </h1>
        <p class="caption clamped">{task}</p>
        {[why, ...notices].map((text) => text && <p key={text}>{text}</p>)}
        <PressGuard showing={state}>
          <div class="actions">
            {isUnderWay(group) && <Button onClick={() => post({ type: 'stop' })}>Stop All</Button>}
            {(state === 'interrupted' || state === 'cancelled') && (
              <Button primary onClick={() => post({ type: 'resume' })}>
                Go On
              </Button>
            )}
          </div>
          <div class="attempts">
            {attempts.map((_, at) => (
              <AttemptCard key={at} group={group} at={at} />
            ))}
          </div>
        </PressGuard>
        {grid.length > 0 && <Grid group={group} />}
      </div>
    </main>
  );
}

window.addEventListener('message', ({ data: { group } }: MessageEvent<ToGrid>) => {
  const gone = <p class="column">These attempts were removed, or Sandporch is not running.</p>;
  render(group ? <Page group={group} /> : gone, document.getElementById('app')!);
});
post({ type: 'ready' });
