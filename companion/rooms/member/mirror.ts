import { posix } from 'node:path';
import { z } from 'zod';
import { SandporchError } from '../../protocol/errors';
import { EventBody, type EventOf, SessionEvent } from '../../protocol/events';
import { LIMITS } from '../../protocol/limits';
import type { Peer } from '../../protocol/link/peer';
import type { Methods } from '../../protocol/methods';
import { MemberName } from '../../protocol/room';
import { Seq } from '../../protocol/shapes';
import type { Live } from '../../protocol/update';
import { type Journal, journalInMemory } from '../../session/log/journal';

const Names = z.array(MemberName).max(LIMITS.roomMembers + 1);
const Text = z.string().max(LIMITS.replyChars);
const LiveShape: z.ZodType<Live> = z.union([
  z.object({ live: z.enum(['reply', 'answer']), text: Text }),
  z.object({ live: z.literal('output'), call: Seq, text: Text }),
  z.object({ live: z.literal('presence'), online: Names, typing: Names }),
]);
const Numbered = z.object({ seq: Seq, time: z.iso.datetime(), kind: z.string().max(100) });
const KINDS = new Set<string>(EventBody.options.map(({ shape }) => shape.kind.value));
/** No folder of the member's is there, so nothing that the owner names can be taken for one. */
const NOWHERE = '/shared-with-you';

export type Created = EventOf<'session.created'>;

/** A joined session's first event, in this home's terms. */
export function localized(created: Created, session: string, name: string): Created {
  const root = posix.join(NOWHERE, name);
  const dir = posix.join(root, posix.resolve('/', posix.relative(created.root, created.dir))).replace(/\/$/, '');
  return { ...created, session, name, root, dir, parent: undefined };
}

/** The member's copy of a shared session's log. Nothing enters it that the schemas have not passed. */
export class Mirror {
  readonly journal: Journal;
  private bytes = 0;

  constructor(created: Created) {
    this.journal = journalInMemory(created);
  }

  /** Follows the owner's log from where this one ends, for as long as the link lasts. Throws if the owner breaks the rules. */
  async follow(peer: Peer<Methods>, session: string): Promise<void> {
    const channel = peer.openChannel();
    try {
      await peer.request('session.follow', { session, since: this.journal.state.lastSeq, channel: channel.id });
      let partial = '';
      for await (const text of channel.setEncoding('utf8') as AsyncIterable<string>) {
        const lines = text.split('\n');
        lines[0] = partial + lines[0];
        partial = lines.pop() ?? '';
        if (partial.length > LIMITS.messageBytes) throw new Error('an event is too long');
        for (const line of lines) this.take(line);
      }
    } catch (error) {
      if (peer.isOpen)
        throw new SandporchError('refused', 'The owner sent a log that is malformed or too large.', { cause: error });
    } finally {
      channel.destroy();
    }
  }

  private take(line: string): void {
    const { journal } = this;
    const update: unknown = JSON.parse(line);
    if (Object.hasOwn(Object(update), 'live')) {
      const live = LiveShape.safeParse(update).data;
      const { reply, answer, outputs } = journal.live;
      const hasRoom =
        reply.length + answer.length < LIMITS.replyChars && Object.keys(outputs).length < LIMITS.memberCalls;
      return void (live && hasRoom && journal.show(live));
    }
    const numbered = Numbered.parse(update);
    if (numbered.seq !== journal.state.lastSeq + 1 || (this.bytes += line.length) > LIMITS.joinedLogBytes)
      throw new Error('out of order');
    // A later release's kind keeps its place, and readers skip it.
    const event = KINDS.has(numbered.kind) ? SessionEvent.parse(update) : (numbered as SessionEvent);
    if (event.kind === 'session.created') throw new Error('a second beginning');
    // A port on the owner's loopback would be taken for one on the member's.
    journal.emit(event.kind === 'port.forwarded' ? { ...numbered, kind: 'port.opened', port: event.port } : event);
  }
}
