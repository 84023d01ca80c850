import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { CHECKS } from '../../../companion/cli/conformance/checks';
import { type Check, Fixture, MAIN_FILES } from '../../../companion/cli/conformance/fixture';
import { cannotBe } from '../../support/accounts';
import { requireEngine } from '../../support/engines';
import { cleanUps, writeFiles } from '../../support/folders';
import { type Rig, type Session, setUp, type Target } from './rig';
import { settingOf } from './setting';

/** Both are set once the tests run. Tests that leave a session as they found it share `session`. */
export interface Suite {
  rig: Rig;
  session: Session;
}

/**
 * Runs the checks of `doctor --conformance` as tests. A backend joins with one call. `more` adds its own tests,
 * on the same engine and companion.
 */
export function conformance(name: string, target: Target, more?: (suite: Suite) => void) {
  describe(name, () => {
    const missing = target.missing || cannotBe(target.who);
    const { isolated = true, ownSystem = false, sharesSystem = false, posix = true } = target;
    const traits = { isolated, ownSystem, sharesSystem, posix };
    let fixture: Fixture;
    const suite = {} as Suite;
    const shared = cleanUps();
    requireEngine(missing);
    beforeAll(async () => {
      if (missing) return;
      const rig = (suite.rig = await setUp(target, shared.defer));
      const dir = rig.project(MAIN_FILES, shared.defer);
      writeFiles(dir, { '.env': `TOKEN=${rig.secret}` });
      suite.session = await rig.start(dir, {}, {}, shared.defer);
      fixture = await Fixture.around(settingOf(rig, target, shared.defer), suite.session.session, dir);
    });
    afterAll(shared.cleanUp);

    test('its row in the table is what this test expects of it', () => {
      const hasNamespaces = isolated && !sharesSystem;
      expect(fixture.traits).toEqual(traits);
      expect(fixture.capabilities).toMatchObject({ ownNetwork: hasNamespaces, projectAtOwnPath: hasNamespaces });
    });

    const register = (group: string, checks: Check[]) => {
      const applying = checks.filter(({ appliesTo }) => appliesTo?.(traits) ?? true);
      if (applying.length === 0) return;
      describe.skipIf(checks === CHECKS.Limits && target.skipsLimits)(group, () => {
        for (const check of applying) test(check.name, () => fixture.run(check));
      });
    };
    const { 'Clean-up': cleanUp, ...others } = CHECKS;
    for (const [group, checks] of Object.entries(others)) register(group, checks);

    // This one stays out of `doctor`, where a broken sandbox would let it end the user's own programs.
    test.runIf(isolated && posix && !sharesSystem)('the helper outlives `pkill node`', async () => {
      // Only in a sandbox is the companion's socket absent, so this can never reach the host's processes.
      await suite.session.exec(`[ ! -e ${suite.rig.home.home.socket} ] && { pkill -9 node; pkill -9 -f node; }`);
      expect(await suite.session.out('echo alive')).toBe('alive');
    });

    more?.(suite);
    // Last, since it kills the companion.
    register('Clean-up', cleanUp);
  });
}
