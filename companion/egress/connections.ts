import type { Duplex } from 'node:stream';
import { SandporchError } from '../protocol/errors';
import { LIMITS } from '../protocol/limits';
import { Channel } from '../protocol/link/channel';

/** A session's open connections. */
export class Connections {
  private readonly open = new Set<Duplex>();
  private framesOfClosed = 0;

  /** Makes a stream if there is room for it, and throws `too-large` if not. */
  add<T extends Duplex>(make: () => T): T {
    if (this.open.size >= LIMITS.connections) {
      // A half-closed connection may belong to a program that has exited. If the server is silent, nothing tells them apart.
      const halfClosed = [...this.open].find((stream) => stream.readableEnded);
      if (!halfClosed)
        throw new SandporchError(
          'too-large',
          `Sandporch allows ${LIMITS.connections} open connections. Close some first.`,
        );
      this.open.delete(halfClosed.destroy());
    }
    const stream = make();
    this.open.add(stream);
    stream.once('close', () => {
      this.open.delete(stream);
      this.framesOfClosed += framesOf(stream);
    });
    return stream;
  }

  get traffic(): number {
    return [...this.open].reduce((sum, stream) => sum + framesOf(stream), this.framesOfClosed);
  }

  close(): void {
    for (const stream of this.open) stream.destroy();
  }
}

function framesOf(stream: Duplex): number {
  return stream instanceof Channel ? stream.frames : 0;
}
