import type { z } from 'zod';
import { SandporchError } from '../../protocol/errors';
import type { Transport, TransportListener } from '../../protocol/link/transport';
import type { Ciphers } from './ciphers';
import type { RelaySocket } from './relay-socket';

const TAMPERED = 'a frame was altered, repeated or out of order';

/** One encrypted connection between a room's owner and a member. The first record that does not open ends it. */
export class EncryptedSocket implements Transport {
  private constructor(
    readonly raw: RelaySocket,
    private readonly ciphers: Ciphers,
  ) {}

  static async over(socket: RelaySocket, ciphers: Ciphers): Promise<EncryptedSocket> {
    socket.send(ciphers.header);
    ciphers.acceptHeader(await socket.next());
    return new EncryptedSocket(socket, ciphers);
  }

  send(data: string | Buffer): void {
    this.raw.send(this.ciphers.seal(typeof data === 'string' ? Buffer.from(data) : data));
  }

  sendJson(value: object): void {
    this.send(JSON.stringify(value));
  }

  async nextJson<T>(schema: z.ZodType<T>): Promise<T> {
    const record = this.ciphers.open(await this.raw.next());
    try {
      return schema.parse(JSON.parse(String(record)));
    } catch {
      const cause = record ? 'it sent a malformed greeting' : TAMPERED;
      throw new SandporchError('network', `The other side of the room cannot be trusted: ${cause}.`);
    }
  }

  close(): void {
    this.raw.close();
  }

  listen(listener: TransportListener): void {
    void this.raw.ended.then(({ text }) => listener.closed(text));
    let isIntact = true;
    this.raw.listen((message) => {
      const record = isIntact && this.ciphers.open(message);
      if (record) return listener.message(record);
      isIntact = false;
      this.raw.destroy(TAMPERED);
    });
  }
}
