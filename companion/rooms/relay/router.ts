import { randomBytes } from 'node:crypto';
import type { WebSocket } from 'ws';
import { LIMITS } from '../../protocol/limits';
import { Close, fieldsOf, ROOM_VERSION, roomIdOf, type ToOwner } from './messages';

/** For a greeting, and then for the owner's answer. */
const TIMEOUT_MS = 15_000;
/** Past this much unsent, the sender is no longer read. */
const BACKLOG_BYTES = 256 * 1024;
const PROOF = /^[\w-]{0,64}$/;

interface Room {
  owner: WebSocket;
  waiting: number;
}

/** Joins each member's socket to one that the owner dials for it. It keeps nothing but who is waiting. */
export class Router {
  private readonly rooms = new Map<string, Room>();
  private readonly waiting = new Map<string, { member: WebSocket; settle(): void }>();

  accept(socket: WebSocket): void {
    const late = setTimeout(() => socket.terminate(), TIMEOUT_MS);
    socket.once('close', () => clearTimeout(late));
    socket.once('message', (message: Buffer) => {
      clearTimeout(late);
      const { v, host: ownerKey, room, knock, answer } = fieldsOf(message);
      if (v !== ROOM_VERSION) socket.close(v === undefined ? Close.malformed : Close.version);
      else if (typeof ownerKey === 'string') this.register(socket, roomIdOf(ownerKey));
      else if (typeof room === 'string' && typeof knock === 'string') this.request(socket, room, knock);
      else if (typeof answer === 'string') this.answer(socket, answer);
      else socket.close(Close.malformed);
    });
  }

  private register(owner: WebSocket, id: string): void {
    // The owner may know that its last socket is dead before the relay does.
    this.rooms.get(id)?.owner.terminate();
    const room = { owner, waiting: 0 };
    this.rooms.set(id, room);
    owner.once('close', () => this.rooms.get(id) === room && this.rooms.delete(id));
    owner.on('message', (message: Buffer) => {
      const { refuse, proof } = fieldsOf(message);
      if (typeof refuse !== 'string' || typeof proof !== 'string' || !PROOF.test(proof)) return owner.terminate();
      this.take(refuse)?.close(Close.refused, proof);
    });
    tell(owner, { ready: true });
  }

  private request(member: WebSocket, id: string, knock: string): void {
    const room = this.rooms.get(id);
    if (!room) return member.close(Close.noRoom);
    if (room.waiting >= LIMITS.relayWaitingPerRoom || room.owner.bufferedAmount > BACKLOG_BYTES) {
      return member.close(Close.busy);
    }
    const ticket = randomBytes(16).toString('base64url');
    const late = setTimeout(() => this.take(ticket)?.close(Close.noRoom), TIMEOUT_MS);
    const outOfTurn = (): void => member.terminate();
    // Only those who wait are counted, so a socket that will not finish closing holds no place.
    const settle = (): void => {
      room.waiting--;
      clearTimeout(late);
      member.off('message', outOfTurn);
    };
    room.waiting++;
    this.waiting.set(ticket, { member, settle });
    member.on('message', outOfTurn).once('close', () => this.take(ticket));
    tell(room.owner, { ring: ticket, knock });
  }

  private answer(owner: WebSocket, ticket: string): void {
    const member = this.take(ticket);
    if (!member) return owner.close(Close.noRoom);
    pipe(owner, member);
    pipe(member, owner);
  }

  private take(ticket: string): WebSocket | undefined {
    const entry = this.waiting.get(ticket);
    this.waiting.delete(ticket);
    entry?.settle();
    return entry?.member;
  }
}

function tell(owner: WebSocket, message: ToOwner): void {
  owner.send(JSON.stringify(message));
}

function pipe(from: WebSocket, to: WebSocket): void {
  const sent = (): void => {
    if (from.isPaused && to.bufferedAmount <= BACKLOG_BYTES) from.resume();
  };
  from.on('message', (message: Buffer) => {
    to.send(message, sent);
    if (to.bufferedAmount > BACKLOG_BYTES) from.pause();
  });
  from.once('close', () => {
    to.resume();
    to.close();
  });
}
