import { SandporchError } from '../protocol/errors';
import type { Options } from '../protocol/options';
import { destructiveReason } from './guards/destructive';
import { gitWriteAdvice } from './guards/git-writes';
import { invocationsIn } from '../system/invocations';
import { readableCommand } from '../system/powershell';
import type { Fields, Verb, VerbContext } from './verb';

/** Throws unless an agent may make this call: it needs the right, a plan and, for some commands, the user's approval. */
export async function passGates(verb: Verb, args: Fields, context: VerbContext<'user'>): Promise<void> {
  const command = verb.commandOf?.(args);
  if (verb.right !== 'run' && command === undefined) return;

  const { options, tasks, root, windows } = context.state();
  if (options.adviceOnly) {
    throw new SandporchError(
      'refused',
      'This session is for advice only. You may read, but not run or change anything.',
    );
  }
  // A plan that is made for `finish` alone would plan nothing.
  if (tasks.length === 0 && verb.right === 'run' && !verb.onlyReads?.(args)) {
    throw new SandporchError(
      'refused',
      `Nothing was done: there is no plan yet. Call plan_tasks, then ${verb.name} again.`,
    );
  }

  const readable = command && readableCommand(command, windows);
  const invocations = readable === undefined ? [] : invocationsIn(readable);
  const advice = gitWriteAdvice(invocations ?? [], root);
  if (advice) throw new SandporchError('refused', advice);

  const reason =
    reasonToAsk(readable, options.approval) ?? (options.approval === 'none' ? undefined : verb.approvalReason);
  if (reason === undefined) return;
  await context.user.requireApproval({
    topic: 'command',
    text: `${command === undefined ? 'Allow this step?' : 'Run this command?'} ${reason}`,
    subject: command ?? `${verb.name} ${JSON.stringify(args, undefined, 2)}`,
  });
}

/** Why a step that runs this command, or changes files without one, needs the user's approval. */
export function reasonToAsk(
  command: string | undefined,
  mode: Options['approval'] = 'destructive',
): string | undefined {
  if (mode === 'none') return undefined;
  const invocations = command === undefined ? [] : invocationsIn(command);
  const danger = invocations
    ? destructiveReason(invocations)
    : 'It is too involved to be checked for destructive commands.';
  return danger ?? (mode === 'all' ? 'This session asks before every command and change.' : undefined);
}
