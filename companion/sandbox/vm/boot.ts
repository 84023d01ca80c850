import { closeSync, mkdirSync, openSync, rmSync } from 'node:fs';
import { dirname, join } from 'node:path';
import type { Duplex } from 'node:stream';
import { setTimeout as sleep } from 'node:timers/promises';
import { stripVTControlCharacters } from 'node:util';
import { SandporchError } from '../../protocol/errors';
import type { Transport, TransportListener } from '../../protocol/link/transport';
import { findProgram } from '../../system/programs';
import { type HelperProcess, spawnHelper } from '../helper-process';
import { DESKTOP_READY, type GuestSystem, PORT_NAME, SYNCED } from './guest-system';
import { machineArguments, optionValue, type Qemu, type Hardware } from './qemu';
import { Qmp } from './qmp';
import { FILES } from './store';

const CONSOLE_CHARS = 8000;
const CONSOLE_LINES = 12;
const DESKTOP_POLL_MS = 100;
const WARM_SECONDS_PER_GB = 15;
const EXIT_MS = 2000;

export interface BootSpec {
  qemu: Qemu;
  system: GuestSystem;
  shape: Hardware;
  /** Marks the process, so that one left by a crash can be found. */
  name: string;
  /** Holds the machine's files, under the names in `FILES`. */
  dir: string;
  /** Where its VNC server listens, if it has a screen. */
  screenSocket?: string;
  /** Where a picture of its screen is kept after a failure. */
  failureScreen: string;
  isWarm?: boolean;
  /** More of QEMU's arguments. */
  extras?: string[];
  /** Saving its state needs QEMU to start a program. */
  maySave?: boolean;
}

/** One run of QEMU. The helper's stream is its standard input and output. */
export class Boot {
  readonly qmp: Qmp;
  readonly process: HelperProcess;
  /** Its listener can be replaced, so the same stream serves the boot's first message and then the link. */
  readonly transport: Transport;
  private listener?: TransportListener;
  private closedBecause?: string;
  private console = '';
  private sawDesktop = false;

  constructor(private readonly spec: BootSpec) {
    const state = spec.isWarm ? [openSync(join(spec.dir, FILES.state), 'r')] : [];
    // A guest shuts down when its stream ends, but a hung one would outlive a killed companion.
    const setpriv = process.platform === 'linux' && findProgram('setpriv', {});
    const command = [...(setpriv ? [setpriv, '--pdeathsig', 'KILL'] : []), spec.qemu.program, ...argumentsFor(spec)];
    this.process = spawnHelper(command, {}, 2, state);
    state.forEach((descriptor) => closeSync(descriptor));
    const [control, console] = this.process.child.stdio.slice(3) as Duplex[];
    this.qmp = new Qmp(control!);
    console!.setEncoding('latin1').on('data', (text: string) => {
      this.sawDesktop ||= (this.console.slice(-DESKTOP_READY.length) + text).includes(DESKTOP_READY);
      this.console = (this.console + text).slice(-CONSOLE_CHARS);
    });
    const { transport } = this.process;
    transport.listen({
      message: (data) => this.listener?.message(data),
      closed: (reason) => this.listener?.closed((this.closedBecause = reason)),
    });
    this.transport = {
      ...transport,
      listen: (listener) => {
        this.listener = listener;
        if (this.closedBecause) queueMicrotask(() => listener.closed(this.closedBecause!));
      },
    };
  }

  get wasSynced(): boolean {
    return this.spec.system.shutdownSign === 'port' ? this.qmp.portWasClosed : this.console.includes(SYNCED);
  }

  /** The end of what the guest has printed on its console. */
  get printed(): string {
    return stripVTControlCharacters(this.console);
  }

  /** After the stream has ended: whether QEMU exits, as it does unless the guest has hung. */
  goesDown(): Promise<boolean> {
    const { system, shape } = this.spec;
    return this.process.endsWithin(this.wasSynced ? system.patience(shape).shutdownSeconds * 1000 : EXIT_MS);
  }

  /** The bytes that the guest has read and written so far, by drive. */
  async traffic(): Promise<Record<string, number>> {
    type Row = { device: string; stats: { rd_bytes: number; wr_bytes: number } };
    const rows = await this.qmp.send<Row[]>('query-blockstats');
    return Object.fromEntries(rows.map(({ device, stats }) => [device, stats.rd_bytes + stats.wr_bytes]));
  }

  /** Saves a picture of the screen, and gives a sentence that says where. Empty if the machine has ended. */
  async keepScreen(): Promise<string> {
    const filename = this.spec.failureScreen;
    mkdirSync(dirname(filename), { recursive: true });
    return this.qmp.send('screendump', { filename, format: 'png' }).then(
      () => ` Its screen is saved as ${filename}.`,
      () => '',
    );
  }

  /** Resolves once the helper answers. Otherwise the machine is ended, and the error has the console's last lines. */
  async waitForHelper(signal: AbortSignal): Promise<void> {
    const { system, shape, isWarm } = this.spec;
    const seconds = isWarm ? Math.ceil(shape.memoryMb / 1024) * WARM_SECONDS_PER_GB : this.bootSeconds;
    let settle!: (problem?: string) => void;
    const outcome = new Promise<string | undefined>((resolve) => (settle = resolve));
    const timer = setTimeout(settle, seconds * 1000, `its helper did not answer within ${seconds} s`);
    const cancel = (): void => settle('cancelled');
    signal.addEventListener('abort', cancel);
    if (signal.aborted) cancel();
    void this.process.ended.then((errorText) => settle(this.qmp.shutdownReason ? 'it went down' : errorText));
    this.transport.listen({ message: () => settle(), closed: () => undefined });
    this.transport.send(JSON.stringify({ jsonrpc: '2.0', id: 0, method: 'ping' }));
    const problem = await outcome;
    clearTimeout(timer);
    signal.removeEventListener('abort', cancel);
    if (problem === undefined) return;
    const screen = system.reportsOnScreen && !signal.aborted && (await this.keepScreen());
    await this.kill();
    if (signal.aborted) throw new SandporchError('cancelled', 'Cancelled.');
    throw new SandporchError('setup', `The virtual machine did not start: ${problem}.${screen || this.lastLines()}`);
  }

  /** A warm machine was saved with its desktop up. */
  async waitForDesktop(signal: AbortSignal): Promise<void> {
    for (let waited = 0; !this.spec.isWarm && !this.sawDesktop; waited += DESKTOP_POLL_MS) {
      if (!this.process.isRunning() || waited > this.bootSeconds * 1000) {
        const way = 'See /var/log/sandporch-desktop.log in the guest.';
        throw new SandporchError('sandbox', `The desktop did not come up. ${way}${this.lastLines()}`);
      }
      await sleep(DESKTOP_POLL_MS, undefined, { signal });
    }
  }

  async kill(): Promise<void> {
    this.process.child.kill('SIGKILL');
    await this.process.ended;
    if (this.spec.screenSocket) rmSync(this.spec.screenSocket, { force: true });
  }

  private get bootSeconds(): number {
    return this.spec.system.patience(this.spec.shape).bootSeconds;
  }

  private lastLines(): string {
    const lines = this.printed.split(/[\r\n]+/);
    // A panic ends with registers and a trace, which would push its cause out of the last lines.
    const telling = lines.filter(
      (line) => line.trim() && !/^\[[\s\d.]+\] ( |R\w+:|Code:|Call Trace|Kernel Offset)/.test(line),
    );
    const shown = telling.slice(-CONSOLE_LINES).map((line) => `\n  ${line.replace(/\p{Cc}/gu, ' ').slice(0, 200)}`);
    return shown.length > 0 ? ` Its console ended with:${shown.join('')}` : '';
  }
}

function argumentsFor({ system, shape, name, dir, screenSocket, isWarm, maySave, extras = [] }: BootSpec): string[] {
  const confinement = `on,obsolete=deny,elevateprivileges=deny,resourcecontrol=deny${maySave ? '' : ',spawn=deny'}`;
  return [
    ...['-name', name, ...machineArguments(system.platform, shape)],
    ...(process.platform === 'linux' ? ['-sandbox', maySave ? 'on' : confinement] : []),
    ...system.drives(dir, shape),
    ...['-chardev', 'stdio,id=link,signal=off', '-device', 'virtio-serial-pci,max_ports=2'],
    ...['-device', `virtserialport,id=port,chardev=link,name=${PORT_NAME}`],
    ...['-chardev', 'socket,id=control,fd=3', '-mon', 'chardev=control,mode=control'],
    ...['-chardev', 'socket,id=console,fd=4', '-serial', 'chardev:console'],
    // A new id makes the guest's kernel reseed its random numbers after a warm start.
    ...['-device', 'vmgenid,guid=auto'],
    ...(screenSocket
      ? ['-device', 'VGA,xres=1280,yres=800', '-vnc', `unix:${optionValue(screenSocket)}`, ...system.inputs]
      : []),
    ...extras,
    ...(isWarm ? ['-incoming', 'fd:5'] : []),
  ];
}
