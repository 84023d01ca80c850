import { Command, CommanderError } from 'commander';
import { SandporchError } from '../protocol/errors';
import { VERSION } from '../protocol/version';
import { examples } from './arguments';
import type { Cli } from './cli';
import { addAgentCommands } from './commands/agents';
import { addAttemptCommands } from './commands/attempts';
import { addBatchCommand } from './commands/batch';
import { addCompletionCommands } from './commands/completion';
import { addConversationCommands } from './commands/conversation';
import { addDrivingCommands } from './commands/driving';
import { addHandoffCommands } from './commands/handoff';
import { addImageCommands } from './commands/images';
import { addProofCommands } from './commands/proof';
import { addResultCommands } from './commands/results';
import { addRoomCommands } from './commands/rooms';
import { addSessionCommands } from './commands/sessions';
import { addSetupCommands } from './commands/setup';
import { addStartingCommands } from './commands/starting';
import { addTerminalCommands } from './commands/terminal';
import { hasColour, styleFor } from './view/style';

/** Each family of commands, under its heading in the help. */
const FAMILIES: [heading: string, add: (program: Command, cli: Cli) => void][] = [
  ['Start work:', addStartingCommands],
  ['Start work:', addBatchCommand],
  ['Sessions:', addSessionCommands],
  ['Results:', addResultCommands],
  ['Results:', addProofCommands],
  ['Results:', addAttemptCommands],
  ['Results:', addHandoffCommands],
  ['The agent:', addConversationCommands],
  ['Your own agent:', addAgentCommands],
  ['In the sandbox:', addDrivingCommands],
  ['The shared terminal:', addTerminalCommands],
  ['Rooms:', addRoomCommands],
  ['This machine:', addImageCommands],
  ['This machine:', addSetupCommands],
  ['This machine:', addCompletionCommands],
];

export function buildProgram(cli: Cli): Command {
  const program = new Command('sandporch')
    .description('Hand a task to an AI agent in a sandbox, and get back a git branch that was checked.')
    .version(VERSION, '-V, --version', 'print the version')
    .helpOption('-h, --help', 'print this help')
    .enablePositionalOptions()
    .exitOverride()
    .configureHelp({
      subcommandTerm: (command) => command.name(),
      styleTitle: (title) => styleFor(1).strong(title),
      styleSubcommandTerm: (term) => styleFor(1).accent(term),
      styleOptionTerm: (term) => styleFor(1).accent(term),
    })
    .configureOutput({
      writeOut: (text) => cli.out.stdout.write(text),
      writeErr: (text) => cli.out.json || cli.out.stderr.write(text),
      outputError: () => undefined,
      getOutHasColors: () => hasColour(1),
      getErrHasColors: () => hasColour(2),
    })
    .addHelpText(
      'after',
      examples('run "Make the failing test pass" --check "npm test"', 'diff make-the', 'apply make-the', 'help run'),
    )
    .hook('preAction', (_program, command) => {
      cli.out.json = command.optsWithGlobals<{ json?: boolean }>().json ?? false;
    });
  for (const [heading, add] of FAMILIES) add(program.commandsGroup(heading), cli);
  addJsonFlag(program);
  return program.helpCommand('help [command]', 'print the help of a command');
}

/** On each command and not only the first, since a flag of the program's would be taken out of any other's value. */
function addJsonFlag(command: Command): void {
  command.option('--json', 'print one JSON value, for programs');
  command.commands.forEach(addJsonFlag);
}

export async function runProgram(cli: Cli, words: string[]): Promise<void> {
  const program = buildProgram(cli);
  try {
    await program.parseAsync(words, { from: 'user' });
  } catch (error) {
    if (!(error instanceof CommanderError)) throw error;
    if (error.exitCode !== 0) throw new SandporchError('usage', explainMisuse(error, program));
  }
}

function explainMisuse(error: CommanderError, program: Command): string {
  const command = program.commands.find((candidate) => candidate.name() === program.args[0]);
  const help = `See "sandporch ${command ? `${command.name()} ` : ''}--help".`;
  if (error.code === 'commander.help') return `Name a command. ${help}`;
  const problem = error.message.replace(/^error: /, '').replace(/\n\((Did you mean .*)\)$/, '. $1');
  const sentence = problem.charAt(0).toUpperCase() + problem.slice(1) + (/[.?]$/.test(problem) ? '' : '.');
  const needsDashes = command?.name() === 'exec' && error.code === 'commander.unknownOption';
  return `${sentence} ${needsDashes ? 'Put -- before the command. ' : ''}${help}`;
}
