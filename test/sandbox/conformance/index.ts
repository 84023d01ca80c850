import { afterAll, beforeAll, describe } from 'vitest';
import { cannotBe } from '../../support/accounts';
import { requireEngine } from '../../support/engines';
import { cleanUps, writeFiles } from '../../support/folders';
import { capabilities } from './capabilities';
import { cleanUp } from './clean-up';
import { commands } from './commands';
import { containment } from './containment';
import { egress } from './egress';
import { files } from './files';
import { limits } from './limits';
import { mainJob } from './main-job';
import { type Rig, type Session, setUp, type Target } from './rig';
import { terminals } from './terminals';

/** Both are set once the tests run. Tests that leave a session as they found it share `session`. */
export interface Suite {
  rig: Rig;
  session: Session;
  isolated: boolean;
  ownSystem?: boolean;
  sharesSystem?: boolean;
}

/**
 * What every backend has to do, tested through the protocol. A backend joins with one call. `more` adds its own tests,
 * on the same engine and companion.
 */
export function conformance(name: string, target: Target, more?: (suite: Suite) => void) {
  describe(name, () => {
    const missing = target.missing || cannotBe(target.who);
    const { isolated = true, ownSystem, sharesSystem } = target;
    const suite = { isolated, ownSystem, sharesSystem } as Suite;
    const shared = cleanUps();
    requireEngine(missing);
    beforeAll(async () => {
      if (missing) return;
      const rig = (suite.rig = await setUp(target, shared.defer));
      const dir = rig.project({ 'a.txt': 'one\n', '.gitignore': '.env\n' }, shared.defer);
      writeFiles(dir, { '.env': `TOKEN=${rig.secret}` });
      suite.session = await rig.start(dir, {}, {}, shared.defer);
    });
    afterAll(shared.cleanUp);

    describe('capabilities', () => capabilities(suite));
    describe('commands', () => commands(suite));
    describe('files', () => files(suite));
    describe('terminals', () => terminals(suite));
    if (suite.isolated) describe('containment', () => containment(suite));
    if (suite.isolated) describe.skipIf(target.skipsLimits)('limits', () => limits(suite, target.enforces ?? []));
    describe('egress', () => egress(suite));
    describe('the main job', () => mainJob(suite));
    more?.(suite);
    // Last, since it kills the companion.
    describe('clean-up', () => cleanUp(suite));
  });
}
