import type { z } from 'zod';
import { SandporchError } from '../../protocol/errors';
import type { Ciphers } from './ciphers';
import type { RelaySocket } from './relay-socket';

const TAMPERED = 'a frame was altered, repeated or out of order';

/** One encrypted connection between a host and a guest. The first record that does not open ends it. */
export class Wire {
  private constructor(
    readonly socket: RelaySocket,
    private readonly ciphers: Ciphers,
  ) {}

  static async over(socket: RelaySocket, ciphers: Ciphers): Promise<Wire> {
    socket.send(ciphers.header);
    ciphers.acceptHeader(await socket.next());
    return new Wire(socket, ciphers);
  }

  send(...parts: Buffer[]): void {
    this.socket.send(this.ciphers.seal(...parts));
  }

  sendJson(value: object): void {
    this.send(Buffer.from(JSON.stringify(value)));
  }

  async nextJson<T>(schema: z.ZodType<T>): Promise<T> {
    const record = this.ciphers.open(await this.socket.next());
    try {
      return schema.parse(JSON.parse(String(record)));
    } catch {
      const cause = record ? 'it sent a malformed greeting' : TAMPERED;
      throw new SandporchError('network', `The other side of the room cannot be trusted: ${cause}.`);
    }
  }

  listen(receive: (record: Buffer) => void): void {
    let isSound = true;
    this.socket.listen((message) => {
      const record = isSound && this.ciphers.open(message);
      if (record) return receive(record);
      isSound = false;
      this.socket.destroy(TAMPERED);
    });
  }
}
