import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { Argument, type Command } from 'commander';
import { callerEnvironment } from '../../client';
import { messageOf, SandporchError } from '../../protocol/errors';
import { isLocalRelay, parseInvitation } from '../../protocol/invitation';
import type { Roster } from '../../protocol/methods/room';
import type { Relay, RelayOptions } from '../../protocol/room';
import { examples, portNumber, positiveNumber, sessionCommand, wholeNumber } from '../arguments';
import type { Cli } from '../cli';
import { textOrInput } from '../input';
import { catchInterrupts } from '../interrupts';
import { askHidden } from '../prompts';
import { addModelFlags, modelChoice, type ModelFlags } from '../session-flags';
import type { Style } from '../view/style';
import { oneLine, table } from '../view/text';

interface ShareFlags {
  relay?: string;
  host?: string;
  port?: number;
  expires?: number;
  password?: string | boolean;
}

interface JoinFlags extends ModelFlags {
  as: string;
  password?: string | true;
  agent?: boolean;
  model?: string;
}

const PASSWORD_HELP = 'with no text it is asked for, or read from standard input';

export function addRoomCommands(program: Command, cli: Cli): void {
  sessionCommand(program, 'share')
    .description("open the session's room, and print an invitation to it")
    .option('--relay <url>', 'ws:// or wss:// (default: $SANDPORCH_RELAY, or else one of its own)')
    .option('--host <address>', 'where its own relay listens (default: loopback)')
    .option('--port <number>', 'and on which port', portNumber)
    .option('--expires <seconds>', 'how long the invitation can be used (default: a day)', positiveNumber)
    .option('--password [text]', `members need it too; ${PASSWORD_HELP}`)
    .option('--no-password', "remove the room's password")
    .addHelpText('after', examples('share fix --relay wss://relay.example.com', 'share fix --host 0.0.0.0 --password'))
    .action((session: string, flags: ShareFlags) => share(cli, session, flags));

  addModelFlags(program.command('join'))
    .description('make a shared session one of yours; "remove" leaves it')
    .argument('<invite>', 'or - to read it from standard input')
    .requiredOption('--as <member>', 'your name in the room')
    .option('--password [text]', PASSWORD_HELP)
    .option('--agent', "this member is a program, with an agent's gates")
    .option('--model <provider/name>', 'this member is an agent on a model and key of yours')
    .addHelpText('after', examples('join "$INVITE" --as reviewer', 'join "$INVITE" --as helper --model ollama/qwen3'))
    .action((invite: string, flags: JoinFlags) => joinRoom(cli, invite, flags));

  sessionCommand(program, 'roster')
    .description('list who is in the room')
    .addHelpText('after', examples('roster fix'))
    .action(async (session: string) => {
      const roster = await cli.request('room.roster', { session });
      cli.out.result(roster, (style) => renderRoster(roster, style));
    });

  sessionCommand(program, 'grant')
    .description("set a member's role: a viewer watches and chats, a driver also types and runs")
    .argument('<member>')
    .addArgument(new Argument('<role>').choices(['viewer', 'driver']))
    .option('--root', 'they may also use root, where the session allows it')
    .addHelpText('after', examples('grant fix reviewer driver'))
    .action(async (session: string, member: string, role: 'viewer' | 'driver', { root }: { root?: boolean }) => {
      const granted = await cli.request('room.grant', { session, member, role, root });
      cli.out.result(granted, (style) => `${style.strong(granted.name)} is now a ${role}${root ? ', with root' : ''}.`);
    });

  sessionCommand(program, 'kick')
    .description('remove a member and their agents, and withdraw the invitation that they came by')
    .argument('<member>')
    .addHelpText('after', examples('kick fix reviewer'))
    .action(async (session: string, member: string) => {
      const kicked = await cli.request('room.kick', { session, member });
      cli.out.result(kicked, (style) => `Removed ${style.strong(kicked.member)}, and withdrew their invitation.`);
    });

  sessionCommand(program, 'withdraw')
    .description('withdraw an invitation, or all of them; members stay')
    .argument('[invite]')
    .addHelpText('after', examples('withdraw fix'))
    .action(async (session: string, invite?: string) => {
      const done = await cli.request('room.withdraw', { session, invite });
      cli.out.result(done, () => `Invitations withdrawn: ${done.withdrawn}.`);
    });

  sessionCommand(program, 'unshare')
    .description('close the room')
    .addHelpText('after', examples('unshare fix'))
    .action(async (session: string) =>
      cli.out.result(await cli.request('room.close', { session }), () => 'The room is closed.'),
    );

  program
    .command('relay')
    .description('serve rooms until stopped; it passes ciphertext and stores nothing')
    .requiredOption('--port <number>', '0 for any', wholeNumber(0, 65_535))
    .option('--host <address>', 'where to listen (default: loopback)')
    .option('--cert <file>', 'serve wss:// with this certificate, as PEM')
    .option('--key <file>', 'and this key')
    .addHelpText(
      'after',
      examples('relay --port 8787', 'relay --host 0.0.0.0 --port 443 --cert cert.pem --key key.pem'),
    )
    .action((flags: RelayOptions & { cert?: string; key?: string }) => serveRelay(cli, flags));
}

async function passwordFrom(cli: Cli, given: string | true | undefined): Promise<string | undefined> {
  if (given !== true) return given;
  const password = cli.out.interactive
    ? await askHidden(cli.out, 'Password: ')
    : (await textOrInput('-')).replace(/\r?\n$/, '');
  if (!password) throw new SandporchError('usage', 'The password is empty. Type one.');
  return password;
}

async function share(cli: Cli, session: string, { relay, host, port, expires, password }: ShareFlags): Promise<void> {
  const asked = {
    session,
    relay,
    host,
    port,
    expiresSeconds: expires,
    password: password === false ? null : await passwordFrom(cli, password),
  };
  const shared = await cli.request('room.share', { ...asked, env: callerEnvironment() });
  cli.out.result(shared, () => shared.invite);
  if (cli.out.json) return;
  cli.out.note(
    `Until ${new Date(shared.expiresAt).toLocaleString()}, its holder can watch with: sandporch join INVITE --as NAME`,
  );
  if (isLocalRelay(shared.relay))
    cli.out.note('Only this machine can reach that relay. For others, use --relay or --host.', 'warning');
}

async function joinRoom(cli: Cli, given: string, flags: JoinFlags): Promise<void> {
  const invite = await textOrInput(given);
  const mustAsk = parseInvitation(invite).needsPassword && cli.out.interactive;
  const password = await passwordFrom(cli, flags.password ?? (mustAsk || undefined));
  const model = flags.model === undefined ? undefined : modelChoice(flags.model, flags);
  const joined = await cli.request('room.join', {
    invite,
    as: flags.as,
    password,
    agent: flags.agent,
    model,
    env: callerEnvironment(),
  });
  cli.out.result(
    joined,
    (style) => `Joined ${style.strong(joined.name)} as a viewer. Watch with: sandporch attach ${joined.name}`,
  );
}

function renderRoster({ you, members }: Roster, style: Style): string {
  const rows = members.map(({ name, role, root, agent, model = 'agent', broughtBy, online, typing }) => [
    style.strong(name) + (name === you ? ' (you)' : ''),
    role + (root && role !== 'owner' ? ', root' : ''),
    agent ? oneLine(model) + (broughtBy ? `, brought by ${broughtBy}` : '') : 'person',
    typing ? 'typing' : online ? 'online' : style.dim('offline'),
  ]);
  return table([['NAME', 'ROLE', 'KIND', 'STATE'].map(style.dim), ...rows]);
}

async function serveRelay(
  cli: Cli,
  { host, port, cert, key }: RelayOptions & { cert?: string; key?: string },
): Promise<void> {
  if (!cert !== !key) throw new SandporchError('usage', 'Give both --cert and --key, or neither.');
  // eslint-disable-next-line @typescript-eslint/no-require-imports -- it is a bundle of its own
  const { startRelay } = require(join(__dirname, 'relay.cjs')) as { startRelay(options: RelayOptions): Promise<Relay> };
  const relay = await (async () =>
    startRelay({
      host,
      port,
      tls: cert && key ? { cert: readFileSync(cert), key: readFileSync(key) } : undefined,
    }))().catch((error: unknown) => Promise.reject(new SandporchError('setup', messageOf(error))));
  cli.out.result({ url: relay.url, port: relay.port }, () => `The relay listens on ${relay.url}`);
  await once(catchInterrupts(), 'abort');
  await relay.close();
}
