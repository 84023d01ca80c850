import type { Command } from 'commander';
import { SandporchError } from '../protocol/errors';
import { LIMITS } from '../protocol/limits';
import type { Params, Result } from '../protocol/link/methods';
import type { Methods } from '../protocol/methods';
import type { CommandResult } from '../protocol/shapes';
import { examples, positiveNumber, sessionCommand } from './arguments';
import type { Cli } from './cli';
import { textOrInput } from './input';
import { hasPipedInput } from './piped-input';

/** As the `timeout` program has it. */
const TIMED_OUT = 124;

interface ExecFlags {
  timeout?: number;
  stdin: boolean;
}

export function addExecCommand(program: Command, cli: Cli): void {
  sessionCommand(program, 'exec')
    .summary('run a command in the sandbox')
    .description(
      "Runs a command in a fresh shell in the session's pane, and exits with its status, or 124 after a time-out. " +
        'With --json it exits 0 whenever the command was run. It gets what is piped in, or else what is typed in the pane.',
    )
    .usage('[options] <session> -- <command...>')
    .argument('<command...>', 'a shell script, a program and its arguments, or - to read standard input')
    .option('--timeout <seconds>', `the default is ${LIMITS.commandDefaultSeconds}`, positiveNumber)
    .option('-n, --no-stdin', 'leave standard input unread, as in a loop that reads from it')
    .addHelpText('after', examples('exec fix -- npm test', "exec fix -- 'make 2>&1 | tail'", 'exec fix - < script.sh'))
    .action((session: string, words: string[], flags: ExecFlags) => exec(cli, session, words, flags));
}

/** A person at the terminal sees the call's progress, and is asked about the hosts that it wants. */
export async function callVerb(cli: Cli, call: Params<Methods, 'verb.call'>): Promise<Result<Methods, 'verb.call'>> {
  const request = (): Promise<Result<Methods, 'verb.call'>> => cli.request('verb.call', call);
  if (!cli.out.interactive) return request();
  const { withProgress } = await import('./progress');
  return withProgress(cli, call.session, false, request);
}

async function exec(cli: Cli, session: string, words: string[], { timeout, stdin }: ExecFlags): Promise<void> {
  if (timeout !== undefined && timeout > LIMITS.commandMaxSeconds) {
    const way = 'Start a longer command in the background, with & at its end.';
    throw new SandporchError('usage', `--timeout is at most ${LIMITS.commandMaxSeconds} seconds. ${way}`);
  }
  const command = await textOrInput(commandLine(words));
  const client = await cli.client();
  const input = stdin && commandLine(words) !== '-' && (await hasPipedInput()) ? client.openChannel() : undefined;
  // The command need not read it all.
  if (input) process.stdin.pipe(input.on('error', () => undefined));
  const args = { command, timeout_s: timeout };
  const { result } = await callVerb(cli, { session, verb: 'run', args, channel: input?.id });
  if (cli.out.json) return cli.out.result(result);
  const { exitCode, output, timedOut } = result as CommandResult;
  process.exitCode = exitCode ?? TIMED_OUT;
  cli.out.data(output);
  if (typeof result.network === 'string') cli.out.note(result.network, 'warning');
  if (timedOut) {
    const seconds = timeout ?? LIMITS.commandDefaultSeconds;
    cli.out.note(`The command was ended after ${seconds} s. Give it longer with --timeout.`, 'warning');
  }
}

/** One word is a shell script. Several are a program and its arguments, each of which must stay one word. */
export function commandLine(words: readonly string[]): string {
  if (words.length === 1) return words.join('');
  return words.map((word) => (/^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`)).join(' ');
}
