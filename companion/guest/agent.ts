import { once } from 'node:events';
import { mkdirSync, writeFileSync } from 'node:fs';
import { createServer, type Socket } from 'node:net';
import { delimiter, dirname, join } from 'node:path';
import { messageOf } from '../protocol/errors';
import type { agentMethods } from '../protocol/guest/agent';
import type { Handlers } from '../protocol/link/methods';
import { CLIENT } from './agent-client';
import type { GuestContext } from './context';

export function agentHandlers(context: GuestContext): Handlers<typeof agentMethods> {
  // In host mode the home folder is the user's real one, which already holds their agent's settings.
  const dir = join((context.isolated && context.env.HOME) || context.privateDir, '.sandporch-agent');
  let installed: Promise<string> | undefined;
  return {
    async 'agent.prepare'({ session, files }) {
      for (const [path, content] of Object.entries(files)) {
        mkdirSync(dirname(join(dir, path)), { recursive: true, mode: 0o700 });
        writeFileSync(join(dir, path), content, { mode: 0o600 });
      }
      return { dir, command: await (installed ??= installCommand(context, session)) };
    },
    'agent.saveAttachment'({ path: name, base64 }) {
      const path = join(dir, 'attachments', name);
      mkdirSync(dirname(path), { recursive: true, mode: 0o700 });
      writeFileSync(path, base64, 'base64');
      return { path };
    },
  };
}

async function installCommand(context: GuestContext, session: string): Promise<string> {
  const bin = join(context.privateDir, 'bin');
  const socket = context.platform.socketPath(context.privateDir, 'verbs');
  const client = join(context.privateDir, 'client.cjs');
  mkdirSync(bin, { recursive: true });
  writeFileSync(client, CLIENT);
  const command = context.platform.writeNodeLauncher(join(bin, 'sandporch'), [client, socket]);
  await once(createServer((caller) => serve(context, caller)).listen(socket), 'listening');
  Object.assign(context.env, { SANDPORCH_SESSION: session, PATH: `${bin}${delimiter}${context.env.PATH}` });
  return command;
}

function serve({ host }: GuestContext, caller: Socket): void {
  const gone = new AbortController();
  const answer = async (line: string): Promise<string> => {
    const [verb = '', json = '{}'] = JSON.parse(line) as string[];
    return (await host.request('agent.call', { verb, args: JSON.parse(json) }, gone.signal)).text;
  };
  let line = '';
  caller.on('error', () => undefined).on('close', () => gone.abort());
  caller.setEncoding('utf8').on('data', (text: string) => {
    if (!(line += text).endsWith('\n')) return;
    answer(line).then(
      (text) => caller.end(JSON.stringify({ ok: true, text })),
      (error: unknown) => caller.end(JSON.stringify({ ok: false, text: messageOf(error) })),
    );
  });
}
