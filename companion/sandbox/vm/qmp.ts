import { createInterface } from 'node:readline';
import type { Duplex } from 'node:stream';
import { SandporchError } from '../../protocol/errors';

interface Message {
  id?: number;
  return?: unknown;
  error?: { desc: string };
  event?: string;
  data?: { reason?: string; open?: boolean };
}

/** QEMU's control protocol, on a pipe that only the companion holds. */
export class Qmp {
  /** Why the machine went down, once it has: `guest-reset`, `guest-shutdown`, `host-signal`. */
  shutdownReason?: string;
  /** Whether the guest had the helper's port open, and has closed it. */
  portWasClosed = false;
  private readonly awaited = new Map<number, (message: Message) => void>();
  private lastId = 0;

  constructor(private readonly pipe: Duplex) {
    createInterface({ input: pipe })
      .on('error', () => undefined)
      .on('line', (line) => this.take(line));
    pipe.on('close', () => this.awaited.forEach((settle) => settle({ error: { desc: 'it has stopped' } })));
    this.send('qmp_capabilities').catch(() => undefined);
  }

  send<T>(execute: string, args?: object): Promise<T> {
    return new Promise((resolve, reject) => {
      const id = ++this.lastId;
      const settle = ({ error, return: result }: Message): void => {
        this.awaited.delete(id);
        if (error) reject(new SandporchError('sandbox', `The virtual machine refused ${execute}: ${error.desc}.`));
        else resolve(result as T);
      };
      if (this.pipe.destroyed) return settle({ error: { desc: 'it has stopped' } });
      this.awaited.set(id, settle);
      this.pipe.write(`${JSON.stringify({ execute, arguments: args, id })}\n`);
    });
  }

  private take(line: string): void {
    // A QEMU that was killed can leave half a line.
    const message = (line.endsWith('}') ? JSON.parse(line) : {}) as Message;
    if (message.event === 'SHUTDOWN') this.shutdownReason = message.data?.reason;
    if (message.event === 'VSERPORT_CHANGE') this.portWasClosed = !message.data?.open;
    if (message.id !== undefined) this.awaited.get(message.id)?.(message);
  }
}
