import type { VNode } from 'preact';
import type { Report } from '../companion/protocol/report';
import { Remark } from './parts';
import { PressGuard, useGuardedPress } from './press-guard';
import { run, useRole, useStore } from './store';

/** The result card's switch for following the pull request. */
export function Follow({ report: { published, followEnd, model } }: { report: Report }): VNode | null {
  const isOwner = useRole() === 'owner';
  const isOn = useStore(({ state }) => state?.following === true);
  if (!isOwner || !(isOn || (published.pullRequestUrl && model))) return null;
  const isTrouble = followEnd?.reason === 'error' || followEnd?.reason === 'limit';
  if (followEnd?.reason === 'merged') return <p class="words">The pull request was merged.</p>;
  return (
    <>
      <PressGuard showing={isOn}>
        <Switch isOn={isOn} />
      </PressGuard>
      {isTrouble && <Remark tone="warning" text={followEnd.text} />}
    </>
  );
}

function Switch({ isOn }: { isOn: boolean }): VNode {
  const { onClick, ...guard } = useGuardedPress(run(isOn ? 'unfollow' : 'follow'));
  // It shows what the companion does, so it moves only once that has changed.
  const press = (event: Event): void => {
    event.preventDefault();
    onClick();
  };
  return (
    <label
      class="words"
      title="The agent's answers are proven, pushed and posted, until the pull request is merged or closed"
    >
      <input type="checkbox" role="switch" checked={isOn} onClick={press} {...guard} />
      <span>Follow: send failed checks and comments to the agent</span>
    </label>
  );
}
