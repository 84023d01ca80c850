import type { PermissionOption, RequestPermissionResponse } from '@agentclientprotocol/sdk';
import { messageOf } from '../../protocol/errors';
import { outdatesCalls } from '../../protocol/person-edits';
import { reasonToAsk } from '../../verbs/gates';
import type { ToolUse } from './acp-log';
import type { InstalledAgentContext } from './types';

/** Answers an agent's request as the session's approval mode says, asking the user where it would for any agent. */
export async function decidePermission(
  context: InstalledAgentContext,
  { kind, title, command }: ToolUse,
  options: PermissionOption[],
  signal: AbortSignal,
): Promise<RequestPermissionResponse> {
  let answer = 'allow';
  const seen = context.state().lastSeq;
  try {
    await context.until(({ heldBy }) => heldBy === undefined, signal);
    const { approval } = context.state().options;
    const deletes = kind === 'delete' && approval !== 'none' ? 'It deletes files.' : undefined;
    const reason = reasonToAsk(command, approval) ?? deletes;
    if (reason !== undefined) {
      const text = `${command === undefined ? 'Allow this step?' : 'Run this command?'} ${reason}`;
      await context.requireApproval({ topic: 'command', text, subject: (command ?? title).slice(0, 100_000) }, signal);
    }
    // The agent hears what was changed at the start of its next turn.
    if (context.events().slice(seen).some(outdatesCalls)) answer = 'reject';
  } catch (error) {
    answer = 'reject';
    if (!signal.aborted) context.emit({ kind: 'notice', level: 'warning', text: messageOf(error) });
  }
  const pick = (span: string): PermissionOption | undefined => options.find((one) => one.kind === `${answer}_${span}`);
  const option = pick('once') ?? pick('always');
  return { outcome: option ? { outcome: 'selected', optionId: option.optionId } : { outcome: 'cancelled' } };
}
