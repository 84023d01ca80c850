// The loopback is shared with the user's servers, and a profile cannot change once it runs or ask who listens on a
// port. So each sandbox is given a block of ports that are unused at its start, and may use no others.
import { randomInt } from 'node:crypto';
import { createServer, type Server } from 'node:net';
import { errnoOf, SandporchError } from '../../protocol/errors';
import type { PortBlock } from '../../protocol/guest/shared-system';
import { listenOnLoopback } from '../../protocol/link/relay';
import { findProgram } from '../../system/programs';
import { runProgram } from '../run-program';

/** Below the ports that the system hands out by itself, and above those that development servers usually take. */
const FIRST_PORT = 20_000;
const BLOCK_SIZE = 100;
const BLOCKS = 70;

export interface ReservedPorts {
  block: PortBlock;
  /** The host listens on this, just past the block. That keeps other sandboxes off, and ends with a crashed companion. */
  lockPort: number;
  release(): void;
}

export async function reservePorts(start = randomInt(BLOCKS)): Promise<ReservedPorts> {
  for (let step = 0; step < BLOCKS; step++) {
    const first = FIRST_PORT + ((start + step) % BLOCKS) * BLOCK_SIZE;
    const lockPort = first + BLOCK_SIZE - 1;
    const block = { first, last: lockPort - 2, proxy: lockPort - 1 };
    const lock = await tryListening(lockPort);
    if (!lock) continue;
    if ((await portsInUse(portsOf(block))).length === 0) return { block, lockPort, release: () => void lock.close() };
    lock.close();
  }
  const range = `${FIRST_PORT} to ${FIRST_PORT + BLOCKS * BLOCK_SIZE - 1}`;
  throw new SandporchError(
    'setup',
    `No ${BLOCK_SIZE} ports in a row are free from ${range}. Stop some sessions first.`,
  );
}

export function portsOf({ first, last, proxy }: PortBlock): number[] {
  return [...Array.from({ length: last - first + 1 }, (_, index) => first + index), proxy];
}

/** The user's processes that listen on a TCP port. */
export async function findListeners(): Promise<{ pid: number; port: number }[]> {
  const lsof = findProgram('lsof', { PATH: '/usr/sbin:/usr/bin' }) ?? 'lsof';
  // It exits with 1 if it finds none.
  const { stdout } = await runProgram([lsof, '-nPw', '-iTCP', '-sTCP:LISTEN', '-Fpn'], { env: {} });
  return stdout
    .split(/^p/m)
    .flatMap((record) =>
      [...record.matchAll(/^n.*:(\d+)$/gm)].map(([, port]) => ({ pid: parseInt(record), port: Number(port) })),
    );
}

/** `lsof` misses other users' servers. On macOS, trying to listen misses the user's own that are on every address. */
export async function portsInUse(ports: number[]): Promise<number[]> {
  const taken = new Set((await findListeners()).map(({ port }) => port));
  for (const port of ports.filter((port) => !taken.has(port))) {
    for (const host of ['127.0.0.1', '::1']) {
      const server = createServer();
      const failure = await listenOnLoopback(server, port, host).then(() => void server.close(), errnoOf);
      if (failure === 'EADDRINUSE') taken.add(port);
    }
  }
  return ports.filter((port) => taken.has(port));
}

function tryListening(port: number): Promise<Server | undefined> {
  const server = createServer((socket) => socket.destroy()).unref();
  return listenOnLoopback(server, port).then(
    () => server,
    () => undefined,
  );
}
