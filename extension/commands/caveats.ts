import type { SessionStatus } from '../../companion/protocol/methods/session';
import { confirm, whileShowing } from '../notify';
import type { Services } from '../services';
import { requireTrust } from '../trust';
import { proveAgain } from './proof';

const PROVE_AGAIN = 'Prove Again';

/** Says so if the work is not verified or the user's branch has moved. True if it may be delivered. */
export async function confirmCaveats(
  services: Services,
  status: SessionStatus,
  action: 'Apply' | 'Publish',
): Promise<boolean> {
  requireTrust();
  const { session, name } = status;
  for (;;) {
    const caveats = await whileShowing(
      'Checking the verdict',
      services.companion.request('proof.caveats', { session }),
    );
    if (caveats.length === 0) return true;
    const next = `After ${PROVE_AGAIN}, ${action} goes on by itself if the work is verified.`;
    const detail = [...caveats.map(({ message }) => message), next].join('\n\n');
    const answer = await confirm(`${action} ${name} as it is?`, detail, PROVE_AGAIN, `${action} Anyway`);
    if (answer !== PROVE_AGAIN) return answer !== undefined;
    if (!(await proveAgain(services, status))) return false;
  }
}
