import * as win32 from './win32';

/** The host's reading has aged by about this much on its way. */
const TOLERANCE_MS = 2000;

/** A resumed machine has the snapshot's time, at which certificates are not yet valid and build tools see no change. */
export function setClock(now: number): void {
  if (Math.abs(now - Date.now()) < TOLERANCE_MS) return;
  const at = new Date(now);
  const date = [at.getUTCFullYear(), at.getUTCMonth() + 1, at.getUTCDay(), at.getUTCDate()];
  const time = [at.getUTCHours(), at.getUTCMinutes(), at.getUTCSeconds(), at.getUTCMilliseconds()];
  win32.checked('SetSystemTime', win32.SetSystemTime(Buffer.from(Uint16Array.of(...date, ...time).buffer)));
}
