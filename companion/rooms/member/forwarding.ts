import { StringDecoder } from 'node:string_decoder';
import { Transform } from 'node:stream';
import { type Call, type Dispatch, dispatchTo, type Handlers } from '../../protocol/link/methods';
import { carry } from '../../protocol/link/relay';
import { type Methods, methods } from '../../protocol/methods';
import { reportOf } from '../../protocol/status';
import { OutputFilter } from '../../terminal';
import { nextEvents, streamUpdates } from '../../session/following';
import type { Joined } from './joined-rooms';
import type { Membership } from './membership';
import { leastRoleFor, needsRole } from '../rights';

/** For one client: takes the calls that name a joined session, and passes every other to `own`. */
export function withJoinedSessions(joined: Joined, own: Dispatch): Dispatch {
  /** By the client's channel: where that terminal is attached, and on which channel there. */
  const terminals = new Map<number, { membership: Membership; channel: number }>();

  async function forward(
    membership: Membership,
    method: keyof Methods,
    params: Record<string, unknown>,
    call: Call,
  ): Promise<unknown> {
    const { host } = membership;
    // Refusing here keeps the caller's paths from the host too.
    if (leastRoleFor(method, params) === 'owner') throw needsRole('owner');
    if (typeof params.channel !== 'number') return host.request(method, params, call.signal);
    const far = (await host.connected(call.signal)).openChannel();
    const near = call.acceptChannel(params.channel);
    carry(near, far);
    if (method === 'terminal.attach') {
      terminals.set(near.id, { membership, channel: far.id });
      near.once('close', () => terminals.delete(near.id));
      far
        .once('close', () => near.end())
        .pipe(drawingOnly())
        .pipe(near);
    } else {
      carry(far, near);
    }
    return host.request(method, { ...params, channel: far.id }, call.signal).catch((error: unknown) => {
      far.destroy();
      near.destroy();
      throw error;
    });
  }

  return (method, given, call) => {
    const params = Object(given) as Record<string, unknown>;
    const attached = method === 'terminal.resize' ? terminals.get(Number(params.channel)) : undefined;
    if (attached)
      return attached.membership.host.request('terminal.resize', { ...params, channel: attached.channel }, call.signal);
    const ended = method === 'session.remove' ? joined.forget(String(params.session)) : undefined;
    if (ended) return { session: ended };
    const membership = typeof params.session === 'string' && params.session ? joined.find(params.session) : undefined;
    if (!membership || !Object.hasOwn(methods, method)) return own(method, given, call);
    const local = fromTheMirror(membership);
    return membership.whileMember(call.signal, async (signal) =>
      method in local
        ? dispatchTo(local, methods)(method, params, { ...call, signal })
        : forward(membership, method as keyof Methods, params, { ...call, signal }),
    );
  };
}

/** These need only the log, so the host sends it once however many clients read it. */
function fromTheMirror(membership: Membership): Partial<Handlers<Methods>> {
  const { journal, member, host } = membership;
  const { session } = journal.state;
  return {
    'session.status': async (_params, { signal }) => (await membership.catchUp(signal), membership.status),
    'session.report': async (_params, { signal }) => (await membership.catchUp(signal), reportOf(journal.state)),
    async 'session.wait'({ until }, { signal }) {
      await host.request('session.wait', { until }, signal);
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
    'session.remove': async () => (await host.line.leave(), { session }),
  };
}

/** The host filters its pane already, but the guest's terminal does not rest on that. */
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
