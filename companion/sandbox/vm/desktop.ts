import { readFile, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { SandporchError } from '../../protocol/errors';
import type { GuestSystem } from './guest-system';
import { keysForCombination, keysForText } from './keys';
import type { Qmp } from './qmp';
import type { Button, Desktop, Point } from './types';

/** The tablet's coordinates run from 0 to this, whatever the screen's size. */
const TABLET_MAX = 0x7fff;
/** The guest's queue holds a few dozen events, and drops the rest. */
const KEY_GAP_MS = 25;
const CLICK_GAP_MS = 40;

/** Drives the screen, mouse and keyboard from outside the guest, which needs nothing installed for it. */
export class QemuDesktop implements Desktop {
  private shots = 0;

  constructor(
    private readonly qmp: Qmp,
    private readonly dir: string,
    private readonly system: GuestSystem,
  ) {}

  launchCommand(command: string): string {
    return this.system.launchCommand(command);
  }

  browseCommand(url: string): string {
    return this.system.browseCommand(url);
  }

  async screenshot(): ReturnType<Desktop['screenshot']> {
    const filename = join(this.dir, `screen-${++this.shots}.png`);
    await this.qmp.send('screendump', { filename, format: 'png' });
    const png = await readFile(filename).finally(() => rm(filename, { force: true }));
    return { png, width: png.readUInt32BE(16), height: png.readUInt32BE(20) };
  }

  async move({ x, y }: Point): Promise<void> {
    // The guest can change the size at any time.
    const { width, height } = await this.screenshot();
    if (x < 0 || y < 0 || x >= width || y >= height) {
      throw new SandporchError('invalid-arguments', `${x}, ${y} is off the screen, which is ${width} by ${height}.`);
    }
    const along = (axis: string, at: number, size: number): object => ({
      type: 'abs',
      data: { axis, value: Math.round(((at + 0.5) / size) * TABLET_MAX) },
    });
    await this.send([along('x', x, width), along('y', y, height)], CLICK_GAP_MS);
  }

  async click(at: Point, button: Button, count: number): Promise<void> {
    await this.move(at);
    await this.tap(button, count);
  }

  async scroll(at: Point, direction: 'up' | 'down' | 'left' | 'right', notches: number): Promise<void> {
    await this.move(at);
    // The tablet has one wheel. With Shift held, programs take it for the other.
    const isSideways = direction === 'left' || direction === 'right';
    if (isSideways) await this.send([keyEvent('shift', true)], KEY_GAP_MS);
    await this.tap(direction === 'up' || direction === 'left' ? 'wheel-up' : 'wheel-down', notches);
    if (isSideways) await this.send([keyEvent('shift', false)], KEY_GAP_MS);
  }

  press(combination: string): Promise<void> {
    return this.pressKeys(keysForCombination(combination));
  }

  async type(text: string, signal: AbortSignal): Promise<void> {
    for (const keys of keysForText(text)) {
      signal.throwIfAborted();
      await this.pressKeys(keys);
    }
  }

  private pressKeys(keys: string[]): Promise<void> {
    const releases = keys.toReversed().map((key) => keyEvent(key, false));
    return this.send([...keys.map((key) => keyEvent(key, true)), ...releases], KEY_GAP_MS);
  }

  private async tap(button: string, count: number): Promise<void> {
    for (let half = 0; half < count * 2; half++) {
      await this.send([{ type: 'btn', data: { button, down: half % 2 === 0 } }], CLICK_GAP_MS);
    }
  }

  private async send(events: object[], thenWaitMs: number): Promise<void> {
    await this.qmp.send('input-send-event', { events });
    await sleep(thenWaitMs);
  }
}

function keyEvent(key: string, down: boolean): object {
  return { type: 'key', data: { down, key: { type: 'qcode', data: key } } };
}
