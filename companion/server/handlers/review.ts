import { checkModelChoice } from '../../agent';
import { SandporchError } from '../../protocol/errors';
import type { Handlers } from '../../protocol/link/methods';
import type { reviewMethods } from '../../protocol/methods/review';
import { reviewAsTask } from '../../protocol/review-text';
import { reportOf } from '../../protocol/status';
import { say } from '../../session/conversation/messages';
import { unlessAborted } from '../../protocol/signals';
import type { Companion } from '../companion';
import type { Connection } from '../connection';

export function reviewHandlers({ registry }: Companion, { by }: Connection): Handlers<typeof reviewMethods> {
  return {
    async 'review.run'({ session: wanted, model, env }, { signal }) {
      const session = registry.find(wanted);
      const { options, name } = session.journal.state;
      const choice = model ?? options.reviewModel;
      if (!choice) throw new SandporchError('usage', 'Name the model that should review the work, with --model.');
      checkModelChoice(choice, env);
      const changes = await session.withWorkspace('checkpoint', (work) => work.changes(work.base, work.snapshot));
      if (changes.length === 0) throw new SandporchError('refused', `Session ${name} has no changes to review.`);
      const wasOpen = Boolean(session.ifOpen);
      await session.resume({ ...session.env, ...env });
      try {
        return await session.open.review(choice, signal);
      } finally {
        if (!wasOpen && !session.ifOpen?.isAgentWorking) await session.close('finished');
      }
    },
    async 'review.address'({ session: wanted, env }, { signal }) {
      const session = registry.find(wanted);
      await session.catchUpWithBranch();
      const { review } = reportOf(session.journal.state);
      if (!review || (review.findings.length === 0 && !review.summary))
        throw new SandporchError('refused', 'The work as it is now has no review to address.');
      const wasOpen = Boolean(session.ifOpen);
      await say(session, by, { text: reviewAsTask(review), intent: 'task', env });
      await unlessAborted(session.settled(), signal);
      if (!wasOpen && !session.ifOpen?.isAgentWorking) await session.close('finished');
      return reportOf(session.journal.state);
    },
  };
}
