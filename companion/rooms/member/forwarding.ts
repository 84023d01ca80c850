import { StringDecoder } from 'node:string_decoder';
import { Transform } from 'node:stream';
import { type Call, type Dispatch, dispatchTo, type Handlers } from '../../protocol/link/methods';
import { carry } from '../../protocol/link/relay';
import { type Methods, methods } from '../../protocol/methods';
import { reportOf } from '../../protocol/status';
import { OutputFilter } from '../../terminal';
import { nextEvents, streamUpdates } from '../../session/following';
import type { Membership } from './membership';
import { minimumRoleFor, needsRole } from '../rights';

/** A client's attached terminals, by channel. Each entry resizes one. */
export type Resizers = Map<number, (size: { cols: number; rows: number }, signal: AbortSignal) => Promise<unknown>>;

/** Serves the calls for a joined session: from its mirror if that is enough, and else by asking its owner. */
export function dispatchToRoom(membership: Membership, resizers: Resizers): Dispatch {
  const local = mirrorHandlers(membership);
  return (method, params, call) =>
    membership.whileMember(call.signal, async (signal) =>
      Object.hasOwn(methods, method) && !(method in local)
        ? forward(membership, resizers, method as keyof Methods, Object(params) as Record<string, unknown>, {
            ...call,
            signal,
          })
        : dispatchTo(local, methods)(method, params, { ...call, signal }),
    );
}

async function forward(
  { owner }: Membership,
  resizers: Resizers,
  method: keyof Methods,
  params: Record<string, unknown>,
  call: Call,
): Promise<unknown> {
  // Refusing here keeps the caller's paths from the owner too.
  if (minimumRoleFor(method, params) === 'owner') throw needsRole('owner');
  if (typeof params.channel !== 'number') return owner.request(method, params, call.signal);
  const far = (await owner.connected(call.signal)).openChannel();
  const near = call.acceptChannel(params.channel);
  carry(near, far);
  if (method === 'terminal.attach') {
    resizers.set(near.id, (size, signal) => owner.request('terminal.resize', { ...size, channel: far.id }, signal));
    near.once('close', () => resizers.delete(near.id));
    far
      .once('close', () => near.end())
      .pipe(drawingOnly())
      .pipe(near);
  } else {
    carry(far, near);
  }
  return owner.request(method, { ...params, channel: far.id }, call.signal).catch((error: unknown) => {
    far.destroy();
    near.destroy();
    throw error;
  });
}

/** These need only the log, so the owner sends it once however many clients read it. */
function mirrorHandlers(membership: Membership): Partial<Handlers<Methods>> {
  const { journal, member, owner } = membership;
  const { session } = journal.state;
  return {
    'session.status': async (_params, { signal }) => (await membership.catchUp(signal), membership.status),
    'session.report': async (_params, { signal }) => (await membership.catchUp(signal), reportOf(journal.state)),
    async 'session.wait'({ until }, { signal }) {
      await owner.request('session.wait', { until }, signal);
      await membership.catchUp(signal);
      return membership.status;
    },
    async 'session.events'(request, { signal }) {
      await membership.catchUp(signal);
      return nextEvents(journal, request, { name: member }, signal);
    },
    'session.follow'({ since, channel }, { acceptChannel }) {
      const { lastSeq } = journal.state;
      streamUpdates(membership, since, { name: member }, acceptChannel(channel).resume());
      return { session, lastSeq };
    },
    'session.attend': () => ({}),
    'session.diskUse': () => ({ bytes: 0 }),
    'session.remove': async () => (await owner.dialer.leave(), { session }),
  };
}

/** The owner filters its pane already, but the member's terminal does not rest on that. */
function drawingOnly(): Transform {
  const decoder = new StringDecoder();
  const filter = new OutputFilter({ draw: (output) => stream.push(output), ask: () => undefined }, false);
  const stream: Transform = new Transform({
    transform(chunk: Buffer, _encoding, done) {
      filter.push(decoder.write(chunk));
      done();
    },
  });
  return stream;
}
