import type { InputState, ProcessSpec } from '../../protocol/guest/processes';
import type { Channel } from '../../protocol/link/channel';

/** A process on a terminal of its own, with all that it starts. Nothing is read from it before `resume`. */
export interface Terminal {
  /** Resolves with the exit status, once all that was printed before it has gone to `onData`. */
  readonly exited: Promise<number>;
  readonly hasExited: boolean;
  /** False once nothing that it started can print any more. */
  readonly isOpen: boolean;
  onData?: (data: Buffer) => void;
  pause(): void;
  resume(): void;
  resize(cols: number, rows: number): void;
  type(data: Buffer): void;
  inputState(): InputState;
  /** Resolves once all its processes are gone. */
  kill(): Promise<void>;
}

export interface PipeEnding {
  exitCode: number;
  errors: string;
}

/** How a system starts and ends processes. The protocol's methods of the same names say what each does. */
export interface Processes {
  run(spec: ProcessSpec, cwd: string): Terminal | Promise<Terminal>;
  pipe(command: string, channel: Channel): Promise<PipeEnding>;
  feed(channel: Channel): Promise<void>;
  stopAll(): Promise<void>;
}
