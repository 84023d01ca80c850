import { z } from 'zod';
import { SandporchError } from '../protocol/errors';
import { LIMITS } from '../protocol/limits';
import { capabilitiesOf } from '../protocol/sandboxes';
import type { HeldBack } from '../protocol/shapes';
import { defineVerb } from './verb';

const Command = z.string().trim().min(1).max(100_000);

export function describeHeldBack(heldBack: HeldBack[]): string {
  if (heldBack.length === 0) return '';
  const lines = heldBack.slice(0, 50).map(({ path, reason }) => `- ${path}: ${reason}`);
  return `\nHeld back from the branch (${heldBack.length}), though still readable here:\n${lines.join('\n')}`;
}

const gitCommit = defineVerb({
  name: 'git_commit',
  description: "Commit every change to the session's branch.",
  schema: z.object({ message: z.string().trim().min(1).max(10_000) }),
  right: 'run',
  needs: ['branch'],
  bookkeeping: true,
  async handler({ message }, context) {
    const { made, head, files, heldBack } = await context.branch.commit(message);
    return {
      result: {
        commit: made ? head : null,
        files: files.map(({ path }) => path),
        heldBack: heldBack.map(({ path }) => path),
      },
      text: (made ? `Committed ${head.slice(0, 10)}.` : 'There is nothing to commit.') + describeHeldBack(heldBack),
    };
  },
});

const proposeSetup = defineVerb({
  name: 'propose_setup',
  description: 'Name an install command that the checks need. It is replayed before them and shown to the user.',
  schema: z.object({ command: Command, root: z.boolean().optional() }),
  right: 'run',
  needs: ['root'],
  bookkeeping: true,
  commandOf: ({ command }) => command,
  handler({ command, root = false }, context) {
    const { options, setupSteps, sandbox } = context.state();
    if (root && !options.allowRoot && capabilitiesOf(sandbox).root !== 'always') {
      throw new SandporchError('refused', 'This session may not use root. Ask the user to start one that allows it.');
    }
    if (root) context.root.require();
    if (setupSteps.length >= LIMITS.setupSteps) {
      throw new SandporchError('too-large', `A session has at most ${LIMITS.setupSteps} setup steps.`);
    }
    context.emit({ kind: 'setup.proposed', command, root });
    return { result: { command, root }, text: 'It will run before the checks. It has not been run here.' };
  },
});

const finish = defineVerb({
  name: 'finish',
  description:
    'End the work. Sandporch commits it and runs the checks itself, on a clean checkout. ' +
    'Give a verification command that runs the code, failed before your work and passes now, if there is one.',
  schema: z.object({
    summary: z
      .string()
      .trim()
      .min(1)
      .max(LIMITS.messageChars)
      .describe('What you did, as a commit message, or the whole answer'),
    verification: z
      .union([
        z.object({ command: z.string().max(100_000), expected: z.string().max(100_000).optional() }),
        z.string().max(100_000),
      ])
      .optional()
      .describe('`expected` is text that the output must contain'),
    artifacts: z.array(z.string().min(1)).max(100).optional().describe('Files for the user to download'),
    give_up: z.boolean().optional().describe('You cannot make the checks pass'),
  }),
  right: 'talk',
  needs: ['finish'],
  essential: true,
  commandOf: ({ verification }) => checkFrom(verification)?.command,
  handler: ({ summary, verification, artifacts = [], give_up }, context) =>
    context.finish({ summary, verification: checkFrom(verification), artifacts, givesUp: give_up }),
});

type Check = { command: string; expected?: string };

/** Models fill an optional field with an empty string when they mean to leave it out. */
function checkFrom(verification: Check | string | undefined): Check | undefined {
  const { command = '', expected } = typeof verification === 'string' ? { command: verification } : { ...verification };
  return command.trim() ? { command: command.trim(), expected: expected || undefined } : undefined;
}

export const resultVerbs = [gitCommit, proposeSetup, finish];
