import { Readable, Transform, Writable } from 'node:stream';
import * as acp from '@agentclientprotocol/sdk';
import { messageOf, SandporchError } from '../../protocol/errors';
import { LIMITS } from '../../protocol/limits';
import { VERSION } from '../../protocol/version';
import { AcpLog } from './acp-log';
import { decidePermission } from './permission';
import type { AgentProcess, Launch } from './types';

/** Time for an agent to end its turn by itself, and for a dead one's last words to arrive. */
const GRACE_MS = 300;

/** An agent that speaks the Agent Client Protocol. It lives until it is closed. */
export function agentOverAcp({ context, label, script, mcpServer, onActivity }: Launch): AgentProcess {
  const channel = context.guest.openChannel();
  const log = new AcpLog(context);
  const failure = (what: string): SandporchError => new SandporchError('failed', `${label} ${what}`.trim());
  let fail!: (error: unknown) => void;
  const failed = new Promise<never>((_, reject) => (fail = reject));
  failed.catch(() => undefined);
  context.guest
    .request('process.pipe', { command: script, channel: channel.id })
    .then(
      ({ exitCode, errors }) => fail(failure(`exited with status ${exitCode}. ${errors.trim().slice(-600)}`)),
      fail,
    );

  const heard = channel.pipe(filterProtocolLines((line) => fail(failure(`does not speak ACP. It printed: ${line}`))));
  const { agent } = acp
    .client({ name: 'sandporch' })
    .onNotification('session/update', ({ params }) => {
      onActivity();
      log.take(params.update);
      const { maxSteps = Infinity } = context.state().options;
      if (log.steps > maxSteps)
        fail(new SandporchError('too-large', `${label} reached its limit of ${maxSteps} steps.`));
    })
    .onRequest('session/request_permission', ({ params, signal }) =>
      decidePermission(context, log.describe(params.toolCall), params.options, signal),
    )
    .connect(
      acp.ndJsonStream(Writable.toWeb(channel), Readable.toWeb(heard) as ReadableStream<Uint8Array>, {
        maxMessageBytes: LIMITS.messageBytes,
      }),
    );

  async function greet(): Promise<string> {
    const seconds = LIMITS.agentGreetingSeconds;
    const timer = setTimeout(
      () => fail(failure(`did not answer over ACP within ${seconds} s.`)),
      seconds * 1000,
    ).unref();
    try {
      const clientInfo = { name: 'sandporch', version: VERSION };
      await agent.request('initialize', { protocolVersion: acp.PROTOCOL_VERSION, clientCapabilities: {}, clientInfo });
      const mcpServers: acp.McpServer[] = mcpServer ? [{ name: 'sandporch', ...mcpServer, env: [] }] : [];
      return (await agent.request('session/new', { cwd: context.dir, mcpServers })).sessionId;
    } finally {
      clearTimeout(timer);
    }
  }
  let session: Promise<string> | undefined;

  async function prompt(text: string): Promise<void> {
    const sessionId = await (session ??= greet());
    const { stopReason } = await agent.request('session/prompt', { sessionId, prompt: [{ type: 'text', text }] });
    if (stopReason !== 'end_turn') throw failure(`stopped early (${String(stopReason).slice(0, 100)}).`);
  }

  return {
    remembers: true,
    close: () => void channel.destroy(),
    async takeTurn(text, signal) {
      const cancel = (): void => {
        session?.then((sessionId) => agent.notify('session/cancel', { sessionId })).catch(() => undefined);
        setTimeout(fail, GRACE_MS, signal.reason);
      };
      signal.throwIfAborted();
      signal.addEventListener('abort', cancel);
      const explain = (error: unknown): void => {
        const detail = error instanceof acp.RequestError && error.data ? ` ${JSON.stringify(error.data)}` : '';
        const said = `failed: ${messageOf(error)}${detail}`.slice(0, 600);
        setTimeout(fail, GRACE_MS, error instanceof SandporchError ? error : failure(said));
      };
      try {
        await Promise.race([prompt(text).catch((error: unknown) => (explain(error), failed)), failed]);
        return log.endTurn();
      } finally {
        signal.removeEventListener('abort', cancel);
        log.endTurn();
      }
    },
  };
}

/** Agents print a banner or a warning now and then. One that prints little else is not speaking the protocol. */
const STRAY_LINES = 50;

/** Drops the lines that cannot be messages, which the SDK would answer and log one by one. */
function filterProtocolLines(onTooManyStrayLines: (line: string) => void): Transform {
  let isMessage: boolean | undefined;
  let strays = 0;
  return new Transform({
    transform(chunk: Buffer, _encoding, done) {
      for (let start = 0, end; start < chunk.length && strays <= STRAY_LINES; start = end) {
        end = chunk.indexOf('\n', start) + 1 || chunk.length;
        const piece = chunk.subarray(start, end);
        if (isMessage === undefined) {
          isMessage = piece[0] === '{'.charCodeAt(0);
          strays = isMessage ? 0 : strays + 1;
          if (strays > STRAY_LINES) onTooManyStrayLines(piece.toString('utf8', 0, 200).trim());
        }
        if (isMessage) this.push(piece);
        if (piece.at(-1) === '\n'.charCodeAt(0)) isMessage = undefined;
      }
      done();
    },
  });
}
