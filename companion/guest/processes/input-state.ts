// Asks the kernel what a terminal's foreground processes are blocked in. Silence and terminal settings alone cannot
// tell a program that waits for input from one that is busy.
import { closeSync, existsSync, openSync, readdirSync, readlinkSync, readSync } from 'node:fs';
import type { InputState } from '../../protocol/guest/processes';
import type { Pty } from './pty';
import { listProcesses, type ProcessEntry, readProc } from './table';

type Wait = 'read' | 'poll' | 'select' | 'epoll';

const WAITS: Partial<Record<NodeJS.Architecture, Record<number, Wait>>> = {
  x64: {
    0: 'read',
    19: 'read',
    7: 'poll',
    271: 'poll',
    23: 'select',
    270: 'select',
    232: 'epoll',
    281: 'epoll',
    441: 'epoll',
  },
  arm64: { 63: 'read', 65: 'read', 73: 'poll', 72: 'select', 22: 'epoll', 441: 'epoll' },
};
const MOST_DESCRIPTORS = 1024;
const POLLFD_BYTES = 8;
/** POLLIN and EPOLLIN. */
const READABLE = 1;

export function foregroundOf(pty: Pty, table: ProcessEntry[]): ProcessEntry[] {
  const foreground = table.find(({ pid }) => pid === pty.pid)?.foreground;
  return table.filter(({ group }) => group === foreground);
}

export function inputStateOf(pty: Pty): InputState {
  const waits = existsSync('/proc/self') ? WAITS[process.arch] : undefined;
  if (!waits) return 'unknown';
  const states = foregroundOf(pty, listProcesses()).flatMap(({ pid }) =>
    threadsOf(pid).map((thread): InputState => {
      const [call = '', ...args] = readProc(`${pid}/task/${thread}/syscall`).trim().split(' ');
      if (!call) return readProc(`${pid}/task/${thread}/stat`) ? 'unknown' : 'no';
      const wait = waits[Number(call)];
      try {
        if (!wait || !awaitedBy(pid, wait, args.map(Number)).some((fd) => isTerminal(pid, fd, pty))) return 'no';
        return wait === 'read' ? 'reading' : 'polling';
      } catch {
        return 'unknown';
      }
    }),
  );
  return (['reading', 'polling', 'unknown'] as const).find((state) => states.includes(state)) ?? 'no';
}

function threadsOf(pid: number): string[] {
  try {
    return readdirSync(`/proc/${pid}/task`);
  } catch {
    return [];
  }
}

/** The descriptors that a system call waits to read from. */
function awaitedBy(pid: number, wait: Wait, [first = 0, second = 0]: number[]): number[] {
  switch (wait) {
    case 'read':
      return [first];
    case 'epoll':
      return [...readProc(`${pid}/fdinfo/${first}`).matchAll(/^tfd: +(\d+) events: +(\w+)/gm)]
        .filter(([, , events = '0']) => parseInt(events, 16) & READABLE)
        .map(([, fd]) => Number(fd));
    case 'poll': {
      const count = Math.min(second, MOST_DESCRIPTORS);
      const list = readMemory(pid, first, count * POLLFD_BYTES);
      return Array.from({ length: count }, (_, index) => index * POLLFD_BYTES)
        .filter((at) => list.readInt16LE(at + 4) & READABLE)
        .map((at) => list.readInt32LE(at));
    }
    case 'select': {
      const count = second === 0 ? 0 : Math.min(first, MOST_DESCRIPTORS);
      const bits = readMemory(pid, second, Math.ceil(count / 8));
      return Array.from({ length: count }, (_, fd) => fd).filter((fd) => bits.readUInt8(fd >> 3) & (1 << (fd & 7)));
    }
  }
}

function readMemory(pid: number, address: number, size: number): Buffer {
  const bytes = Buffer.alloc(size);
  const memory = openSync(`/proc/${pid}/mem`, 'r');
  try {
    readSync(memory, bytes, 0, size, address);
  } finally {
    closeSync(memory);
  }
  return bytes;
}

function isTerminal(pid: number, fd: number, pty: Pty): boolean {
  return fd >= 0 && [pty.path, '/dev/tty'].includes(readlinkSync(`/proc/${pid}/fd/${fd}`));
}
