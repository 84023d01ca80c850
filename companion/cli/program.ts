import type { Command } from 'commander';
import type { Cli } from './cli';
import { addAgentCommands } from './commands/agents';
import { addAttemptCommands } from './commands/attempts';
import { addBatchCommand } from './commands/batch';
import { addCompletionCommands } from './commands/completion';
import { addConversationCommands } from './commands/conversation';
import { addDrivingCommands } from './commands/driving';
import { addFollowCommand } from './commands/follow';
import { addHandoffCommands } from './commands/handoff';
import { addHelpCommand } from './commands/help';
import { addImageCommands } from './commands/images';
import { addProofCommands } from './commands/proof';
import { addResultCommands } from './commands/results';
import { addReviewCommand } from './commands/review';
import { addRoomCommands } from './commands/rooms';
import { addSessionCommands } from './commands/sessions';
import { addSetupCommands } from './commands/setup';
import { addStartingCommands } from './commands/starting';
import { addTerminalCommands } from './commands/terminal';
import { addUpdateCommand } from './commands/update';
import { addExecCommand } from './exec';
import { createParser, type Family } from './parser';

const FAMILIES: Family[] = [
  ['Start work:', addStartingCommands],
  ['Start work:', addBatchCommand],
  ['Sessions:', addSessionCommands],
  ['Results:', addResultCommands],
  ['Results:', addProofCommands],
  ['Results:', addReviewCommand],
  ['Results:', addUpdateCommand],
  ['Results:', addFollowCommand],
  ['Results:', addAttemptCommands],
  ['Results:', addHandoffCommands],
  ['The agent:', addConversationCommands],
  ['Your own agent:', addAgentCommands],
  ['In the sandbox:', addExecCommand],
  ['In the sandbox:', addDrivingCommands],
  ['The shared terminal:', addTerminalCommands],
  ['Rooms:', addRoomCommands],
  ['This machine:', addImageCommands],
  ['This machine:', addSetupCommands],
  ['This machine:', addCompletionCommands],
  ['This machine:', addHelpCommand],
];

export function buildProgram(cli: Cli): Command {
  return createParser(cli, FAMILIES);
}
