import { z } from 'zod';
import { HostGrant } from '../options';
import { Environment, Nothing } from '../shapes';

const InProject = z.object({ dir: z.string(), env: Environment });

export const Approvals = z.object({
  /** Present if any settings were approved. `lines` is empty if the project's settings have changed since. */
  settings: z.object({ file: z.string().optional(), lines: z.array(z.string()) }).optional(),
  /** One with a `session` holds for that session alone. */
  hosts: z.array(HostGrant.extend({ session: z.string().optional(), name: z.string().optional() })),
});
export type Approvals = z.infer<typeof Approvals>;

/** What the user has allowed, and taking it back. */
export const approvalMethods = {
  'project.approve': { params: InProject.extend({ digest: z.string() }), result: Nothing },
  'project.approvals': { params: InProject, result: Approvals },
  /**
   * Takes back the project's approved settings and hosts, or `only` a part. Hosts are gone at once, in open sessions
   * too. `sessions` were started under the settings, and keep them while they are open.
   */
  'project.withdraw': {
    params: InProject.extend({
      only: z.union([z.literal('settings'), z.object({ host: z.string(), session: z.string().optional() })]).optional(),
    }),
    result: z.object({ withdrawn: z.boolean(), hosts: z.array(z.string()), sessions: z.array(z.string()) }),
  },
  /** Every session that has the key `old` in the variable `name` uses `value` from its next request, or else no key. */
  'keys.replace': {
    params: z.object({ name: z.string(), old: z.string().min(1), value: z.string().optional() }),
    result: Nothing,
  },
};
