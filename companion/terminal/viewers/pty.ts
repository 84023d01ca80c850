import { type ChildProcess, spawn } from 'node:child_process';
import { join } from 'node:path';
import type { Duplex } from 'node:stream';
import { SandporchError } from '../../protocol/errors';
import { OWN_NODE_ENV } from '../../protocol/own-node';
import { Modes } from '../modes';
import type { Pane } from '../pane';
import type { Size } from '../types';
import type { ClientSpec } from './pty-main';
import type { AttachRequest, Viewer } from './viewer';

const STATUS_ROWS = 1;

/** A viewer with an ordinary tmux client on a pseudo-terminal. tmux skips ahead for one that is slow. */
export class PtyViewer implements Viewer {
  readonly transport = 'pty';
  readonly isBackedUp = false;
  readonly readOnly: boolean;
  readonly attached: Promise<void>;
  availableSize: Size;
  private readonly stream: Duplex;
  private readonly client: ChildProcess;
  private readonly terminal: Duplex;
  private isDetached = false;

  constructor(
    private readonly pane: Pane,
    request: AttachRequest,
    distDir: string,
  ) {
    const { stream, readOnly, cols, rows } = request;
    const { path, env, options } = pane.server;
    this.stream = stream;
    this.readOnly = readOnly;
    this.availableSize = roomIn(request);
    this.client = spawn(process.execPath, [join(distDir, 'viewer.cjs')], {
      env: { ...env, ...OWN_NODE_ENV },
      stdio: ['ignore', 'ignore', 'inherit', 'pipe', 'ipc'],
    });
    const terminal = (this.terminal = this.client.stdio[3] as Duplex);
    this.attached = new Promise((resolve, reject) => {
      const lost = (): void => {
        if (this.isDetached) resolve();
        else reject(new SandporchError('failed', 'The tmux client did not start. Try the control transport.'));
        this.detach();
      };
      this.client.on('error', lost).on('exit', lost);
      terminal.on('error', lost).pipe(stream, { end: false });
      // Keys wait until tmux has made its terminal raw, which it does before it draws.
      terminal.once('data', () => {
        stream.on('data', (keys: Buffer) => readOnly || terminal.write(keys));
        resolve();
      });
    });
    const args = ['-S', options.socket, '-u', 'attach-session', '-E', ...(readOnly ? ['-r'] : [])];
    this.client.send({ path, args, env, cols, rows } satisfies ClientSpec);
    stream.on('end', () => this.detach()).on('close', () => this.detach());
    pane.addViewer(this);
  }

  resize(size: Size): void {
    if (this.isDetached) return;
    this.availableSize = roomIn(size);
    this.client.send(size);
    this.pane.fit();
  }

  detach(): void {
    if (this.isDetached) return;
    this.isDetached = true;
    this.terminal.unpipe().destroy();
    this.client.kill();
    this.pane.removeViewer(this);
    if (this.stream.writable) this.stream.end(Modes.undoAll());
  }
}

function roomIn({ cols, rows }: Size): Size {
  return { cols, rows: rows - STATUS_ROWS };
}
