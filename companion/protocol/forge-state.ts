import type { SessionEvent } from './events';
import type { FollowEnd, IssueLink, PullRequestLink } from './forge-shapes';

export interface ForgeState {
  issue?: IssueLink;
  pullRequest?: PullRequestLink;
  /** Present while the pull request is followed. `round` is the event of one that has not been answered yet. */
  following?: { rounds: number; maxRounds: number; round?: number };
  followEnd?: FollowEnd;
}

export function forgeChangeFrom(state: ForgeState, event: SessionEvent): ForgeState | undefined {
  const { following } = state;
  switch (event.kind) {
    case 'forge.linked':
      return { issue: event.issue ?? state.issue, pullRequest: event.pullRequest ?? state.pullRequest };
    case 'follow.started':
      return { following: { rounds: 0, ...following, maxRounds: event.maxRounds }, followEnd: undefined };
    case 'follow.round':
      return { following: following && { ...following, round: event.seq } };
    case 'follow.answered':
      return { following: following && { ...following, round: undefined, rounds: following.rounds + 1 } };
    case 'follow.ended':
      return { following: undefined, followEnd: { reason: event.reason, text: event.text } };
    // A file from elsewhere must not choose where the user's work and token go.
    case 'session.imported':
      return { issue: undefined, pullRequest: undefined, following: undefined, followEnd: undefined };
    default:
      return undefined;
  }
}
