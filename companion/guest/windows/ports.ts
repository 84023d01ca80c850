import type { GuestContext } from '../context';
import { JobObject } from './job-object';
import * as win32 from './win32';

const POLL_MS = 500;
const MOST_PORTS = 100;
const LISTENERS_WITH_OWNER = 3;
const ERROR_INSUFFICIENT_BUFFER = 122;
/** Where a row of each table has its fields. */
const TABLES = [
  { family: 2, rowBytes: 24, address: [4, 8], port: 8 },
  { family: 23, rowBytes: 56, address: [0, 16], port: 20 },
] as const;
/** 0.0.0.0, 127.0.0.1, :: and ::1. */
const REACHED_ON_LOOPBACK = /^(0+|7f000001|0{31}1)$/;

/** Reports the ports of commands, and not the dozen that Windows' own services listen on. */
export function watchPorts(context: GuestContext): void {
  let reported = '';
  const timer = setInterval(() => {
    const own = readListeners().filter(({ pid }) => JobObject.anyHolds(pid));
    const ports = [...new Set(own.map(({ port }) => port))].sort((a, b) => a - b).slice(0, MOST_PORTS);
    if (ports.join() !== reported) context.host.notify('network.listening', { ports });
    reported = ports.join();
  }, POLL_MS);
  context.onExit(() => clearInterval(timer));
}

/** Each listener that can be reached on the loopback, with the process that holds it. */
function readListeners(): { port: number; pid: number }[] {
  return TABLES.flatMap(({ family, rowBytes, address, port }) => {
    const table = readTable(family);
    return Array.from({ length: table.readUInt32LE() }, (_, index) => table.subarray(4 + index * rowBytes))
      .filter((row) => REACHED_ON_LOOPBACK.test(row.toString('hex', ...address)))
      .map((row) => ({ port: row.readUInt16BE(port), pid: row.readUInt32LE(rowBytes - 4) }));
  });
}

function readTable(family: number): Buffer {
  const size = Buffer.alloc(4);
  size.writeUInt32LE(4096);
  for (;;) {
    const table = Buffer.alloc(size.readUInt32LE());
    const error = win32.GetExtendedTcpTable(table, size, 0, family, LISTENERS_WITH_OWNER, 0);
    if (error !== ERROR_INSUFFICIENT_BUFFER) return error ? Buffer.alloc(4) : table;
  }
}
