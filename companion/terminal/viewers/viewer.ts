import type { Duplex } from 'node:stream';
import type { Size, Transport } from '../types';

export interface AttachRequest extends Size {
  /** Carries the screen one way and keys the other. Closing it detaches. */
  stream: Duplex;
  transport?: Transport;
  readOnly: boolean;
  /** For a room's member, who is on control mode. Asked at every key, and told of each that is taken. */
  member?: { mayType(): boolean; onKeys(): void };
}

/** Somebody's terminal, attached to a pane. */
export interface Viewer {
  readonly transport: Transport;
  readonly readOnly: boolean;
  /** The size that the pane may take in their terminal. */
  readonly availableSize: Size;
  /** True while output should wait for them. It never lasts long. */
  readonly isBackedUp: boolean;
  /** Resolves once the first screen has been sent. */
  readonly attached: Promise<void>;
  resize(size: Size): void;
  detach(): void;
}
