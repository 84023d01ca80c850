import { fstatSync } from 'node:fs';
import { setImmediate as nextTurn } from 'node:timers/promises';

/**
 * Whether standard input is data for a command. A program that spawns this one often leaves a socket there that it
 * never writes to, so a socket counts only if it holds something already.
 */
export async function hasPipedInput(): Promise<boolean> {
  const stats = fstatSync(0);
  if (!stats.isSocket()) return stats.isFIFO() || stats.isFile();
  process.stdin.read(0);
  // The second turn comes after the event loop has polled.
  await nextTurn();
  await nextTurn();
  return process.stdin.readableLength > 0;
}
