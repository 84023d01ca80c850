import { randomBytes } from 'node:crypto';
import type { WebSocket } from 'ws';
import { LIMITS } from '../../protocol/limits';
import { Close, fieldsOf, ROOM_VERSION, roomIdOf, type ToHost } from './messages';

/** For a greeting, and then for the host's answer. */
const PATIENCE_MS = 15_000;
/** Past this much unsent, the sender is no longer read. */
const BACKLOG_BYTES = 256 * 1024;
const PROOF = /^[\w-]{0,64}$/;

interface Room {
  host: WebSocket;
  guests: number;
}

/** Joins each guest's socket to one that the host dials for it. It keeps nothing but who is waiting. */
export class Switchboard {
  private readonly rooms = new Map<string, Room>();
  private readonly waiting = new Map<string, { guest: WebSocket; settle(): void }>();

  accept(socket: WebSocket): void {
    const late = setTimeout(() => socket.terminate(), PATIENCE_MS);
    socket.once('close', () => clearTimeout(late));
    socket.once('message', (message: Buffer) => {
      clearTimeout(late);
      const { v, host, room, knock, answer } = fieldsOf(message);
      if (v !== ROOM_VERSION) socket.close(v === undefined ? Close.malformed : Close.version);
      else if (typeof host === 'string') this.host(socket, roomIdOf(host));
      else if (typeof room === 'string' && typeof knock === 'string') this.ring(socket, room, knock);
      else if (typeof answer === 'string') this.answer(socket, answer);
      else socket.close(Close.malformed);
    });
  }

  private host(host: WebSocket, id: string): void {
    // The host may know that its last socket is dead before the relay does.
    this.rooms.get(id)?.host.terminate();
    const room = { host, guests: 0 };
    this.rooms.set(id, room);
    host.once('close', () => this.rooms.get(id) === room && this.rooms.delete(id));
    host.on('message', (message: Buffer) => {
      const { refuse, proof } = fieldsOf(message);
      if (typeof refuse !== 'string' || typeof proof !== 'string' || !PROOF.test(proof)) return host.terminate();
      this.take(refuse)?.close(Close.refused, proof);
    });
    tell(host, { ready: true });
  }

  private ring(guest: WebSocket, id: string, knock: string): void {
    const room = this.rooms.get(id);
    if (!room) return guest.close(Close.noRoom);
    if (room.guests >= LIMITS.relayGuestsPerRoom || room.host.bufferedAmount > BACKLOG_BYTES) {
      return guest.close(Close.busy);
    }
    const ticket = randomBytes(16).toString('base64url');
    const late = setTimeout(() => this.take(ticket)?.close(Close.noRoom), PATIENCE_MS);
    const outOfTurn = (): void => guest.terminate();
    // Only those who wait are counted, so a socket that will not finish closing holds no place.
    const settle = (): void => {
      room.guests--;
      clearTimeout(late);
      guest.off('message', outOfTurn);
    };
    room.guests++;
    this.waiting.set(ticket, { guest, settle });
    guest.on('message', outOfTurn).once('close', () => this.take(ticket));
    tell(room.host, { ring: ticket, knock });
  }

  private answer(host: WebSocket, ticket: string): void {
    const guest = this.take(ticket);
    if (!guest) return host.close(Close.noRoom);
    pass(host, guest);
    pass(guest, host);
  }

  private take(ticket: string): WebSocket | undefined {
    const entry = this.waiting.get(ticket);
    this.waiting.delete(ticket);
    entry?.settle();
    return entry?.guest;
  }
}

function tell(host: WebSocket, message: ToHost): void {
  host.send(JSON.stringify(message));
}

function pass(from: WebSocket, to: WebSocket): void {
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
