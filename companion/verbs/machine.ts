import { z } from 'zod';
import { SandporchError } from '../protocol/errors';
import { LIMITS } from '../protocol/limits';
import { capabilitiesOf } from '../protocol/sandboxes';
import type { SessionState } from '../protocol/state';
import type { Machine } from '../sandbox/vm/types';
import { defineVerb, type Verb, type VerbContext } from './verb';

const inMachine = ({ sandbox }: SessionState): boolean => capabilitiesOf(sandbox).boots;

export async function machineOf(context: VerbContext): Promise<Machine> {
  const machine = inMachine(context.state()) && (await context.machine());
  if (machine) return machine;
  throw new SandporchError(
    'refused',
    'That needs a virtual machine, which this is not. The user can start one with --sandbox vm.',
  );
}

const reboot = defineVerb({
  name: 'reboot',
  description: 'Restart the machine and wait for it. Its disk is kept, and its processes end.',
  schema: z.object({}),
  right: 'run',
  offered: inMachine,
  async handler(_args, context) {
    const [machine, guest] = [await machineOf(context), await context.guest()];
    const restarted = context.restarted();
    machine.reboot(guest);
    await restarted;
    return { result: { rebooted: true }, text: 'The machine has restarted.' };
  },
});

const requestImageChange = defineVerb({
  name: 'request_image_change',
  description:
    "Ask the user for a lasting change to the machine's image. What you install lasts only for this session.",
  schema: z.object({ reason: z.string().trim().min(1).max(LIMITS.taskChars) }),
  right: 'talk',
  offered: inMachine,
  async handler({ reason }, context) {
    const { name: session, options, imageRequests } = context.state();
    const image = (inMachine(context.state()) && options.image) || (await machineOf(context)).image;
    if (imageRequests.length >= LIMITS.imageRequests) {
      throw new SandporchError('too-large', `A session may ask for at most ${LIMITS.imageRequests} changes.`);
    }
    context.images.noteRequest(image, { session, reason });
    context.emit({ kind: 'image.requested', image, reason });
    return {
      result: { image, reason },
      text: 'The user will see the request. The image has not changed, so go on without it.',
    };
  },
});

export const machineVerbs: Verb[] = [reboot, requestImageChange];
