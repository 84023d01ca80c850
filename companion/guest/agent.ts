import { once } from 'node:events';
import { mkdirSync, writeFileSync } from 'node:fs';
import { createServer, type Socket } from 'node:net';
import { dirname, join } from 'node:path';
import { messageOf } from '../protocol/errors';
import type { agentMethods } from '../protocol/guest/agent';
import type { Handlers } from '../protocol/link/methods';
import { shellWord } from '../protocol/shell';
import { CLIENT } from './agent-client';
import type { GuestContext } from './context';
import { helperNode } from './helper-node';

export function agentHandlers(context: GuestContext): Handlers<typeof agentMethods> {
  // In host mode the home folder is the user's real one, which already holds their agent's settings.
  const dir = join((context.isolated && context.env.HOME) || context.privateDir, '.sandporch-agent');
  let installed: Promise<void> | undefined;
  return {
    async 'agent.prepare'({ session, files }) {
      for (const [path, content] of Object.entries(files)) {
        mkdirSync(dirname(join(dir, path)), { recursive: true, mode: 0o700 });
        writeFileSync(join(dir, path), content, { mode: 0o600 });
      }
      await (installed ??= installCommand(context, session));
      return { dir, command: join(context.privateDir, 'bin', 'sandporch') };
    },
    'agent.saveAttachment'({ path: name, base64 }) {
      const path = join(dir, 'attachments', name);
      mkdirSync(dirname(path), { recursive: true, mode: 0o700 });
      writeFileSync(path, base64, 'base64');
      return { path };
    },
  };
}

async function installCommand(context: GuestContext, session: string): Promise<void> {
  const bin = join(context.privateDir, 'bin');
  const [socket, client] = [join(context.privateDir, 'verbs'), join(context.privateDir, 'client.cjs')];
  const line = [helperNode(), client, socket].map(shellWord).join(' ');
  mkdirSync(bin, { recursive: true });
  writeFileSync(client, CLIENT);
  writeFileSync(join(bin, 'sandporch'), `#!/bin/sh\nNODE_OPTIONS= ELECTRON_RUN_AS_NODE=1 exec ${line} "$@"\n`, {
    mode: 0o755,
  });
  await once(createServer((caller) => serve(context, caller)).listen(socket), 'listening');
  Object.assign(context.env, { SANDPORCH_SESSION: session, PATH: `${bin}:${context.env.PATH}` });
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
