import { z } from 'zod';
import { ManifestNotes } from '../protocol/manifest';
import { defineVerb } from './verb';

const handoff = defineVerb({
  name: 'handoff',
  description: 'Leave notes for the next session on this project, if work remains. `pull` reads the latest.',
  schema: ManifestNotes.partial().extend({ action: z.enum(['push', 'pull', 'update']).optional() }),
  // The notes outlast the session, so writing them is a change.
  right: 'run',
  needs: ['handoff'],
  bookkeeping: true,
  async handler({ action = 'push', ...notes }, context) {
    const { manifest, text } = await context.handoff({ action, notes });
    return { result: { manifest }, text };
  },
});

export const handoffVerbs = [handoff];
