import { Command, CommanderError } from 'commander';
import { connect } from '../client/connect';
import { openLightSocket } from '../client/light-socket';
import { SandporchError } from '../protocol/errors';
import { VERSION } from '../protocol/version';
import { examples } from './arguments';
import { Cli } from './cli';
import { hasColour, styleFor } from './view/style';

/** Related commands, under their heading in the help. */
export type Family = [heading: string, add: (program: Command, cli: Cli) => void];

export function createParser(cli: Cli, families: readonly Family[]): Command {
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
      refuseEmptyArguments(command);
    });
  for (const [heading, add] of families) add(program.commandsGroup(heading), cli);
  addJsonFlag(program);
  refuseEmptyFlags(program);
  return program;
}

/** On each command and not only the first, since a flag of the program's would be taken out of any other's value. */
function addJsonFlag(command: Command): void {
  command.option('--json', 'print one JSON value, for programs');
  command.commands.forEach(addJsonFlag);
}

/** An empty value is nearly always a variable that was not set. Only text to type may be empty. */
function refuseEmptyFlags(command: Command): void {
  for (const option of command.options.filter(({ required, long }) => required && long !== '--text')) {
    command.on(`option:${option.name()}`, (value: string) => {
      if (!value.trim())
        throw new SandporchError('usage', `${option.long} is empty. Give it a value, or leave it out.`);
    });
  }
  command.commands.forEach(refuseEmptyFlags);
}

function refuseEmptyArguments({ registeredArguments, args }: Command): void {
  const empty = registeredArguments.find(
    ({ required, variadic }, index) => required && args.slice(index, variadic ? undefined : index + 1).join('') === '',
  );
  if (empty) throw new SandporchError('usage', `The ${empty.name()} is empty. Give one.`);
}

/** Runs this process's command line, and exits. */
export function runCommandLine(build: (cli: Cli) => Command): void {
  const line = process.argv.slice(2);
  const cli = new Cli(async (home) => (await connect(home, __dirname, process.env, openLightSocket)).client);
  void cli.runAndExit(line, () => parseAndRun(build(cli), line));
}

async function parseAndRun(program: Command, words: string[]): Promise<void> {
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
