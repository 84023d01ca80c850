import { follow } from '../../client';
import { HOW_TO_WORK } from '../../protocol/capabilities';
import type { SessionStatus, VerbInfo } from '../../protocol/methods/session';
import type { Update } from '../../protocol/update';
import type { Cli } from '../cli';
import { AgentCalls } from './agent-calls';
import { callChat, CHAT_TOOLS } from './chat';
import type { Arguments, ToolResult } from './types';

/** What an MCP server offers. It knows nothing of MCP. */
export interface Toolbox {
  instructions: string;
  list(): Promise<VerbInfo[]>;
  /** Throws to refuse. */
  call(name: string, args: Arguments, signal: AbortSignal): Promise<ToolResult>;
  /** Lines on how a call with these arguments is getting on. */
  news(args: Arguments, signal: AbortSignal): AsyncIterable<string>;
  /** Called once the client has gone. */
  close?(): Promise<void>;
}

/** One session's verbs, under their own names. */
export function sessionToolbox(cli: Cli, { session, name, dir, room }: SessionStatus): Toolbox {
  const chat = room && room.role !== 'owner' ? CHAT_TOOLS : [];
  const calls = new AgentCalls(cli);
  return {
    instructions: `These tools work in the Sandporch session ${name}: a sandbox with a copy of ${dir}.\n${HOW_TO_WORK}`,
    list: async () => [...(await cli.request('verb.list', { session })), ...chat],
    call: async (verb, args, signal) => ({
      ...(await (chat.some((tool) => tool.name === verb)
        ? callChat(cli, session, verb, args, signal)
        : calls.call(session, verb, args, signal))),
      // The verbs for children are offered once there is one.
      changesTools: verb === 'spawn' && args.start !== undefined,
    }),
    news: (_args, signal) => newsOf(cli, session, signal),
  };
}

export async function* newsOf(cli: Cli, session: string, signal: AbortSignal): AsyncGenerator<string> {
  const { lastSeq, questions, state } = await cli.request('session.status', { session });
  if (questions[0]) yield waitingFor(questions[0].text);
  else if (state === 'held') yield 'A person has taken over the session';
  else if (state === 'verifying') yield CHECKING;
  for await (const updates of follow(await cli.client(), session, lastSeq, signal)) {
    yield* updates.flatMap((update) => lineFor(update) || []);
  }
}

const CHECKING = 'Running the checks';
const waitingFor = (question: string): string => `Waiting for the user: ${question}`;

function lineFor(update: Update): string | undefined {
  if ('live' in update) return update.live === 'output' ? update.text.trimEnd().split('\n').at(-1) : undefined;
  if (update.kind === 'question.asked') return waitingFor(update.question.text);
  if (update.kind === 'question.answered' || update.kind === 'control.returned') return 'Working';
  return update.kind === 'verification.started' ? CHECKING : undefined;
}
