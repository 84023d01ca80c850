import { headingOf } from '../../protocol/report-text';
import type { Warning } from '../../protocol/shapes';
import { reportOf } from '../../protocol/status';
import type { Workspace } from '../../workspace/types';
import type { Journal } from '../log/journal';

/** Why the work may not be what the user takes it for, before it is applied or published. */
export async function deliveryCaveats({ state }: Journal, workspace: Workspace): Promise<Warning[]> {
  const caveats: Warning[] = [];
  const report = reportOf(state);
  if (report.outcome !== 'verified') {
    const { text, detail = text } = headingOf(report);
    const why = state.verification ? detail : 'No check has been run on it.';
    caveats.push({ code: 'not-verified', message: `This work is not verified. ${why}` });
  }
  const moved = await workspace.revisions.movedBranch((await workspace.summary()).head);
  if (moved && !(report.proof && state.verification?.onto === moved.tip)) {
    const message = `Your branch ${moved.name} has moved, and the work has not been proven together with its new commits.`;
    caveats.push({ code: 'base-moved', message });
  }
  return caveats;
}
