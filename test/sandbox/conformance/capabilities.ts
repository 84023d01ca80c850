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
      ownNetwork: !(await succeeds(`curl -sS --noproxy '*' -m 10 ${address}`)),
      ownProcesses: !/vitest/.test(await session.out('ps -eo args')),
      projectAtOwnPath: (await session.out('pwd')) === session.dir,
    };
    expect(capabilitiesOf((await session.status()).sandbox)).toMatchObject(found);
    expect(found).toMatchObject({ isolated: suite.isolated, projectAtOwnPath: suite.isolated });
  });
}
