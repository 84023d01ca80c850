import { approvalMethods } from './approvals';
import { attemptMethods } from './attempts';
import { companionMethods } from './companion';
import { forgeMethods } from './forge';
import { handoffMethods } from './handoff';
import { machineMethods } from './machine';
import { proofMethods } from './proof';
import { reviewMethods } from './review';
import { roomMethods } from './room';
import { conversationMethods, sessionMethods } from './session';
import { terminalMethods } from './terminal';
import { workMethods } from './work';

/** Everything that a client may call on the companion. */
export const methods = {
  ...companionMethods,
  ...approvalMethods,
  ...sessionMethods,
  ...conversationMethods,
  ...workMethods,
  ...forgeMethods,
  ...proofMethods,
  ...reviewMethods,
  ...attemptMethods,
  ...handoffMethods,
  ...terminalMethods,
  ...machineMethods,
  ...roomMethods,
};
export type Methods = typeof methods;
