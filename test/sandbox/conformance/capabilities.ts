import { expect, test } from 'vitest';
import type { Suite } from '.';
import { capabilitiesOf } from '../../../companion/protocol/sandboxes';
import { serve } from '../../support/model';

export function capabilities(suite: Suite) {
  test('what its row in the table says is what a command finds', async () => {
    const { rig, session } = suite;
    const address = await serve((_request, response) => response.end('host'));
    const succeeds = async (command: string) => (await session.exec(command)).exitCode === 0;
    const found = {
      isolated: !(await succeeds(`test -e ${rig.owner.env.HOME}/notes.txt`)),
      reachesHost: await succeeds(`curl -sS --noproxy '*' -m 10 ${address}`),
      // In a process table of its own, a command can list its processes, and the tests are not among them.
      ownProcesses: await succeeds('ps -eo args >/dev/null && ! ps -eo args | grep -q "vi[t]est"'),
      projectAtOwnPath: (await session.out('pwd')) === session.dir,
    };
    const row = capabilitiesOf((await session.status()).sandbox);
    expect({ ...row, reachesHost: row.networkBarrier === 'none' }).toMatchObject(found);
    const hasNamespaces = suite.isolated && !suite.sharesSystem;
    expect(row).toMatchObject({ isolated: suite.isolated, ownNetwork: hasNamespaces, projectAtOwnPath: hasNamespaces });
  });
}
