import pLimit from 'p-limit';
import { Trust } from '../../egress';
import { SandporchError } from '../../protocol/errors';
import { relayAddress } from '../../protocol/invitation';
import type { Relay } from '../../protocol/room';
import type { Environment } from '../../protocol/shapes';
import { RoomListener } from '../transport/listener';
import type { RoomLink } from '../transport/room-link';
import { startRelay } from '../relay/server';
import type { RelayAddress } from '../transport/relay-socket';
import type { Session } from '../../session/session';
import { Room } from './room';
import type { RemoteMember } from './remote-member';

const DEFAULT_RELAY = '127.0.0.1 0';

export type ServeMember = (session: string, remote: RemoteMember, link: RoomLink) => void;

export interface RelayChoice {
  relay?: string;
  host?: string;
  port?: number;
  move?: boolean;
  env: Environment;
}

/** The authorities that the user has added count for a relay too. */
export async function addressOf(url: string, env: Environment): Promise<RelayAddress> {
  return { url, trust: url.startsWith('wss:') ? await new Trust(env).secureContext() : undefined };
}

/** The rooms of this home's sessions. They last until they are closed, or the companion stops. */
export class SharedRooms {
  private readonly rooms = new Map<string, Room>();
  /** The relays that this companion serves itself, by the address that was asked for. */
  private readonly relays = new Map<string, Relay>();
  private readonly lock = pLimit(1);

  constructor(private readonly serve: ServeMember) {}

  /** Unused invitations count too: an idle companion exits, and that would end them. */
  get isInUse(): boolean {
    return [...this.rooms.values()].some(({ isInUse }) => isInUse);
  }

  get(session: Session): Room | undefined {
    return this.rooms.get(session.id);
  }

  require(session: Session): Room {
    const room = this.get(session);
    if (room) return room;
    const { name } = session.status;
    throw new SandporchError('not-found', `Session ${name} is not shared. Run \`sandporch share ${name}\` first.`);
  }

  open(session: Session, where: RelayChoice): Promise<Room> {
    return this.change(async () => {
      const { relay, host, port, env } = where;
      if (relay && (host ?? port)) throw new SandporchError('usage', 'Give either a relay, or where to serve one.');
      const known = this.get(session);
      const isAddressed = Boolean(relay ?? host ?? port);
      // Only this machine can reach the default relay, so an empty room there has nothing to lose by moving.
      const isPlaceholder =
        known?.members.length === 1 && known.listener.relay.url === this.relays.get(DEFAULT_RELAY)?.url;
      if (known && !isAddressed && !(isPlaceholder && env.SANDPORCH_RELAY)) return known;
      const named = isAddressed ? relay : env.SANDPORCH_RELAY;
      const url = named ? relayAddress(named) : (await this.ownRelay(where)).url;
      if (known?.listener.relay.url === url) return known;
      if (known && !isPlaceholder && !where.move) {
        throw new SandporchError(
          'conflict',
          `It is shared through ${known.listener.relay.url}. Run \`sandporch unshare\` first.`,
        );
      }
      // The old room stays as it is unless the new relay answers.
      const listener = await RoomListener.open(await addressOf(url, env));
      await known?.close();
      const room = new Room(session.journal, listener, (remote, link) => this.serve(session.id, remote, link));
      room.password = known?.password;
      this.rooms.set(session.id, room);
      return room;
    });
  }

  close(id: string): Promise<void> {
    return this.change(async () => {
      const room = this.rooms.get(id);
      this.rooms.delete(id);
      await room?.close();
    });
  }

  async closeAll(): Promise<void> {
    await Promise.all([...this.rooms.keys()].map((id) => this.close(id)));
  }

  private async ownRelay({ host = '127.0.0.1', port = 0 }: RelayChoice): Promise<Relay> {
    const relay = this.relays.get(`${host} ${port}`) ?? (await startRelay({ host, port }));
    this.relays.set(`${host} ${port}`, relay);
    return relay;
  }

  /** After each change, a relay that no room uses stops listening. */
  private change<T>(work: () => Promise<T>): Promise<T> {
    return this.lock(() =>
      work().finally(async () => {
        const used = [...this.rooms.values()].map(({ listener }) => listener.relay.url);
        for (const [key, relay] of this.relays)
          if (!used.includes(relay.url) && this.relays.delete(key)) await relay.close();
      }),
    );
  }
}
