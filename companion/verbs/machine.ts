import { z } from 'zod';
import { SandporchError } from '../protocol/errors';
import { LIMITS } from '../protocol/limits';
import { capabilitiesOf } from '../protocol/sandboxes';
import type { SessionState } from '../protocol/state';
import { defineVerb } from './verb';

export const inMachine = ({ sandbox }: SessionState): boolean => capabilitiesOf(sandbox).boots;

const reboot = defineVerb({
  name: 'reboot',
  description: 'Restart the machine and wait for it. Its disk is kept, and its processes end.',
  schema: z.object({}),
  right: 'run',
  needs: ['machine'],
  offered: inMachine,
  async handler(_args, { machine }) {
    await machine.reboot();
    return { result: { rebooted: true }, text: 'The machine has restarted.' };
  },
});

const requestImageChange = defineVerb({
  name: 'request_image_change',
  description:
    "Ask the user for a lasting change to the machine's image. What you install lasts only for this session.",
  schema: z.object({ reason: z.string().trim().min(1).max(LIMITS.taskChars) }),
  right: 'talk',
  needs: ['machine'],
  offered: inMachine,
  async handler({ reason }, context) {
    if (context.state().imageRequests.length >= LIMITS.imageRequests) {
      throw new SandporchError('too-large', `A session may ask for at most ${LIMITS.imageRequests} changes.`);
    }
    const image = await context.machine.requestImageChange(reason);
    context.emit({ kind: 'image.requested', image, reason });
    return {
      result: { image, reason },
      text: 'The user will see the request. The image has not changed, so go on without it.',
    };
  },
});

export const machineVerbs = [reboot, requestImageChange];
