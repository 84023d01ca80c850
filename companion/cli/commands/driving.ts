import { isUtf8 } from 'node:buffer';
import type { Command } from 'commander';
import { messageOf, SandporchError } from '../../protocol/errors';
import { examples, portNumber, sessionCommand } from '../arguments';
import type { Cli } from '../cli';
import { callVerb } from '../exec';
import { textOrInput } from '../input';
import { withProgress } from '../progress';
import { collectBytes, printBytes, sendInput } from '../transfer';

export function addDrivingCommands(program: Command, cli: Cli): void {
  sessionCommand(program, 'call')
    .description("call any of the agent's verbs yourself")
    .argument('<verb>', 'such as read_file')
    .argument('[arguments]', 'a JSON object, or - to read it from standard input')
    .addHelpText('after', examples('call fix list_dir', `call fix read_file '{"path": "README.md"}'`))
    .action(async (session: string, verb: string, json = '{}') => {
      const args = parseArguments(await textOrInput(json));
      const call = { session, verb, args };
      const { result, text } =
        verb === 'finish'
          ? await withProgress(cli, session, true, () => cli.request('verb.call', call))
          : await callVerb(cli, call);
      if (verb === 'finish' && result.outcome === 'unverified') process.exitCode = 1;
      cli.out.result(result, (style) => style.plain(text).replace(/\n$/, ''));
    });

  sessionCommand(program, 'put')
    .description('write standard input to a file in the session')
    .argument('<path>', 'relative to the project')
    .addHelpText('after', examples('put fix data/big.csv < big.csv'))
    .action(async (session: string, path: string) => {
      cli.out.result(await sendInput(cli, (channel) => cli.request('file.put', { session, path, channel })));
    });

  sessionCommand(program, 'get')
    .description('print a file of the session')
    .argument('<path>', 'relative to the project')
    .addHelpText('after', examples('get fix dist/game.zip > game.zip'))
    .action(async (session: string, path: string) => {
      const request = (channel: number): Promise<unknown> => cli.request('file.get', { session, path, channel });
      if (!cli.out.json) return printBytes(cli, request);
      const bytes = await collectBytes(cli, request);
      const encoding = isUtf8(bytes) ? 'utf8' : 'base64';
      cli.out.result({ bytes: bytes.length, encoding, content: bytes.toString(encoding) });
    });

  sessionCommand(program, 'forward')
    .description("bring a port in the sandbox to this machine's loopback")
    .argument('<port>', 'the port inside', portNumber)
    .addHelpText('after', examples('forward fix 3000'))
    .action(async (session: string, port: number) => {
      const forwarded = await cli.request('network.forward', { session, port });
      cli.out.result(forwarded, () => `http://127.0.0.1:${forwarded.port}`);
    });
}

function parseArguments(json: string): unknown {
  try {
    return JSON.parse(json.replace(/^\ufeff/, ''));
  } catch (error) {
    const example = `'{"path": "README.md"}'`;
    throw new SandporchError('usage', `The arguments are not JSON (${messageOf(error)}). Write them like ${example}.`);
  }
}
