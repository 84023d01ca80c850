import { posix } from 'node:path';
import type { Duplex, Readable } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import { SandporchError } from '../../protocol/errors';
import { removeTree } from '../../system/remove';
import { guestPath } from '../../verbs/files';
import type { Workspace } from '../../workspace/types';
import { type SessionSandbox, SandboxLauncher } from '../sandboxes/launcher';
import type { Session } from '../session';
import type { Caller } from './verb-runner';

interface Sent {
  bytes: number;
}

/** Writes a client's bytes to a file in the sandbox, as one logged step. */
export function putFile(session: Session, path: string, from: Duplex, caller: Caller): Promise<Sent> {
  return closingOnFailure(from, async () => {
    const request = { verb: 'put', args: { path }, needs: ['guest'] as const };
    const { result } = await session.open.verbs.change(request, caller, async (context) => {
      const { guest } = context;
      const to = guest.openChannel();
      const params = { path: guestPath(path, context.state()), channel: to.id };
      const saved = await alongside(guest.request('file.receive', params, context.signal), from, to.resume());
      return { result: saved, text: `Wrote ${saved.bytes} bytes to ${saved.path}.`, detail: { path: saved.path } };
    });
    from.end();
    return { bytes: result.bytes };
  });
}

/** Sends a file from the sandbox. Of a session that has ended, it sends a checkpoint's file or one that was held back. */
export function getFile(session: Session, given: string, to: Duplex, signal: AbortSignal): Promise<Sent> {
  return closingOnFailure(to, async () => {
    const { shared, journal, storage, env } = session;
    const { state } = journal;
    const isHeld = (name: string): boolean => state.heldBack.some((held) => held.path === name);
    const inRoot = (name: string): string => posix.relative(state.root, posix.resolve(state.dir, name));
    // The report names a held-back file from the root, also of a session that started below that.
    const path = isHeld(given) && !isHeld(inRoot(given)) ? posix.join(state.root, given) : given;
    const sendFrom = async ({ guest }: SessionSandbox): Promise<Sent> => {
      const from = guest.openChannel().end();
      const params = { path: guestPath(path, state), channel: from.id };
      const { bytes } = await alongside(guest.request('file.send', params, signal), from, to.resume());
      return { bytes };
    };
    if (session.ifOpen) return sendFrom((await session.ifOpen.runtime.ready(signal)).box);
    const fromRoot = inRoot(path);
    if (!isHeld(fromRoot)) return sendSide(session, 'latest', fromRoot, to);
    return session.withWorkspace('checkpoint', async (workspace) => {
      const saved = await workspace.readFile(workspace.snapshot, fromRoot);
      if (saved) return sendCounting(saved, to);
      if (workspace.copyLags)
        throw new SandporchError('not-found', `No checkpoint could take ${fromRoot}, so it went with the sandbox.`);
      // Only the copy has it, and the host never reads that itself.
      const box = await new SandboxLauncher({ shared, journal, storage, env: () => env }).launch(
        workspace,
        'other',
        signal,
      );
      return sendFrom(box).finally(() => box.stop().finally(() => removeTree(storage.temporaryDir)));
    });
  });
}

/** Sends a file as it was at the start, or as it is in the latest checkpoint. `path` is relative to the root. */
export function sendSide(session: Session, side: 'start' | 'latest', path: string, to: Duplex): Promise<Sent> {
  const read = async (workspace: Workspace): Promise<Readable> => {
    const outside = path === '' || /^(\.\.(\/|$)|\/)/.test(path);
    const file = !outside && (await workspace.readFile(side === 'start' ? workspace.base : workspace.snapshot, path));
    if (file) return file;
    throw new SandporchError('not-found', `There is no file ${JSON.stringify(path)} among the session's saved files.`);
  };
  return sendAll(session, read, to);
}

export function sendAll(
  session: Session,
  read: (workspace: Workspace) => Promise<Readable>,
  to: Duplex,
): Promise<Sent> {
  return closingOnFailure(to, () =>
    session.withWorkspace('checkpoint', async (workspace) => sendCounting(await read(workspace), to)),
  );
}

async function sendCounting(source: Readable, to: Duplex): Promise<Sent> {
  let bytes = 0;
  const copied = pipeline(source, to.resume());
  source.on('data', (chunk: Buffer) => (bytes += chunk.length));
  await copied;
  return { bytes };
}

/** Copies while a request runs. If both fail, the request's error is the one that explains. */
async function alongside<T>(request: Promise<T>, from: Duplex, to: Duplex): Promise<T> {
  const copied = pipeline(from, to);
  copied.catch(() => undefined);
  try {
    const result = await request;
    await copied;
    return result;
  } catch (error) {
    from.destroy();
    to.destroy();
    throw error;
  }
}

async function closingOnFailure<T>(channel: Duplex, work: () => Promise<T>): Promise<T> {
  try {
    return await work();
  } catch (error) {
    channel.destroy();
    throw error;
  }
}
