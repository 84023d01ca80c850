import { z } from 'zod';
import { capabilitiesOf } from '../protocol/sandboxes';
import { defineVerb } from './verb';

const NO_PING =
  'ping, DNS look-ups and direct connections fail even for allowed hosts, because only the proxy leads out of the ' +
  'sandbox. Test with curl instead.';
const UNENFORCED =
  'This session runs on the host, so ping and programs that ignore the proxy are not held to these rules.';

const checkInternet = defineVerb({
  name: 'check_internet',
  description: 'Tell which hosts can be reached, and why a connection failed.',
  schema: z.object({ host: z.string().trim().min(1).max(2000).optional().describe('A host or URL to try') }),
  right: 'read',
  needs: ['egress'],
  async handler({ host }, context) {
    const { egress } = context;
    const rules = egress.describe();
    const { probes, recentFailures, listening } = await egress.checkReach(host, context.signal);
    const ping = capabilitiesOf(context.state().sandbox).networkBarrier === 'none' ? UNENFORCED : NO_PING;
    const lines = [
      rules,
      ...probes.map(({ detail }) => detail),
      ...(recentFailures.length > 0 ? ['Recently:', ...recentFailures] : []),
      ...(listening.length > 0 ? [`Listening on the sandbox's own localhost: ${listening.join(', ')}.`] : []),
      ping,
    ];
    return { result: { rules, probes, recentFailures, listening, ping }, text: lines.join('\n') };
  },
});

export const networkVerbs = [checkInternet];
