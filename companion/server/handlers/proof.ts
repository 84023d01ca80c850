import { SandporchError } from '../../protocol/errors';
import type { Handlers } from '../../protocol/link/methods';
import type { proofMethods } from '../../protocol/methods/proof';
import { holds, reportOf } from '../../protocol/status';
import { proveAgain } from '../../session/prove-again';
import { deliveryCaveats } from '../../session/verification/caveats';
import type { Companion } from '../companion';
import type { Connection } from '../connection';

export function proofHandlers({ registry, verifier }: Companion, { by }: Connection): Handlers<typeof proofMethods> {
  return {
    async 'proof.verify'({ channel: id, ...request }, { signal, acceptChannel }) {
      const channel = id === undefined ? undefined : acceptChannel(id).resume();
      try {
        return await verifier.verify(request, (text) => void (channel?.writable && channel.write(`${text}\n`)), signal);
      } finally {
        channel?.end();
      }
    },
    async 'proof.repeat'({ session: wanted, env }, { signal }) {
      const session = registry.find(wanted);
      await proveAgain(session, env, signal);
      return reportOf(session.journal.state);
    },
    async 'proof.accept'({ session: wanted, verdict }) {
      const session = registry.find(wanted);
      await session.catchUpWithBranch();
      const { journal } = session;
      const { verification } = journal.state;
      if (verification?.proof?.level !== 'changed') {
        throw new SandporchError('refused', 'This session has no changed tests that wait to be accepted.');
      }
      if (!holds(verification, journal.state) || (verdict ?? verification.seq) !== verification.seq) {
        throw new SandporchError(
          'conflict',
          'The work has changed since those tests were shown. Prove it again, and look anew.',
        );
      }
      if (!verification.proof.accepted) journal.emit({ kind: 'tests.accepted', by, verdict: verification.seq });
      journal.flush();
      return reportOf(journal.state);
    },
    'proof.caveats'({ session: wanted }) {
      const session = registry.find(wanted);
      return session.withWorkspace('checkpoint', (workspace) => deliveryCaveats(session.journal, workspace));
    },
    async 'session.setChecks'({ session: wanted, ...asked }) {
      const { journal, ifOpen } = registry.find(wanted);
      if (journal.state.verifying)
        throw new SandporchError('refused', 'The checks are running. Change them once they are done.');
      const { options } = journal.state;
      const { checks = options.checks ?? [], allowFailing = options.allowFailing ?? false } = asked;
      journal.emit({ kind: 'checks.changed', by, checks, allowFailing });
      journal.flush();
      await ifOpen?.takeInChecks();
      return {};
    },
  };
}
